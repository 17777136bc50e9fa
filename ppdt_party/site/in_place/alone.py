"""Cross-validation of one party's table in the clear, from nothing but sums."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ppdt_core.learning import rules
from ppdt_core.learning.boosting.arithmetic import outcome_exponent_for, weight_exponent_for
from ppdt_core.learning.boosting.plain import boost_rows
from ppdt_core.learning.boosting.setup import arithmetic_for
from ppdt_core.learning.nodes import Node, Split, finished_tree
from ppdt_core.learning.options import TrainingOptions, under_floor
from ppdt_core.learning.plain_scoring import Histogram, best_split
from ppdt_core.learning.pruning import Branch, attach, prune
from ppdt_core.learning.sampling import Keys, sampling_keys
from ppdt_core.limits import MAX_COUNTS_PER_NODE
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.metrics.tally import AnyTally, end_fold, new_tallies
from ppdt_core.model.forest import Forest
from ppdt_core.model.schema import Schema
from ppdt_party.site.bins import own_feature
from ppdt_party.site.dataset import Dataset, FoldChoice


def cross_validate_counts(
    dataset: Dataset,
    options: TrainingOptions,
    folds: int,
    keys: Keys,
    seed: int | None,
    between: Callable[[], None],
) -> list[AnyTally]:
    """As `cross_validate`, but only the whole model is tallied."""
    assert dataset.label is not None
    features = [own_feature(dataset, column, options) for column in dataset.features]
    label = dataset.label.name
    classes = () if options.is_regression else tuple(dataset.categories(label))
    schema = Schema(tuple(features), label, classes)
    tallies = new_tallies(len(classes), options.boost)[-1:]
    for number in range(folds):
        between()
        fold = FoldChoice(number, folds, keys, None)
        if options.boost:
            model = _boosted(dataset, schema, options, fold, seed)
        else:
            model = _tree(dataset, schema, under_floor(options), fold)
        dataset.tally(tallies, model, fold)
        end_fold(tallies)
    return tallies


def _boosted(
    dataset: Dataset, schema: Schema, options: TrainingOptions, fold: FoldChoice, seed: int | None
) -> Forest:
    heaviest = dataset.weight_bound(options.min_branch)
    weight_exponent = None if heaviest is None else weight_exponent_for(heaviest)
    exponent = 0
    if options.is_regression:
        exponent = outcome_exponent_for(dataset.outcome_bound(options.min_branch))
    arithmetic = arithmetic_for(options, dataset.rows, len(schema.classes), weight_exponent)
    keys = sampling_keys(seed, fold.number)
    rows = dataset.scored_rows(schema, arithmetic, exponent, keys, fold, by_id=seed is not None)
    require_training_rows(bool(rows.target_totals().any()))
    return boost_rows(schema, rows, arithmetic, options, exponent)


def _tree(dataset: Dataset, schema: Schema, options: TrainingOptions, fold: FoldChoice) -> Forest:
    size = dataset.rows
    counter = dataset.counter(schema, min(32, 52 - size.bit_length())).without(fold)
    (class_rows,) = counter.class_weights([counter.root()])
    require_training_rows(class_rows.sum())
    by_class = rules.class_weights(class_rows, options)
    table_rows = rules.rows_that_count(size, class_rows.sum(), options)
    ends = np.cumsum([feature.bins + 1 for feature in schema.features])

    def search(nodes: Sequence[Node]) -> list[Split | None]:
        counts = counter.count(own := [rows[node] for node in nodes])
        tables, known, splits = np.split(counts, ends[:-1]), counter.known_rows(own), []
        for k, node in enumerate(nodes):
            found = [
                Histogram.of_one_party(table[..., k], by_class, rows)
                for table, rows in zip(tables, known[:, k], strict=True)
            ]
            splits.append(best_split(schema, table_rows, found, node.weight, options))
        return splits

    def divide(requests: Sequence[tuple[Any, Split]]) -> list[list[Branch[Any]]]:
        proportions = [known / (known.sum() or 1) for known in counter.known_weights(requests)]
        divided = counter.divide(requests, proportions)
        return [list(map(Branch, each, counter.class_weights(each))) for each in divided]

    start = counter.root(by_class)
    root = Node(counter.class_weights([start])[0])
    rows, level, depth = {root: start}, [root], 0
    step = max(1, MAX_COUNTS_PER_NODE // (int(ends[-1]) * len(schema.classes)))
    while level and rules.is_shallow(depth, options):
        level = [node for node in level if rules.may_split(node.counts, options)]
        splits = [s for k in range(0, len(level), step) for s in search(level[k : k + step])]
        chosen = [(node, split) for node, split in zip(level, splits, strict=True) if split]
        divided = divide([(rows[node], split) for node, split in chosen]) if chosen else []
        for (node, split), branches in zip(chosen, divided, strict=True):
            rules.require_room(depth)
            attach(node, split, branches, rows)
        level, depth = [child for node, _ in chosen for child in node.children], depth + 1
    prune(root, options, rows, divide)
    return finished_tree(schema, root)
