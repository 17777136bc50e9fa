"""Prediction with a vertical model: control passes from party to party, a batch at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.jobs.job import Job
from ppdt_core.learning.rules import EPSILON
from ppdt_core.model.prediction import bins_by_name, branch_of, branches_taken
from ppdt_core.model.reasons import Visit, rule_parts
from ppdt_core.model.stored import Model, cut_of
from ppdt_core.tables.table import MISSING, Table
from ppdt_party.mpc.link import Link

Records = NDArray[np.uint32]  # positions in the batch, ascending


@dataclass(frozen=True, eq=False)
class Outcome:
    handled: list[int]  # how many records this party took at each passing of control
    answered: Records  # these two are empty except at the party that has the leaves
    probabilities: NDArray[np.float64]
    # If asked for, as `Prediction` in proto/ppdt.proto has them.
    reasons: Sequence[Mapping[int, str]] = ()
    moves: Sequence[int] = ()


class Handover:
    """Every party knows the shape, and so at which step it hands over to whom."""

    def __init__(self, link: Link, piece: Model, table: Table | None, job: Job) -> None:
        self._job = job
        self._link, self._piece, self._children = link, piece, piece.children()
        self._features = piece.features()
        self._bins = bins_by_name(table, self._features) if table else {}
        self._party = [node.party or "" for node in piece.nodes]
        self.testers = sorted({node.party or "" for node in piece.nodes if node.branches})
        self._step = [0] * len(piece.nodes)
        # For each step, the nodes at which one party hands records to another.
        self._handovers: dict[int, dict[tuple[str, str], list[int]]] = defaultdict(dict)
        for node, children in enumerate(self._children):
            for child in children:
                pair, step = (self._party[node], self._party[child]), self._step[node]
                self._step[child] = step + (pair[0] != pair[1])
                if pair[0] != pair[1]:
                    self._handovers[step].setdefault(pair, []).append(child)

    def run(self, rows: NDArray[np.intp]) -> Outcome:
        """Gives: each party with a test, its row for each record, or MISSING.

        Learns: the root's owner, which records a party lacks; those do not start, unless their
        values are to count as missing. Each party, which of its own nodes each record reaches. No
        weight is handed on: the party with the leaves works those out from its class counts.
        """
        me, handled, visits = self._link.me, [], list[Visit]()
        at: dict[int, Records] = self._start(rows)
        for step in range(max(self._step) + 1):
            mine = [k for k, s in enumerate(self._step) if s == step and self._party[k] == me]
            taken = np.zeros(len(rows), np.bool_)
            for node in mine:
                taken[at[node]] = True
                if self._children[node]:
                    visit = self._test(node, at.pop(node), rows)
                    taking = branches_taken(visit.branches, self._piece.nodes[node].weights or ())
                    at.update(
                        zip(self._children[node], (visit.records[t] for t in taking), strict=True)
                    )
                    visits += [visit] * self._job.explain
            handled.append(int(taken.sum()))
            self._hand_over(step, at)
        reasons = rule_parts(visits, len(rows)) if self._job.explain else ()
        if self._party[-1] != me:
            return Outcome(handled, np.zeros(0, np.uint32), np.zeros((0, 0)), reasons)
        return Outcome(handled, *self._answer(at), reasons)

    def _start(self, rows: NDArray[np.intp]) -> dict[int, Records]:
        link, first, present = self._link, self._party[0], rows != MISSING
        if self._job.unknown_as_missing:
            return {0: np.arange(len(rows), dtype=np.uint32)} if link.me == first else {}
        if link.me != first:
            if link.me in self.testers:
                link.send(first, Disclosure.RECORD_PATHS, present)
            return {}
        for party in self.testers:
            if party != first:
                present &= link.receive(party, Disclosure.RECORD_PATHS, np.bool_, present.shape)
        return {0: np.flatnonzero(present).astype(np.uint32)}

    def _test(self, number: int, records: Records, rows: NDArray[np.intp]) -> Visit:
        node = self._piece.nodes[number]
        column, cut = node.column or "", cut_of(node, self._features)
        branches = branch_of(self._bins[column][rows[records]], cut)
        return Visit(number, self._features[column], cut, records, branches)

    def _hand_over(self, step: int, at: dict[int, Records]) -> None:
        link, handovers = self._link, self._handovers[step]
        for (sender, receiver), nodes in handovers.items():
            if sender == link.me:
                sizes = np.array([len(at[node]) for node in nodes], np.uint32)
                link.send(receiver, Disclosure.RECORD_PATHS, sizes, *map(at.pop, nodes))
        for (sender, receiver), nodes in handovers.items():
            if receiver == link.me:
                data = link.receive(sender, Disclosure.RECORD_PATHS, np.uint32)
                lists = np.split(data[len(nodes) :], data[: len(nodes) - 1].cumsum())
                at.update(zip(nodes, lists, strict=True))

    def _answer(self, at: dict[int, Records]) -> tuple[Records, NDArray[np.float64]]:
        """From the leaves up. A record that is in several branches was missing there."""
        counts = np.array([node.counts for node in self._piece.nodes])
        weights = counts.sum(axis=1)
        found: dict[int, tuple[Records, NDArray[np.float64]]] = {}

        def result(node: int, parent: int) -> tuple[Records, NDArray[np.float64]]:
            if self._children[node]:
                return found.pop(node)
            source = parent if weights[node] < EPSILON else node
            return at[node], np.tile(counts[source] / weights[source], (len(at[node]), 1))

        for node, children in reversed(list(enumerate(self._children))):
            if children:
                parts = [result(child, node) for child in children]
                records, times = np.unique(
                    np.concatenate([r for r, _ in parts]), return_counts=True
                )
                total = np.zeros((len(records), counts.shape[1]))
                for child, (own, probabilities) in zip(children, parts, strict=True):
                    places = np.searchsorted(records, own)
                    share = weights[child] / weights[children].sum()
                    total[places] += probabilities * np.where(times[places] > 1, share, 1)[:, None]
                found[node] = records, total
        return result(0, 0)
