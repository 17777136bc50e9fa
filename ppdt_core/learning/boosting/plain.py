"""Boosting on one table in the clear: what a secure run is checked against."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import formulas, targets
from ppdt_core.learning.boosting.arithmetic import (
    Arithmetic,
    outcome_exponent_for,
    weight_exponent_for,
)
from ppdt_core.learning.boosting.candidates import TwoWay, candidates_for
from ppdt_core.learning.boosting.floor import rare_class, too_few_to_train
from ppdt_core.learning.boosting.formulas import Numbers
from ppdt_core.learning.boosting.growth import Tests, grow_trees
from ppdt_core.learning.boosting.rows import NodeRows, RowsInMemory, ScoredRows
from ppdt_core.learning.boosting.setup import (
    arithmetic_for,
    directions_of,
    require_monotone_columns,
)
from ppdt_core.learning.boosting.trees import named_test, scales_of
from ppdt_core.learning.floor import floor_terms, keeps_floor
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.plain import require_trainable
from ppdt_core.learning.pooled_schema import schema_of
from ppdt_core.learning.sampling import Dice, sampling_keys
from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.schema import NumericFeature, Schema, bin_numbers
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table

_CELLS_AT_ONCE = 1 << 21  # candidates times nodes


def boost(
    table: Table,
    options: TrainingOptions,
    seed: int | None = None,
    ids: Sequence[str] = (),
    fold: int | None = None,
    common_rows: NDArray[np.intp] | None = None,
    is_held_out: NDArray[np.bool_] | None = None,
) -> Forest:
    """`seed`, `ids` and `fold` matter only under --subsample.

    With a seed, whether a row is sampled goes by its ID: one of `ids`, or else the table's own.

    With `common_rows`, or else the table's own, only those are trained on, and the bins and scales
    are still the whole table's. That is what hidden matching does. A row among them that
    `is_held_out` by a validation also counts towards the table's size, and weighs nothing.
    """
    label = require_trainable(table, options)
    schema = schema_of(table, label, options)
    features = schema.features
    heaviest = targets.weight_bound(table, options.min_branch)
    weight_exponent = None if heaviest is None else weight_exponent_for(heaviest)
    exponent = 0
    if options.is_regression:
        exponent = outcome_exponent_for(targets.outcome_bound(table, options.min_branch))
    if common_rows is None and table.common_rows is not None:
        common_rows, ids = table.common_rows, ids or row_ids(table, table.common_rows)
    if common_rows is not None:
        table = table.at(common_rows)
    arithmetic = arithmetic_for(options, table.rows, len(schema.classes), weight_exponent)

    pairs = zip(table.features, features, strict=True)
    bins = [bin_numbers(column, feature).astype(np.uint16) for column, feature in pairs]
    by_id = seed is not None and arithmetic.is_sampled
    dice = Dice(sampling_keys(seed, fold), table.rows, (ids or row_ids(table)) if by_id else ())
    wanted = targets.targets_of(table, arithmetic, schema.classes, exponent)
    if is_held_out is not None:
        wanted = wanted.without(is_held_out)
    rows = RowsInMemory(arithmetic, [feature.bins for feature in features], bins, wanted, dice)
    if arithmetic.floor == 1:
        return boost_rows(schema, rows, arithmetic, options, exponent)
    _require_floor(table, wanted.weights > 0, rows.class_rows(), arithmetic.floor)
    owned = [] if table.parties is None else [table.parties == k for k in np.unique(table.parties)]
    parts = [partial(NodeRows.among, is_kept=is_own) for is_own in owned]
    return boost_rows(schema, rows, arithmetic, options, exponent, parts)


def _require_floor(
    table: Table, is_used: NDArray[np.bool_], class_rows: Numbers, floor: int
) -> None:
    by_party = table.parties is not None
    own_rows = [is_used.sum()] if table.parties is None else np.bincount(table.parties[is_used])
    if not keeps_floor(floor_terms(own_rows, floor).sum(axis=1), floor):
        raise too_few_to_train(floor, by_party=by_party)
    if by_party and ((class_rows > 0) & (class_rows < floor)).any():
        raise rare_class(floor)


def boost_rows(
    schema: Schema,
    rows: ScoredRows[Any],
    arithmetic: Arithmetic,
    options: TrainingOptions,
    outcome_exponent: int,
    parts: Sequence[Callable[[Any], Any]] = (),
) -> Forest:
    """If the rows are several parties', `parts` gives each party's rows among those of a node."""
    parts = parts or [lambda node: node]
    require_monotone_columns(options, [feature.name for feature in schema.features])
    directions = directions_of(options, schema.features)
    candidates = candidates_for(
        tuple(feature.bins for feature in schema.features),
        tuple(isinstance(feature, NumericFeature) for feature in schema.features),
    )
    scales = scales_of(arithmetic, outcome_exponent)

    def search(nodes: Sequence[Any]) -> Tests:
        tests: list[TwoWay | None] = []
        step = max(1, _CELLS_AT_ONCE // (len(candidates) * len(parts)))
        for first in range(0, len(nodes), step):
            batch = nodes[first : first + step]
            by_party = np.stack([rows.histograms(list(map(part, batch))) for part in parts])
            tests += formulas.best_tests(arithmetic, candidates, by_party, directions)
        return tests

    def has_too_small_sample(root: Any) -> bool:
        if arithmetic.floor == 1 or not arithmetic.is_sampled:
            return False
        own_rows = rows.totals([part(root) for part in parts])[-1] >> arithmetic.row_shift
        sums = floor_terms(own_rows, arithmetic.floor).sum(axis=1)
        return not keeps_floor(sums, arithmetic.floor)

    def divide(requests: Sequence[tuple[Any, TwoWay]]) -> list[tuple[Any, Any]]:
        return [rows.divide(node, test) for node, test in requests]

    def named(tests: Tests, sums: Numbers, values: Numbers) -> list[TreeNode]:
        covers = sums[1] >> arithmetic.dropped_bits
        gains = formulas.node_gains(arithmetic, tests, covers, values)
        return [
            named_test(schema, test).model_copy(
                update={
                    "value": (int(value) / scales.value,),
                    "cover": int(cover) / scales.cover,
                    "gain": int(gain) / scales.gain if test else None,
                }
            )
            for test, value, cover, gain in zip(tests, values, covers, gains, strict=True)
        ]

    if options.class_weight:
        rows.weigh_classes(formulas.class_weights(arithmetic, rows.target_totals()))
    baselines = formulas.baselines(arithmetic, rows.target_totals())
    rows.start(baselines)
    trees = []
    for number in range(arithmetic.rounds):
        grown = grow_trees(rows.roots(number), options.boosted_depth, search, divide)
        values, is_void = [], has_too_small_sample(grown[0].nodes[0])
        for tree in grown:
            sums = rows.totals(tree.nodes)
            if is_void:
                sums = np.zeros_like(sums)
            values.append(formulas.node_values(arithmetic, tree.tests, sums, directions))
            trees.append(named(tree.tests, sums, values[-1]))
        rows.add([tree.tests for tree in grown], values)
    starts = (baselines / scales.value).tolist()
    return Forest.boosted(schema, arithmetic.link, trees, scores=len(starts), baselines=starts)
