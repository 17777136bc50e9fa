"""Under hidden matching, which of its records a holder can tell were matched: lower bounds.

A random half of its records are common. `views.py` has what it sees. From that it deduces bounds
on how many records of certain sets are common, and from the bounds which records are.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy import INDEX, LARGE, Floats, Rows, auc, indexed
from benchmarks.views import DIVISIONS, Holder, Mask, Seen, grown, holders, own_tables, own_tests
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.boosting.setup import arithmetic_for
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.pooled_schema import feature_for
from ppdt_core.model.forest import Forest, Missing
from ppdt_core.model.schema import NumericFeature, bin_numbers
from ppdt_core.tables.table import MISSING, Table

TABLES, FLOORS, REPEATS = ("adult", "credit-g", "diabetes"), (1, 5, 25), 3
SLACK = 1e-6  # for rounding in the weights of divided rows
LOOSE = 100  # a bound with more records than this to spare is dropped, to save memory
LARGEST_HESSIAN = 0.26  # of one row, with rounding

Result = tuple[int, int, list[float]]  # surely common, surely not, and each method's AUC


class Bound(NamedTuple):
    """At least `count` of these records are common, or if not `are_common`, are not."""

    rows: Rows
    count: int
    are_common: bool = True


def at_most(rows: Rows, count: int) -> Bound:
    return Bound(rows, len(rows) - count, are_common=False)


def deduce(bounds: list[Bound], records: int) -> tuple[Mask, Mask]:
    """The records that are surely common, and those that are surely not."""
    surely = {True: np.zeros(records, np.bool_), False: np.zeros(records, np.bool_)}
    settled = None
    while settled != (settled := surely[True].sum() + surely[False].sum()):
        for rows, count, are_common in bounds:
            possible = rows[~surely[not are_common][rows]]
            if len(possible) == count:
                surely[are_common][possible] = True
    return surely[True], surely[False]


def _scored(bounds: list[Bound], guesses: list[Floats], common: Mask) -> Result:
    inside, outside = deduce(bounds, len(common))
    assert common[inside].all()
    assert not common[outside].any()
    aucs = [auc(common, np.select([inside, outside], [1e6, -1e6], each)) for each in guesses]
    return int(inside.sum()), int(outside.sum()), aucs


def infer(holder: Holder, common: Mask, floor: int) -> Result:
    """From one tree. The party with the class has a count for each class, and so knows more."""
    bounds: list[Bound] = []
    by_leaves, by_nodes = np.zeros((2, len(common)))
    # Below a node with no test of its own under it, the holder cannot tell its records apart.
    tells: dict[Seen, bool] = {}
    for node in reversed(list(holder.root.walk())):
        is_own = node.split is not None and node.split.column in holder.bins
        tells[node] = is_own or any(tells[child] for child in node.children)

    def note(*found: Bound) -> None:
        bounds.extend(each for each in found if len(each.rows) - each.count <= LOOSE)

    def descend(node: Seen, rows: Rows, chances: Floats, before: Floats) -> None:
        """If any of `rows` is common, it reaches the node with that chance."""
        classes, is_sure = holder.classes[rows], chances == 1
        for number, count in enumerate(node.counts):
            note(Bound(rows[classes == number], math.ceil(count - SLACK)))
            note(at_most(rows[is_sure & (classes == number)], math.floor(count + SLACK)))
        rates = node.counts / np.bincount(classes, chances, len(node.counts)).clip(1e-9)
        by_nodes[rows] += chances * (rates.clip(max=1) - before)[classes]
        if not tells[node]:
            by_leaves[rows] += chances * rates[classes]
            return
        counts = np.array([child.counts for child in node.children])
        parts = (counts / counts.sum(axis=0).clip(1e-300))[:, classes]
        if node.split.column in holder.bins:
            note(*_bounds_of_test(holder, node, rows, is_sure, floor))
            taken = holder.branches(node.split, rows)
            is_divided = taken == len(node.children)
            parts = np.where(is_divided, parts, taken == np.arange(len(parts))[:, None])
        for child, part in zip(node.children, parts, strict=True):
            descend(child, rows[part > 0], (chances * part)[part > 0], rates.clip(max=1))

    everything = np.arange(len(common))
    descend(holder.root, everything, np.ones(len(common)), np.zeros(len(holder.root.counts)))
    return _scored(bounds, [by_leaves, by_nodes], common)


def _bounds_of_test(
    holder: Holder, node: Seen, rows: Rows, is_sure: Mask, floor: int
) -> Iterator[Bound]:
    split = node.split
    bins = holder.bins[split.column][rows]
    if split.categories is not None:
        # A category has a branch just if it keeps the floor.
        for category in range(holder.sizes[split.column]):
            if category in split.categories:
                yield Bound(rows[bins == category], floor)
            else:
                yield at_most(rows[is_sure & (bins == category)], floor - 1)
    elif node.neighbours:
        below, above = node.neighbours
        yield from (Bound(rows[bins == each], 1) for each in node.neighbours)
        yield at_most(rows[is_sure & (bins > below) & (bins < above)], 0)


def _show_neighbours(node: Seen, everything: Holder, there: Rows) -> None:
    """Without a floor, a cut's owner is shown the nearest bins on either side that have a row."""
    if (split := node.split) is None:
        return
    taken = everything.branches(split, there)
    if split.cut is not None:
        bins = everything.bins[split.column][there]
        node.neighbours = bins[taken == 0].max(), bins[taken == 1].min()
    for branch, child in enumerate(node.children):
        is_divided = (taken == len(node.children)) & (child.rows > 0)
        _show_neighbours(child, everything, there[(taken == branch) | is_divided])


def infer_boosted(model: Forest, own: Table, common: Mask, options: TrainingOptions) -> Result:
    """From boosted trees, which show only that certain sets of records have some common ones."""
    arithmetic = arithmetic_for(options, int(common.sum()), 2, None)
    least = max(arithmetic.least_rows, math.ceil(arithmetic.min_child_weight / LARGEST_HESSIAN))
    features = {column.name: feature_for(column, options) for column in own.features}
    bins = {column.name: bin_numbers(column, features[column.name]) for column in own.features}
    bounds, (densest, support) = [], np.zeros((2, own.rows))
    for test in own_tests(model, own):
        node, goes_left = test.node, test.goes_left
        feature, column = features[node.column], bins[node.column]
        sets = [(goes_left, least * test.leaves[0]), (~goes_left, least * test.leaves[1])]
        # Missing values leave their usual side only if they keep the floor.
        unusual = Missing.RIGHT if isinstance(feature, NumericFeature) else Missing.LEFT
        if node.missing is unusual and (node.threshold, node.category) != (None, None):
            sets.append((column == feature.bins, options.min_branch))
        # Without a floor, ties go to the first cut. So the bin below a later cut is not empty.
        is_first_of_ties = node.threshold is not None and not options.has_floor
        if is_first_of_ties and (below := int(feature.edges.searchsorted(node.threshold))):
            sets.append((column == below, 1))
        for members, count in sets:
            rows = np.flatnonzero(members & (test.chances > 0))
            bounds.append(Bound(rows, count))
            densest[rows] = np.maximum(densest[rows], count / len(rows))
        if own.label:
            # A test was chosen for the common records, so those that bear it out are likelier.
            excess = own.label.codes - test.chances @ own.label.codes / test.chances.sum()
            terms = test.centred * excess
            support += np.sign(terms.sum()) * terms / max(np.linalg.norm(terms), 1e-9)
    both = densest * support.std() + support * densest.std()
    return _scored(bounds, [densest, support, both], common)


def one_tree(table: Table, common: Mask, floor: int) -> Iterator[Result]:
    """For each of `DIVISIONS`, the holder without the class and then the one with it."""
    label = replace(table.label, codes=np.where(common, table.label.codes, MISSING))
    schema, root = grown(replace(table, label=label), TrainingOptions(min_branch=floor))
    if floor == 1:
        _show_neighbours(root, holders(table, schema, root, 1)[0], np.flatnonzero(common))
    for part in DIVISIONS.values():
        yield from (infer(each, common, floor) for each in holders(table, schema, root, part))


def boosted_trees(table: Table, common: Mask, floor: int) -> Iterator[Result]:
    """As `one_tree`."""
    options = TrainingOptions(boost=30, min_branch=floor)
    model = boost(table, options, common_rows=np.flatnonzero(common))
    for part in DIVISIONS.values():
        yield from (infer_boosted(model, own, common, options) for own in own_tables(table, part))


MODELS = {"One tree": one_tree, "30 boosted trees": boosted_trees}


def run() -> None:
    if not INDEX.exists():
        print(f"Skipped: {INDEX} is absent.")
        return
    print("Each cell has the records that are surely common, those surely not, and the AUC.\n")
    print(
        "| Table (its records) | Model | Floor | Half the columns | The other half and the class "
        "| All the columns | Only the class |\n" + "| --- " * 7 + "|"
    )
    for name in TABLES:
        table, rng = indexed(name), np.random.default_rng(0)
        draws = 1 if table.rows > LARGE else REPEATS
        halves = [rng.permutation(table.rows) % 2 == 0 for _ in range(draws)]
        for (model, method), floor in product(MODELS.items(), FLOORS):
            by_holder = zip(*(method(table, each, floor) for each in halves), strict=True)
            cells = " | ".join(map(_cell, by_holder))
            print(f"| {name} ({table.rows:,}) | {model} | {floor} | {cells} |", flush=True)


def _cell(draws: tuple[Result, ...]) -> str:
    inside, outside, aucs = (np.mean(each, axis=0) for each in zip(*draws, strict=True))
    return f"{inside:.1f}, {outside:.1f}, {aucs.max():.3f}"
