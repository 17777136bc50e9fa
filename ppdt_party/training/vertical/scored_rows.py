"""The common rows during boosting, at the holders. Everything about a row stays shared.

That is its bins, its class or outcome, its weight, its scores, its gradients and the nodes that it
reaches. So this file opens nothing, and it needs no shuffle.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.learning.boosting.candidates import Candidates, TwoWay
from ppdt_core.learning.boosting.formulas import shape_of
from ppdt_core.learning.boosting.growth import GrownTree
from ppdt_party.boosting.reached_scores import reached_scores
from ppdt_party.mpc.points.histograms import Histograms
from ppdt_party.mpc.points.packing import Packing
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.training.vertical.row_words import packing_for, row_words, span_for
from ppdt_party.training.vertical.shared_bins import SharedBins
from ppdt_party.training.vertical.shared_targets import SharedTargets

_WORDS_AT_ONCE, _SUMS_AT_ONCE = 1 << 20, 1 << 19
_WORDS_OF_A_LEVEL = 1 << 23  # the most that are remembered
_BYTES_PER_WORD = 100  # of a batch: its masks, messages and results


def working_bytes(words: int, sums: int) -> int:
    """The memory for a level that has so many words and sums, in all its nodes and spans."""
    at_once = min(words, _WORDS_AT_ONCE) + 2 * min(sums, _SUMS_AT_ONCE)
    return _BYTES_PER_WORD * at_once + 2 * 8 * min(words, _WORDS_OF_A_LEVEL)


class NodeRows(NamedTuple):
    score: int  # which of the round's trees the node is in
    tests: tuple[TwoWay, ...] = ()  # on the way to it
    turns: tuple[bool, ...] = ()  # at each of those, whether the way goes left

    @property
    def parent(self) -> Self:
        return self._replace(tests=self.tests[:-1], turns=self.turns[:-1])

    def child(self, test: TwoWay, *, is_left: bool) -> Self:
        return self._replace(tests=(*self.tests, test), turns=(*self.turns, is_left))


class SharedScoredRows:
    """The `SharedRows` of a vertical training.

    A node's *words* are each row's packed statistics if the row reaches the node, and otherwise 0.
    """

    def __init__(
        self,
        engine: Engine,
        arithmetic: Arithmetic,
        bins: SharedBins,
        targets: SharedTargets,
        baselines: Shares,
        draw_sample: Callable[[int], XorShares],
    ) -> None:
        """`draw_sample` says whether each row is in the sample of a round."""
        self._engine, self._arithmetic, self._bins = engine, arithmetic, bins
        self._targets, self._draw_sample = targets, draw_sample
        self.scores = baselines[:, None].broadcast_to((arithmetic.scores, bins.rows)).copy()
        self._histograms = Histograms(engine, bins.functions)
        self._slots = sum(bins.functions.sizes)
        self._span = span_for(arithmetic, bins.functions.sizes)
        self._packing = packing_for(arithmetic, self._span)
        self._root_words = Shares.zeros(len(self._packing.bits), *self.scores.shape)
        self._remembered: dict[NodeRows, Shares] = {}  # the (words, rows) of one level's nodes
        self._is_last_round = False
        self._vectors = self._vectors_before = 0  # added up in this round, and in the one before

    def roots(self, number: int) -> list[NodeRows]:
        engine, arithmetic, targets = self._engine, self._arithmetic, self._targets
        self._is_last_round = number == arithmetic.rounds - 1
        self._vectors_before, self._vectors = self._vectors, 0
        is_used = targets.is_used
        if arithmetic.is_sampled:
            is_used = engine.all_of([is_used, self._draw_sample(number)])
        for rows in self._slices(16 * arithmetic.scores):
            self._root_words[..., rows] = row_words(
                engine,
                arithmetic,
                self._span,
                self.scores[:, rows],
                targets.is_class[:, rows],
                targets.outcomes[rows],
                targets.weights[rows],
                is_used[rows],
            )
        return [NodeRows(score) for score in range(arithmetic.scores)]

    def histograms(self, nodes: Sequence[NodeRows]) -> Shares:
        """Three rounds: for the nodes' [words], to add them up by bin, and to unpack the [sums].

        The `nodes` are roots, or the left children of one level.
        """
        words_each, rows = len(self._root_words), self._bins.rows
        level: dict[NodeRows, Shares] = {}
        if nodes[0].tests and 2 * len(nodes) * words_each * rows <= _WORDS_OF_A_LEVEL:
            level = {each: Shares.zeros(words_each, rows) for each in _with_siblings(nodes)}

        sums = Shares.zeros(self._arithmetic.statistics, self._slots, len(nodes))
        for batch, some in self._batches(len(nodes), self._slots):
            found = self._words_at(nodes[batch], some)
            for node in found.keys() & level.keys():
                level[node][:, some] = found[node]
            words = Shares.stack([found[node] for node in nodes[batch]], axis=1)
            packing, vectors = self._packing.repeated(words)
            by_span = self._histograms.by_span(vectors, packing.bits, some.start, self._span)
            unpacked = self._unpacked(packing, by_span)
            sums[..., batch] += Shares.stack([each.transpose() for each in unpacked])
            self._vectors += len(vectors) if some.start == 0 else 0
        self._remembered = level
        self._hash_ahead()
        return sums

    def totals(self, nodes: Sequence[NodeRows]) -> Shares:
        sums = Shares.zeros(self._arithmetic.statistics, len(nodes))
        for batch, rows in self._batches(len(nodes), 1):
            found = self._words_at(nodes[batch], rows)
            words = Shares.stack([found[node] for node in nodes[batch]], axis=1)
            packing, vectors = self._packing.repeated(words)
            starts = range(0, vectors.shape[1], self._span)
            by_span = [vectors[:, first : first + self._span].sum(axis=1) for first in starts]
            sums[:, batch] += self._unpacked(packing, Shares.stack(by_span, 1)[..., None])[..., 0]
        return sums

    def floor_sums(self, nodes: Sequence[NodeRows], candidates: Candidates) -> None:
        """No owner has rows of its own to subtract, so the floor needs only the number of rows."""

    def sample_floor_sums(self, root: NodeRows) -> None:
        """As `floor_sums`."""

    def divide(
        self, requests: Sequence[tuple[NodeRows, TwoWay]]
    ) -> list[tuple[NodeRows, NodeRows]]:
        """Nothing is sent until the children's words are needed, and the leaves' never are."""
        return [
            (node.child(test, is_left=True), node.child(test, is_left=False))
            for node, test in requests
        ]

    def add(self, trees: Sequence[GrownTree[NodeRows]], values: Shares) -> None:
        """As in a prediction, each test passes up the value of the child that the row goes to."""
        self._remembered = {}
        if self._is_last_round:
            self._histograms.payloads.make_ahead(0)
        shapes = tuple(tuple(shape_of(tree.tests)) for tree in trees)
        tests = [test for tree in trees for test in tree.tests if test]
        if not tests:
            self.scores += values[:, None]
            return
        for rows in self._slices(len(values) // 4 + 1):
            outcomes = XorShares.stack([self._bins.goes_left(test, rows) for test in tests])
            nothing = Shares.zeros(len(trees))
            self.scores[:, rows] += reached_scores(self._engine, shapes, outcomes, values, nothing)

    def _hash_ahead(self) -> None:
        """Have a round's payloads ready. A round is likely to need as many as the one before."""
        expected = self._vectors_before or 2 * self._vectors
        if self._is_last_round:
            expected = max(expected - self._vectors, 0)
        self._histograms.payloads.make_ahead(expected)

    def _words_at(self, nodes: Sequence[NodeRows], rows: slice) -> dict[NodeRows, Shares]:
        """The (words, rows) of these nodes and of their siblings.

        A left child has its parent's [words] where a row [passes] the test, and its sibling has
        the rest. That takes a round for each level below the one that is remembered.
        """
        found = {node: self._root_words[:, node.score, rows] for node in nodes if not node.tests}
        found |= {node: self._remembered[node][:, rows] for node in self._remembered.keys() & nodes}
        tests = {node.parent: node.tests[-1] for node in nodes if node not in found}
        if not tests:
            return found
        above = self._words_at(list(tests), rows)
        passes = XorShares.stack([self._bins.goes_left(test, rows) for test in tests.values()])
        parents = Shares.stack([above[parent] for parent in tests], axis=1)
        left = keep_numbers(self._engine, passes, *parents)
        for k, (parent, test) in enumerate(tests.items()):
            found[parent.child(test, is_left=True)] = left[:, k]
            found[parent.child(test, is_left=False)] = parents[:, k] - left[:, k]
        return found

    def _unpacked(self, packing: Packing, by_span: Shares) -> Shares:
        """From (vectors, spans, slots) sums of words, the (statistics, nodes, slots) sums."""
        numbers = packing.unpacked(self._engine, by_span.reshape(len(by_span), -1))
        sums = numbers.reshape(self._arithmetic.statistics, -1, *by_span.shape[1:]).sum(axis=2)
        sums[1] <<= self._arithmetic.row_shift
        return sums

    def _batches(self, nodes: int, slots: int) -> Iterator[tuple[slice, slice]]:
        """Some nodes and some spans of rows at a time, which is all of them if memory allows."""
        span, statistics = self._span, self._arithmetic.statistics
        words = len(self._root_words) * min(span, self._bins.rows)
        pairs = max(1, min(_WORDS_AT_ONCE // words, _SUMS_AT_ONCE // (statistics * slots)))
        step = pairs // min(nodes, pairs) * span
        for first in range(0, nodes, pairs):
            for row in range(0, self._bins.rows, step):
                yield slice(first, first + pairs), slice(row, row + step)

    def _slices(self, words_per_row: int) -> list[slice]:
        step = max(1, _WORDS_AT_ONCE // words_per_row)
        return [slice(first, first + step) for first in range(0, self._bins.rows, step)]


def _with_siblings(left_children: Sequence[NodeRows]) -> Iterator[NodeRows]:
    for node in left_children:
        yield node
        yield node.parent.child(node.tests[-1], is_left=False)
