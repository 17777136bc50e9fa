"""Boosting by filtering: its rules, and the round that every trainer runs. See docs/boosting.md.

Everything is a whole number, so that secure runs and the plain trainer agree to the last bit.
Sources: Bradley and Schapire, "FilterBoost" (NIPS 2007), with the leaf rule of Collins, Schapire
and Singer, "Logistic Regression, AdaBoost and Bregman Distances" (Machine Learning, 2002).
"""

import math
from collections.abc import Sequence
from decimal import Context, Decimal
from functools import cache, lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.pruning import Branch, Rows
from ppdt_core.limits import MAX_BOOSTED_NODES

SCORE_BITS = 12  # fraction bits of a score, which is in log odds
DRAW_BITS = 10
BALANCE_BITS = 8
BALANCE_SHIFT = 24  # a smaller side's size, times `balance_unit`, has these bits below its index
_EXACT = Context(prec=20)  # unlike a float's, a decimal's logarithm is the same on every machine


class TwoWay(NamedTuple):
    """A test that sends bins `start` to `stop - 1` left. With no such bin, it tests for missing."""

    column: int
    start: int
    stop: int
    missing_left: bool

    @classmethod
    def at(
        cls, column: int, slot: int, bins: int, *, numeric: bool, left_is_smaller: bool
    ) -> "TwoWay":
        """A column's candidates are its bins and then missing, which joins the larger side."""
        if slot == bins:
            return cls(column, 0, 0, True)
        return cls(column, 0 if numeric else slot, slot + 1, not left_is_smaller)

    def goes_left(self, bins: NDArray[np.uint16], missing: int) -> NDArray[np.bool_]:
        left = (bins >= self.start) & (bins < self.stop)
        return left | (bins == missing) if self.missing_left else left


class GrownNode(NamedTuple):
    counts: tuple[int, int]  # of the sample's rows that lack, and that have, the tree's class
    test: TwoWay | None
    score: int  # what a leaf adds


GrownTree = Sequence[GrownNode]  # level by level


class Samples(Protocol[Rows]):
    """What differs between trainers. Each call covers all the trees of a round."""

    def draw(self, number: int) -> list[Branch[Rows]]:
        """For each scored class, the rows that a guess drawn from the model so far gets wrong."""

    def search(self, nodes: Sequence[Branch[Rows]]) -> list[TwoWay | None]: ...

    def divide(self, requests: Sequence[tuple[Rows, TwoWay]]) -> list[list[Branch[Rows]]]: ...


def grow_round(
    samples: Samples[Rows], number: int, table_rows: int, options: TrainingOptions
) -> list[GrownTree]:
    level = list(enumerate(samples.draw(number)))
    added = [smoothing(int(root.counts.sum()), table_rows) for _, root in level]
    trees: list[list[GrownNode]] = [[] for _ in level]
    for depth in range(options.boosted_depth + 1):
        worth_searching = [
            depth < options.boosted_depth
            and node.counts.all()
            and node.counts.sum() >= 2 * least_side(options)
            for _, node in level
        ]
        searched = [node for (_, node), worth in zip(level, worth_searching, strict=True) if worth]
        found = iter(samples.search(searched) if searched else ())
        parents = []
        for (tree, node), worth in zip(level, worth_searching, strict=True):
            test, (others, own) = next(found) if worth else None, map(int, node.counts)
            score = 0 if test else leaf_score(others + added[tree], own + added[tree], number)
            trees[tree].append(GrownNode((others, own), test, score))
            parents += [(tree, node.rows, test)] if test else []
        if not parents:
            break
        divided = samples.divide([(rows, test) for _, rows, test in parents])
        level = [(p[0], child) for p, pair in zip(parents, divided, strict=True) for child in pair]
    return list(trees)


def scored_classes(classes: int) -> range:
    """Two classes need one score. More get one each, against the rest."""
    return range(1, 2) if classes == 2 else range(classes)


def most_nodes(options: TrainingOptions, classes: int) -> int:
    """Of all the trees; 0 without boosting. Raises past the limit."""
    trees = (options.boost or 0) * len(scored_classes(classes))
    if (nodes := trees and trees * ((2 << options.boosted_depth) - 1)) > MAX_BOOSTED_NODES:
        raise DataError(
            f"{trees:,} trees of depth {options.boosted_depth} could have {nodes:,} nodes, and "
            f"the limit is {MAX_BOOSTED_NODES:,}.",
            fix="Lower --boost or --max-depth, or group the classes.",
            shareable=True,
        )
    return nodes


def least_side(options: TrainingOptions) -> int:
    return max(options.min_leaf, options.min_branch)


def baselines(class_counts: Sequence[int]) -> list[int]:
    """Each scored class's log odds, with half a row added to either side."""
    total, scored = sum(class_counts), (class_counts[k] for k in scored_classes(len(class_counts)))
    return [_on_grid(_ln(2 * own + 1) - _ln(2 * (total - own) + 1)) for own in scored]


def smoothing(sample: int, table_rows: int) -> int:
    """The rows added to each side of a leaf. A model that stays unsure of many has noisy data."""
    return 1 + 64 * sample**2 // table_rows**2


def leaf_score(others: int, own: int, number: int) -> int:
    """A part of the smoothed log odds. It shrinks with the rounds, whose samples grow noisier."""
    return _on_grid(_EXACT.divide((_ln(own) - _ln(others)) * 9, 2 * (15 + number)))


def score_bits(rounds: int) -> int:
    """No score, less a draw, reaches 2 to this power either way."""
    return SCORE_BITS + (32 + 6 * rounds).bit_length()


@cache
def logistic_draws() -> NDArray[np.int64]:
    """Equally likely values of the logistic distribution."""
    ends = 2 << DRAW_BITS
    return np.array([_on_grid(_ln(k) - _ln(ends - k)) for k in range(1, ends, 2)], np.int64)


def balance_shift(table_rows: int) -> int:
    """Enough that `balance_unit` is at least 512, and its rounding costs half a step at most."""
    return max(BALANCE_SHIFT, table_rows.bit_length())


def balance_unit(rows: NDArray[np.int64], shift: int = BALANCE_SHIFT) -> NDArray[np.int64]:
    return ((2 << shift + BALANCE_BITS) - 1) // rows


@cache
def balance_factors() -> NDArray[np.int64]:
    """1024 / sqrt(q * (1 - q)), for steps of the fraction q of a node that is on its smaller side.

    Times a side's excess of the class, it gives the root of the Gini gain, up to a node's scale.
    """
    ends = 4 << BALANCE_BITS
    steps = range(1, ends // 2, 2)
    return np.array([math.isqrt((1024 * ends) ** 2 // (k * (ends - k))) for k in steps], np.int64)


@lru_cache(maxsize=1 << 14)
def _ln(number: int) -> Decimal:
    return _EXACT.ln(number)


def _on_grid(value: Decimal) -> int:
    return round(value * (1 << SCORE_BITS))
