"""SQL that sends rows down to some nodes, and the counts there.

A row's way is one nested CASE. Only at a test whose value some rows lack does the query stop and
join a small table, which gives such a row a copy, with a part of its weight, for each branch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from sys import float_info
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.nodes import Split
from ppdt_core.model.schema import NominalFeature
from ppdt_party.site.in_place.histograms import sums_by_bin
from ppdt_party.site.in_place.sql import choice, double, search
from ppdt_party.site.in_place.view import View

_TESTS_A_STAGE = 16  # engines limit the depth of an expression
_ROUNDING = double(2.0**52)  # a double that large has no fraction, so adding it rounds to even


class Multiway(NamedTuple):
    """A single tree's test."""

    column: int
    bounds: Sequence[float]  # the greatest value of each branch but the last
    has_gaps: bool
    split: Split

    @classmethod
    def of(cls, view: View, split: Split, *, has_gaps: bool) -> "Multiway":
        feature, bounds = view.features[split.column], list[float]()
        if isinstance(feature, NominalFeature):
            bounds += (split.categories or range(feature.bins))[:-1]
        else:
            bounds.append(min(feature.edges[split.cut].item(), float_info.max))
        return cls(split.column, bounds, has_gaps, split)

    def sql(self, branches: Sequence[object], missing: object) -> str:
        """Each of the `branches` is there once, since it may be a large expression."""
        value, bounds, largest = (
            f"x{self.column}",
            list(map(double, self.bounds)),
            self.split.largest,
        )
        if largest is None:
            known = search(value, bounds, branches)
            return choice(f"{value} IS NULL", missing, known) if self.has_gaps else known
        # No condition holds for NULL, so a missing value follows the largest branch.
        others = [each for number, each in enumerate(branches) if number != largest]
        if self.split.categories is None:
            condition = f"{value} {'<=' if largest else '>'} {bounds[0]}"
            return choice(condition, others[0], branches[largest])
        listed = [double(each) for n, each in enumerate(self.split.categories) if n != largest]
        among_others = search(value, listed[:-1], others)
        return choice(f"{value} IN ({', '.join(listed)})", among_others, branches[largest])


@dataclass(frozen=True, eq=False)
class Start:
    """The rows at a root."""

    view: View
    classes: int
    weight: str  # in units
    unit: float  # every weight is a whole number of these


@dataclass(eq=False)
class Node:
    start: Start
    fork: "Fork | None" = None
    branch: int = 0  # one past the last is for the rows that lack the fork's value
    weights: NDArray[np.float64] | None = None  # by class, once they are known


@dataclass(frozen=True, eq=False)
class Fork:
    node: Node
    test: Multiway
    branches: int
    parts: Mapping[int, float] = field(default_factory=dict)  # of a row without a value


def count(nodes: Sequence[Node]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """(slots, classes, nodes) weights, and (columns, nodes) rows with a value."""
    start, view = nodes[0].start, nodes[0].start.view
    sizes = np.array([feature.bins + 1 for feature in view.features])
    firsts = sizes.cumsum() - sizes
    weights = np.zeros((sizes.sum(), start.classes, len(nodes)))
    known = np.zeros((len(sizes), len(nodes)), np.int64)
    by_class_and_node, rows_with = f"y * {len(nodes)} + node", partial(_routed, nodes)
    found = sums_by_bin(view, rows_with, by_class_and_node, ["COUNT(*)", "SUM(w)"], np.float64)
    for n, bins, cells, (rows, weight) in found:
        label, node = np.divmod(cells, len(nodes))
        np.add.at(weights, (firsts[n] + bins, label, node), weight * start.unit)
        np.add.at(known[n], node, rows.astype(np.int64) * (bins < sizes[n] - 1))
    expected = np.array([node.weights for node in nodes]).T
    if (np.add.reduceat(weights, firsts) != expected).any():
        raise view.db.changed()
    return weights, known


def by_weight(nodes: Sequence[Node]) -> NDArray[np.float64]:
    """Lines of a node's place, a class, a weight in units, and the rows that have these."""
    query = "SELECT node, y, w, COUNT(*) FROM _rows WHERE node IS NOT NULL GROUP BY node, y, w"
    db = nodes[0].start.view.db
    return np.array(db.rows(db.sql(query, rows=_routed(nodes, ()))), np.float64).reshape(-1, 4)


def parts_of(weights: NDArray[np.float64], part: float) -> NDArray[np.float64]:
    """In units, as the engine rounds them."""
    return np.maximum(np.rint(weights * part), 1)


def _routed(targets: Sequence[Node], features: Sequence[int]) -> str:
    """A relation of the features, `y`, the weight `w`, and `node`: a place among the targets."""
    start, db, way = targets[0].start, targets[0].start.view.db, _Way(targets)
    used = {*features, *(fork.test.column for fork, _ in way.below.values())}
    kept = ", ".join([*(f"x{n}" for n in sorted(used)), "y"])
    rows = db.sql(
        "(SELECT _kept, CAST(_node AS INT) AS node, CAST(_weight AS DOUBLE) AS w FROM _rows) AS t",
        kept=kept,
        node=way.from_node(way.root),
        weight=start.weight,
        rows=start.view.select(used),
    )
    while way.stops:
        lines, entries = way.next_stage()
        rows = db.sql(
            "(SELECT _kept, CASE WHEN next >= 0 THEN next ELSE _node END AS node, "
            "GREATEST(w * CAST(part AS DOUBLE) + _rounding - _rounding, 1) AS w "
            "FROM _rows JOIN (VALUES (_lines)) AS s(stop, next, part) ON node = stop) AS t",
            kept=kept,
            node=search("-next", range(1, len(entries)), entries),
            rounding=_ROUNDING,
            rows=rows,
            lines="), (".join(f"{stop}, {to}, {double(part)}" for stop, to, part in lines),
        )
    return rows


class _Way:
    """The forks above some targets. Numbers from 0 are targets, and those below 0 are stops."""

    def __init__(self, targets: Sequence[Node]) -> None:
        self._places = {node: place for place, node in enumerate(targets)}
        self.below: dict[Node, tuple[Fork, dict[int, Node]]] = {}
        self.stops: list[list[tuple[Node, float]]] = []  # where the rows at each go on to
        for node in targets:
            while node.fork:
                fork, children = self.below.setdefault(node.fork.node, (node.fork, {}))
                assert fork is node.fork  # the nodes of one request are of one tree
                children[node.branch], node = node, fork.node
        self.root = node

    def from_node(self, node: Node, depth: int = 0) -> str:
        if node in self._places:
            return str(self._places[node])
        fork, children = self.below[node]
        spread = [(children[b], part) for b, part in fork.parts.items() if b in children]

        def branch(number: int) -> object:
            if (child := children.get(number)) is None:
                return "NULL"
            if child not in self._places and (spread or depth == _TESTS_A_STAGE):
                return self._stop([(child, 1.0)])
            return self.from_node(child, depth + 1)

        missing = self._stop(spread) if spread else branch(fork.branches)
        return fork.test.sql(list(map(branch, range(fork.branches))), missing)

    def next_stage(self) -> tuple[list[tuple[int, int, float]], list[str]]:
        """The lines of the join, and the way on from each of its entries -1, -2, ..."""
        lines = [(place, place, 1.0) for place in self._places.values()]
        stops, entries, self.stops = self.stops, dict[Node, int](), []
        for number, onward in enumerate(stops, start=1):
            for node, part in onward:
                entry = self._places.get(node)
                entry = entries.setdefault(node, -len(entries) - 1) if entry is None else entry
                lines.append((-number, entry, part))
        return lines, [self.from_node(node) for node in entries] or ["NULL"]

    def _stop(self, onward: list[tuple[Node, float]]) -> int:
        self.stops.append(onward)
        return -len(self.stops)
