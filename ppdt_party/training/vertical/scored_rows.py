"""The common rows during boosting, at the holders. Everything about a row stays shared.

That is its bins, its class or outcome, its weight, its scores, its gradients and the nodes that it
reaches. So this file opens nothing, and it needs no shuffle.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.learning.boosting.candidates import Candidates, TwoWay
from ppdt_core.learning.boosting.growth import GrownTree
from ppdt_party.boosting.gradients import gradients
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import rounded_down
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.training.vertical.shared_bins import SharedBins, blocks_of
from ppdt_party.training.vertical.shared_targets import SharedTargets

# Over one block of rows, a sum of unweighted gradients fits below this bit, and one of Hessians
# above it. So one word can carry both, which halves the traffic.
_HESSIAN_SHIFT = 32
_WORDS_AT_ONCE = 1 << 20


class NodeRows(NamedTuple):
    score: int  # which of the round's trees the node is in
    reached: XorShares | None  # whether each row reaches it. None at a root, which all do.


class SharedScoredRows:
    """The `SharedRows` of a vertical training."""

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
        words = arithmetic.statistics - _is_packed(arithmetic)
        self._words = Shares.zeros(words, *self.scores.shape)  # this round's statistics

    def roots(self, number: int) -> list[NodeRows]:
        engine, arithmetic, targets = self._engine, self._arithmetic, self._targets
        is_used = targets.is_used
        if arithmetic.is_sampled:
            is_used = engine.all_of([is_used, self._draw_sample(number)])
        for rows in self._slices(16 * arithmetic.scores):
            self._words[..., rows] = _row_words(
                engine,
                arithmetic,
                self.scores[:, rows],
                targets.is_class[:, rows],
                targets.outcomes[rows],
                targets.weights[rows],
                is_used[rows],
            )
        return [NodeRows(score, None) for score in range(arithmetic.scores)]

    def histograms(self, nodes: Sequence[NodeRows]) -> Shares:
        """For each block of rows: [words] times [reached], added up by the point functions."""
        sums = Shares.zeros(self._arithmetic.statistics, self._bins.slots, len(nodes))
        for block, functions in self._bins.blocks:
            for batch, words in self._words_at(nodes, block):
                found = functions.histograms(self._engine, words.reshape(-1, functions.rows))
                by_node = self._unpacked(found.reshape(*words.shape[:2], -1))
                sums[..., batch] += Shares.stack([each.transpose() for each in by_node])
        return sums

    def totals(self, nodes: Sequence[NodeRows]) -> Shares:
        sums = Shares.zeros(self._arithmetic.statistics, len(nodes))
        for block in blocks_of(self._bins.rows):
            for batch, words in self._words_at(nodes, block):
                sums[:, batch] += self._unpacked(words.sum(axis=2))
        return sums

    def floor_sums(self, nodes: Sequence[NodeRows], candidates: Candidates) -> None:
        """No owner has rows of its own to subtract, so the floor needs only the number of rows."""

    def sample_floor_sums(self, root: NodeRows) -> None:
        """As `floor_sums`."""

    def divide(
        self, requests: Sequence[tuple[NodeRows, TwoWay]]
    ) -> list[tuple[NodeRows, NodeRows]]:
        """A row reaches the left child if it reaches the node and passes its test."""
        engine = self._engine
        left = XorShares.stack([self._bins.goes_left(test) for _, test in requests])
        reached = [node.reached for node, _ in requests if node.reached is not None]
        if reached:
            parents = XorShares.stack(reached)
            left = engine.all_of([parents, left])
            right = parents ^ left
        else:
            right = engine.negated(left)
        return [
            (NodeRows(node.score, left[k]), NodeRows(node.score, right[k]))
            for k, (node, _) in enumerate(requests)
        ]

    def add(self, trees: Sequence[GrownTree[NodeRows]], values: Shares) -> None:
        """Every row gets its tree's first leaf, and the difference if it reaches another."""
        nodes = [node for tree in trees for node in tree.nodes]
        is_leaf = [test is None for tree in trees for test in tree.tests]
        first_leaves: dict[int, int] = {}
        others: list[int] = []
        for leaf in np.flatnonzero(is_leaf).tolist():
            if first_leaves.setdefault(nodes[leaf].score, leaf) != leaf:
                others.append(leaf)
        self.scores += values[list(first_leaves.values()), None]
        if not others:
            return
        scores = [nodes[leaf].score for leaf in others]
        differences = values[others] - values[[first_leaves[score] for score in scores]]
        changed, leaves = np.unique(scores, return_counts=True)
        for rows in self._slices(len(others)):
            reached = _reached([nodes[leaf] for leaf in others], rows)
            (added,) = keep_numbers(self._engine, reached, differences[:, None])
            self.scores[changed, rows] += added.group_sums(leaves)

    def _words_at(self, nodes: Sequence[NodeRows], rows: slice) -> Iterator[tuple[slice, Shares]]:
        """For a few nodes at a time, (words, nodes, rows): a row's words if it is there, else 0."""
        words = self._words[..., rows]
        step = max(1, _WORDS_AT_ONCE // (len(words) * words.shape[2]))
        for batch in (slice(first, first + step) for first in range(0, len(nodes), step)):
            own = words[:, [node.score for node in nodes[batch]]]
            if nodes[0].reached is not None:
                own = keep_numbers(self._engine, _reached(nodes[batch], rows), *own)
            yield batch, own

    def _unpacked(self, sums: Shares) -> Shares:
        """From sums of words to sums of statistics, along the first axis."""
        if not _is_packed(self._arithmetic):
            return sums
        # A block's gradients fill about a quarter of their part of the word at most, either way.
        centred = sums[:1] + self._engine.constant(1 << _HESSIAN_SHIFT - 1)
        hessians = rounded_down(self._engine, centred, _HESSIAN_SHIFT, _HESSIAN_SHIFT - 3)
        return Shares.concatenate([sums[:1] - (hessians << _HESSIAN_SHIFT), hessians, sums[1:]])

    def _slices(self, words_per_row: int) -> list[slice]:
        step = max(1, _WORDS_AT_ONCE // words_per_row)
        return [slice(first, first + step) for first in range(0, self._bins.rows, step)]


@computation
def _row_words(
    engine: Engine,
    arithmetic: Arithmetic,
    scores: Shares,
    is_class: XorShares,
    outcomes: Shares,
    weights: Shares,
    is_used: XorShares,
) -> Shares:
    """(words, scores, rows): each row's statistics if it `is_used`, and otherwise zeros."""
    first, second = gradients(engine, arithmetic, scores, is_class, outcomes, weights)
    words = [first + (second << _HESSIAN_SHIFT)] if _is_packed(arithmetic) else [first, second]
    if arithmetic.counts_rows:
        words.append(engine.constant(1))
    return keep_numbers(engine, is_used.broadcast_to(scores.shape), *words)


def _is_packed(arithmetic: Arithmetic) -> bool:
    return not (arithmetic.is_weighted or arithmetic.is_regression)


def _reached(nodes: Sequence[NodeRows], rows: slice) -> XorShares:
    """(nodes, rows), for nodes that are not roots."""
    return XorShares.stack([node.reached[rows] for node in nodes if node.reached is not None])
