"""What a whole forest predicts for the rows of a table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.forest import Forest, Nodes, TreeNode, children_in, missing_parts
from ppdt_core.model.lookup import known_bins
from ppdt_core.model.schema import Feature, NominalFeature
from ppdt_core.tables.table import MISSING, Table

Rows = NDArray[np.intp]
Branches = NDArray[np.int32]  # for each row the branch that it takes, or MISSING for every branch

# It gets the number of each test on one level with the rows there, and gives the rows' branches.
Route = Callable[[Sequence[tuple[int, Rows]]], Sequence[Branches]]


def predictions(forest: Forest, table: Table) -> NDArray[Any]:
    """(rows,) each row's likeliest class as text, or in regression its number."""
    if forest.is_regression:
        return outputs(forest, table)[:, 0]
    return np.array(forest.classes, object)[predicted(probabilities(forest, table))]


def probabilities(forest: Forest, table: Table) -> NDArray[np.float64]:
    """(rows, classes). A category that the model does not name counts as a missing value."""
    if forest.is_regression:
        raise ConfigError(
            "The model predicts a number, so it has no classes and no probabilities.",
            fix="Ask for its predictions instead.",
        )
    return outputs(forest, table)


def outputs(forest: Forest, table: Table) -> NDArray[np.float64]:
    """(rows, classes) probabilities, or in regression (rows, 1) numbers."""
    return next(stages(forest, table, [forest.rounds]))


def stages(forest: Forest, table: Table, rounds: Collection[int]) -> Iterator[NDArray[np.float64]]:
    """What the link function gives after each of these numbers of rounds."""
    forest.require_whole()
    router, totals = Router(forest, table), np.zeros((forest.score_count, table.rows))
    trees_per_round = len(forest.trees) // forest.rounds
    for number, tree in enumerate(forest.trees):
        add_leaves(forest, number, router.route(tree), totals)
        finished, started = divmod(number + 1, trees_per_round)
        if not started and finished in rounds:
            yield from_totals(forest, totals)


def from_totals(forest: Forest, totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Add the baselines to the (scores, rows) sums of the leaves, and apply the link function."""
    scores = totals.T + (forest.baselines or 0.0)
    return np.ascontiguousarray(forest.link.apply(scores))


def predicted(probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
    """The position of each row's class. As in `counts.majority`, a near tie goes to the first."""
    winners, records = np.zeros(len(probabilities), np.intp), np.zeros(len(probabilities))
    for position, scores in enumerate(probabilities.T):
        better = scores - records > EPSILON
        winners[better], records[better] = position, scores[better]
    return winners


def add_leaves(forest: Forest, number: int, route: Route, totals: NDArray[np.float64]) -> None:
    """Add to the (scores, rows) `totals` the leaves that the rows reach in one of the trees."""
    tree = forest.trees[number]
    values = forest.leaf_values(tree)
    for node, rows, parts in arrivals(tree, totals.shape[1], route):
        if node not in values:
            continue
        for score, value in enumerate(values[node].tolist(), start=forest.adds_to[number]):
            if value:
                totals[score][rows] += value if parts is None else parts * value


class Arrival(NamedTuple):
    """The rows that reach one node."""

    node: int
    rows: Rows
    parts: NDArray[np.float64] | None  # how much of each row arrives. None: all of every row.


def arrivals(tree: Nodes, count: int, route: Route) -> Iterator[Arrival]:
    """Send `count` rows down a tree. It goes by levels, because a route may cost round trips."""
    children = children_in(tree)
    level = [Arrival(0, np.arange(count), None)]
    while level:
        yield from level
        tests = [each for each in level if children[each.node]]
        routes = route([(each.node, each.rows) for each in tests]) if tests else []
        level = [
            below
            for test, branches in zip(tests, routes, strict=True)
            for below in _divide(tree, children[test.node], test, branches)
        ]


def _divide(tree: Nodes, children: range, at: Arrival, branches: Branches) -> Iterator[Arrival]:
    """The arrivals at those of a test's children that any row reaches."""
    missing = branches == MISSING
    spread = missing_parts(tree, children) if missing.any() else [0.0] * len(children)
    for branch, (child, part) in enumerate(zip(children, spread, strict=True)):
        goes = branches == branch
        taken = np.flatnonzero(goes | missing if part else goes)
        if not len(taken):
            continue
        parts = None if at.parts is None else at.parts[taken]
        if part:
            factors = np.where(missing[taken], part, 1.0)
            parts = factors if parts is None else parts * factors
        yield Arrival(child, at.rows[taken], parts)


class Router:
    """Which way a table's rows go at the tests that a forest, or a piece of one, knows.

    The row number MISSING stands for a record that the table lacks. All its values are missing.
    """

    def __init__(self, forest: Forest, table: Table | None = None) -> None:
        self.features = forest.features()
        self._tests = list(forest.tests())
        self._bins: dict[str, NDArray[np.int32]] = {}
        if table:
            self.read(table)

    def read(self, table: Table) -> None:
        """From here on, the rows are this table's."""
        self._bins = {
            name: np.append(known_bins(table, feature), np.int32(MISSING))
            for name, feature in self.features.items()
        }

    def branches(self, test: TreeNode, rows: Rows) -> Branches:
        column = test.column or ""
        return branch_by_bin(test, self.features[column]).take(self._bins[column].take(rows))

    def at_every_test(self, rows: Rows) -> Branches:
        """(tests, rows): `branches` at each of `Forest.tests`, in one look-up for each column."""
        taken = np.empty((len(self._tests), len(rows)), np.int32)
        for column, (places, by_bin) in self._tests_by_column.items():
            taken[places] = by_bin.take(self._bins[column].take(rows), axis=1)
        return taken

    @cached_property
    def _tests_by_column(self) -> dict[str, tuple[Rows, NDArray[np.signedinteger[Any]]]]:
        """The places of each column's tests, and their (tests, bins) `branch_by_bin`."""
        places: dict[str, list[int]] = {column: [] for column in self.features}
        for place, test in enumerate(self._tests):
            places[test.column or ""].append(place)
        found = {}
        for column, own in places.items():
            tests = [self._tests[place] for place in own]
            narrowest = np.min_scalar_type(-max(test.branches for test in tests))
            by_bin = [branch_by_bin(test, self.features[column]) for test in tests]
            found[column] = np.array(own), np.array(by_bin, narrowest)
        return found

    def route(self, tree: Nodes) -> Route:
        return lambda level: [self.branches(tree[number], rows) for number, rows in level]


def branch_by_bin(test: TreeNode, feature: Feature) -> Branches:
    """The branch that each of a feature's bins takes. The last entry is for a missing value.

    A numeric feature also has a bin for the numbers above its last edge.
    """
    if isinstance(feature, NominalFeature):
        if test.listed is not None:
            branch_of = {category: branch for branch, category in enumerate(test.listed)}
            known = [branch_of.get(category, test.others) for category in feature.values]
            return np.array([*known, test.others], np.int32)
        branches = np.ones(feature.bins + 1, np.int32)
        if test.is_multiway:
            branches[:-1] = range(feature.bins)
        elif test.category is not None:
            branches[feature.values.index(test.category)] = 0
    else:
        branches = np.ones(feature.bins + 2, np.int32)
        if test.threshold is not None:
            branches[: feature.edges.searchsorted(test.threshold) + 1] = 0
    branches[-1] = MISSING if test.missing_branch is None else test.missing_branch
    return branches
