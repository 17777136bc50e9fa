"""SQL that sends rows down to some nodes, and the counts there.

A row's way is one nested CASE. Only at a test whose value some rows lack does the query stop and
join a small table, which gives such a row a copy, with a part of its weight, for each branch.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from sys import float_info
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.nodes import Split
from ppdt_core.model.schema import NominalFeature, bin_numbers
from ppdt_core.tables.table import NumericColumn
from ppdt_party.site.in_place.database import COLUMNS_A_QUERY
from ppdt_party.site.in_place.sql import bin_of, choice, double, search
from ppdt_party.site.in_place.view import View

_TESTS_A_STAGE = 16  # engines limit the depth of an expression
_ROUNDING = double(2.0**52)  # a double that large has no fraction, so adding it rounds to even


class Test(Protocol):
    @property
    def column(self) -> int: ...

    def sql(self, branches: Sequence[object], missing: object) -> str:
        """Each of the `branches` is there once."""


class Multiway(NamedTuple):
    """A single tree's test."""

    column: int
    bounds: Sequence[float]
    has_gaps: bool

    @classmethod
    def of(cls, view: View, split: Split, *, has_gaps: bool) -> "Multiway":
        if isinstance(feature := view.features[split.column], NominalFeature):
            return cls(split.column, range(feature.bins - 1), has_gaps)
        return cls(split.column, [min(feature.edges[split.cut].item(), float_info.max)], has_gaps)

    def sql(self, branches: Sequence[object], missing: object) -> str:
        known = search(f"x{self.column}", list(map(double, self.bounds)), branches)
        return choice(f"x{self.column} IS NULL", missing, known) if self.has_gaps else known


@dataclass(frozen=True, eq=False)
class Start:
    """The rows at a root."""

    view: View
    classes: int
    needs: frozenset[int] = frozenset()  # the features that the rest uses
    label: str = "y"
    weight: str = "1"  # in units
    condition: str = "TRUE"
    unit: float = 1.0  # every weight is a whole number of these


@dataclass(eq=False)
class Node:
    start: Start
    fork: "Fork | None" = None
    branch: int = 0  # one past the last is for the rows that lack the fork's value
    weights: NDArray[np.float64] | None = None  # by class, once they are known


@dataclass(frozen=True, eq=False)
class Fork:
    node: Node
    test: Test
    branches: int
    parts: Mapping[int, float] = field(default_factory=dict)  # of a row without a value


def count(nodes: Sequence[Node]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """(slots, classes, nodes) weights, and (columns, nodes) rows with a value."""
    start, view = nodes[0].start, nodes[0].start.view
    sizes = np.array([feature.bins + 1 for feature in view.features])
    firsts = sizes.cumsum() - sizes
    weights = np.zeros((sizes.sum(), start.classes, len(nodes)))
    known = np.zeros((len(sizes), len(nodes)), np.int64)
    for first in range(0, len(sizes), COLUMNS_A_QUERY):
        columns = range(first, min(first + COLUMNS_A_QUERY, len(sizes)))
        for found in _counted(nodes, columns):
            for n in columns:
                _, key, cell, rows, weight = found[found[:, 0] == n].T
                label, node = np.divmod(cell.astype(np.intp), len(nodes))
                slot = _slots(view, n, key)
                np.add.at(weights, (firsts[n] + slot, label, node), weight * start.unit)
                np.add.at(known[n], node, rows.astype(np.int64) * (slot < sizes[n] - 1))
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


def _counted(nodes: Sequence[Node], columns: range) -> Iterator[NDArray[np.float64]]:
    """Lines of a column, its key, a class and node in one, the rows and their weight."""
    view, keys = nodes[0].start.view, [f"k{n}" for n in columns]
    # A key is never NULL, so the one that is not tells which column a line is of.
    missing = view.db.sql("CAST('Infinity' AS DOUBLE)")
    query = view.db.sql(
        "SELECT _column, COALESCE(_keys), cell, COUNT(*), SUM(w) "
        "FROM (SELECT y * _nodes + node AS cell, w, _keyed FROM _rows) AS t "
        "WHERE cell IS NOT NULL GROUP BY GROUPING SETS (_sets)",
        column=f"CASE {' '.join(f'WHEN k{n} IS NOT NULL THEN {n}' for n in columns)} END",
        keys=", ".join(keys),
        nodes=len(nodes),
        keyed=", ".join(f"COALESCE({_key(view, n)}, {missing}) AS k{n}" for n in columns),
        rows=_routed(nodes, columns),
        sets=", ".join(f"(cell, {key})" for key in keys),
    )
    return (np.array(batch, np.float64) for batch in view.db.batches(query))


def _is_binned_there(view: View, n: int) -> bool:
    """Grouping by a few numbers is quicker than finding each row's bin."""
    feature, column = view.features[n], view.columns[n]
    few = column.is_listed and len(column.meanings) <= 4 * feature.bins
    return not (isinstance(feature, NominalFeature) or few)


def _key(view: View, n: int) -> str:
    feature = view.features[n]
    if isinstance(feature, NominalFeature) or not _is_binned_there(view, n):
        return f"x{n}"
    return choice(f"x{n} IS NOT NULL", bin_of(f"x{n}", feature.edges.tolist()))


def _slots(view: View, n: int, keys: NDArray[np.float64]) -> NDArray[np.integer]:
    feature = view.features[n]
    if isinstance(feature, NominalFeature) or _is_binned_there(view, n):
        return np.minimum(keys, feature.bins).astype(np.intp)
    return bin_numbers(NumericColumn("", np.where(np.isinf(keys), np.nan, keys)), feature)


def _routed(targets: Sequence[Node], features: Sequence[int]) -> str:
    """A relation of the features, `y`, the weight `w`, and `node`: a place among the targets."""
    start, db, way = targets[0].start, targets[0].start.view.db, _Way(targets)
    used = {*features, *(fork.test.column for fork, _ in way.below.values())}
    kept = "".join(f"x{n}, " for n in sorted(used))
    rows = db.sql(
        "(SELECT _kept AS y, CAST(_node AS INT) AS node, CAST(_weight AS DOUBLE) AS w "
        "FROM _rows WHERE _condition) AS t",
        kept=kept + start.label,
        node=way.from_node(way.root),
        weight=start.weight,
        rows=start.view.select(used | start.needs),
        condition=start.condition,
    )
    while way.stops:
        lines, entries = way.next_stage()
        rows = db.sql(
            "(SELECT _kept, CASE WHEN next >= 0 THEN next ELSE _node END AS node, "
            "GREATEST(w * CAST(part AS DOUBLE) + _rounding - _rounding, 1) AS w "
            "FROM _rows JOIN (VALUES (_lines)) AS s(stop, next, part) ON node = stop) AS t",
            kept=kept + "y",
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
