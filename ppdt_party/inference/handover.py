"""Prediction with a vertical model: control passes from party to party, a batch at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job
from ppdt_core.model.aims import UNEXPLAINED, Aims
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.forest import Forest, Missing, children_in
from ppdt_core.model.prediction import Router
from ppdt_core.model.reasons import Reason, Visit, rule_parts
from ppdt_core.tables.table import MISSING
from ppdt_party.mpc.anyone import any_other
from ppdt_party.mpc.link import Link

Records = NDArray[np.uint32]  # positions in the batch, ascending


@dataclass(frozen=True, eq=False)
class Outcome:
    handled: list[int]  # how many records this party took at each passing of control
    answered: Records  # these two are empty except at the class owner
    probabilities: NDArray[np.float64]
    # If asked for, as `Prediction` in proto/ppdt.proto has them.
    reasons: Sequence[Mapping[int, Reason]] = ()


class Handover:
    """Every party knows the shape, and so at which step it hands over to whom."""

    def __init__(self, link: Link, piece: Forest, router: Router, job: Job) -> None:
        self._link, self._piece, self._job = link, piece, job
        (self._tree,) = piece.trees
        self._children = children_in(self._tree)
        self._router = router
        self._party = [node.party or "" for node in self._tree]
        self._test_owners = sorted({node.party or "" for node in self._tree if node.branches})
        self._step = [0] * len(self._tree)  # how often control has passed on the way to a node
        # For each step, the nodes at which one party hands records to another.
        self._handovers: dict[int, dict[tuple[str, str], list[int]]] = defaultdict(dict)
        for node, children in enumerate(self._children):
            for child in children:
                giver, taker = self._party[node], self._party[child]
                step = self._step[node]
                if giver == taker:
                    self._step[child] = step
                else:
                    self._step[child] = step + 1
                    self._handovers[step].setdefault((giver, taker), []).append(child)

    def run(
        self,
        rows: NDArray[np.intp],
        aims: Aims | None = None,
        withheld: NDArray[np.bool_] | None = None,
    ) -> Outcome:
        """Gives: each party, its row for each record or MISSING, and the records it withholds.

        Learns: the root's owner, which records some other party stops, but not which party or why.
        A party stops those that it withholds. One with a test also stops those that it lacks,
        unless their values are to count as missing. Each party, which of its own nodes each record
        reaches. No weight is handed on: the class owner works those out from its class counts.

        If the tests keep rows whole, each record takes one path, and the next party cannot tell a
        missing value from the other values of its branch.
        """
        me, handled, visits = self._link.me, [], list[Visit]()
        at: dict[int, Records] = self._start(rows, withheld)
        is_explained = np.zeros(len(rows), np.bool_) if aims is None else aims != UNEXPLAINED
        for step in range(max(self._step) + 1):
            mine = [k for k, s in enumerate(self._step) if s == step and self._party[k] == me]
            taken = np.zeros(len(rows), np.bool_)
            for node in mine:
                taken[at[node]] = True
                if self._children[node]:
                    visit = self._test(node, at.pop(node), rows)
                    at.update(self._divide(visit))
                    if (asked := is_explained[visit.records]).any():
                        records, branches = visit.records[asked], visit.branches[asked]
                        visits.append(visit._replace(records=records, branches=branches))
            handled.append(int(taken.sum()))
            self._hand_over(step, at)
        reasons = rule_parts(visits, len(rows)) if is_explained.any() else ()
        if self._piece.class_owner != me:
            return Outcome(handled, np.zeros(0, np.uint32), np.zeros((0, 0)), reasons)
        return Outcome(handled, *self._answer(at), reasons)

    def _start(
        self, rows: NDArray[np.intp], withheld: NDArray[np.bool_] | None
    ) -> dict[int, Records]:
        link, first = self._link, self._party[0]
        needs_rows = link.me in self._test_owners and not self._job.unknown_as_missing
        stops = (rows == MISSING) & needs_rows
        if withheld is not None:
            stops |= withheld
        stops |= any_other(link, self._job.parties, first, stops, catalogue.uses.RECORD_PATHS)
        return {0: np.flatnonzero(~stops).astype(np.uint32)} if link.me == first else {}

    def _test(self, number: int, records: Records, rows: NDArray[np.intp]) -> Visit:
        test = self._tree[number]
        feature = self._router.features[test.column or ""]
        return Visit(number, test, feature, records, self._router.branches(test, rows[records]))

    def _divide(self, visit: Visit) -> dict[int, Records]:
        """The records at each child. One that is divided takes every branch with training rows."""
        children = self._children[visit.number]
        takes = [visit.branches == branch for branch in range(len(children))]
        if visit.test.missing is Missing.EVERY_BRANCH:
            is_divided = visit.branches == MISSING
            for goes, weight in zip(takes, visit.test.weights or (), strict=True):
                if weight >= EPSILON:
                    goes |= is_divided
        return {child: visit.records[goes] for child, goes in zip(children, takes, strict=True)}

    def _hand_over(self, step: int, at: dict[int, Records]) -> None:
        link, handovers = self._link, self._handovers[step]
        for (sender, receiver), nodes in handovers.items():
            if sender == link.me:
                sizes = np.array([len(at[node]) for node in nodes], np.uint32)
                link.send(receiver, catalogue.uses.RECORD_PATHS, sizes, *map(at.pop, nodes))
        for (sender, receiver), nodes in handovers.items():
            if receiver == link.me:
                data = link.receive(sender, catalogue.uses.RECORD_PATHS, np.uint32)
                lists = np.split(data[len(nodes) :], data[: len(nodes) - 1].cumsum())
                at.update(zip(nodes, lists, strict=True))

    def _answer(self, at: dict[int, Records]) -> tuple[Records, NDArray[np.float64]]:
        """From the leaves up. A record that is in several branches was missing there."""
        weights = np.array([node.weight for node in self._tree])
        # For each node, the records that reach it, with their probabilities from there on.
        found = {
            leaf: (at[leaf], np.tile(value, (len(at[leaf]), 1)))
            for leaf, value in self._piece.leaf_values(self._tree).items()
        }
        for node, children in reversed(list(enumerate(self._children))):
            if not children:
                continue
            parts = [found.pop(child) for child in children]
            records, times = np.unique(np.concatenate([r for r, _ in parts]), return_counts=True)
            total = np.zeros((len(records), len(self._piece.classes)))
            for child, (own, probabilities) in zip(children, parts, strict=True):
                places = np.searchsorted(records, own)
                share = weights[child] / weights[children].sum()
                total[places] += probabilities * np.where(times[places] > 1, share, 1)[:, None]
            found[node] = records, total
        return found[0]
