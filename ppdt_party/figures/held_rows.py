"""Vertical data: the holders tally rows whose boosted scores and classes are both shared.

Gives: the holders, shares. Learns: nobody anything. Every row takes the same work, whether or not
it is counted, so a dealer learns only the numbers of rows, classes and tallies.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ppdt_core.learning.boosting.arithmetic import UNIT_BITS
from ppdt_core.metrics.scale import BOUNDS, FRACTION_BITS, SPAN_BITS
from ppdt_core.metrics.tally import Tally, new_tallies, squared_errors
from ppdt_core.model.links import LinkFunction, scored_classes
from ppdt_party.figures.calculator import OnShares
from ppdt_party.figures.log_odds import LOG_ODDS_BITS, class_log_odds, losses, probabilities
from ppdt_party.figures.shared_tally import SharedTally
from ppdt_party.mpc.points.functions import PointFunctions
from ppdt_party.mpc.points.histograms import Histograms
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import clipped, rounded_off
from ppdt_party.mpc.sharing.selection import keep_numbers, tournament
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import fixed

_NUMBERS_AT_ONCE = 1 << 16
_POINT_BITS = 8  # of a step, for its point function. No tally has fewer steps than that.
_COPIES_AT_ONCE = 1 << 21
_LEAVES_AT_ONCE = 1 << 20
_LEAF_BYTES = 24


def tally_shared_rows(
    engine: Engine,
    link: LinkFunction,
    scores: Shares,
    is_class: XorShares,
    rounds: int,
    in_fold: XorShares | None = None,
) -> list[SharedTally]:
    """`scores` is (tallies, scores, rows), for the last so many of `rounds_shown`.

    `is_class` is (classes + 1, rows), where the last is for a class that training did not see. A
    row that has none of them is not counted. In a validation, `in_fold` is (folds, rows).

    1. The [scores] give each row's [predicted] class, and its [log odds] for each class.
    2. Those give its [loss] and its [step]. For the last tally, its [band] and [squared] error.
    3. Point functions at [predicted] and at [step] add up the rows of each [class]. In a
       validation every row goes into each fold's steps, as zeros unless it is [in_fold].
    """
    tallies, blocks = tally_in_blocks(link, scores, is_class, rounds, in_fold)
    for add_block in blocks:
        add_block(engine)
    return tallies


def tally_in_blocks(
    link: LinkFunction, scores: Shares, is_class: XorShares, rounds: int, in_fold: XorShares | None
) -> tuple[list[SharedTally], list[Callable[[Engine], None]]]:
    """Empty tallies, and for each block of rows the work that adds it to them.

    The blocks may be added in any order, or at once on different engines.
    """
    classes = len(is_class) - 1
    blank = new_tallies(classes, rounds)[-len(scores) :]
    tallies = [SharedTally.like(each) for each in blank if isinstance(each, Tally)]
    if in_fold is not None:
        for tally in tallies:
            tally.folds = [tally.steps.copy() for _ in in_fold]
    size = max(1, _NUMBERS_AT_ONCE // (scores.shape[1] * (len(scores) + len(BOUNDS) // 4)))

    def add(block: slice, engine: Engine) -> None:
        by_score = Shares.stack(list(scores[..., block]), axis=1) << FRACTION_BITS - UNIT_BITS
        folds = None if in_fold is None else in_fold[:, block]
        _add(engine, tallies, link, by_score, is_class[:, block], folds)

    firsts = range(0, scores.shape[2], size)
    return tallies, [partial(add, slice(first, first + size)) for first in firsts]


def _add(
    engine: Engine,
    tallies: Sequence[SharedTally],
    link: LinkFunction,
    scores: Shares,
    is_class: XorShares,
    in_fold: XorShares | None,
) -> None:
    """`scores` is (scores, tallies, rows)."""
    classes, sizes = len(is_class) - 1, tuple(each.steps.shape[2] for each in tallies)
    predicted, steps, loss, squared, bands, ones = _measure(engine, link, scores, is_class, sizes)
    tallies[-1].bands += bands
    tallies[-1].loss[1:] += squared
    confusions = histograms(engine, predicted, [classes] * len(tallies), ones)
    for number, (tally, confusion) in enumerate(zip(tallies, confusions, strict=True)):
        tally.confusion += confusion
        tally.loss[:1] += loss[[number]]
    seen = ones[:-1].sum(axis=0)
    for place, scored in enumerate(scored_classes(classes)):
        vectors = Shares.stack([seen, ones[scored]])
        if in_fold is not None:
            vectors = keep_numbers(engine, in_fold, *vectors).reshape(-1, len(seen))
        for tally, own, size in zip(tallies, steps[place], sizes, strict=True):
            sums = by_step(engine, own, size, vectors).reshape(2, -1, size)
            for fold, total in enumerate(tally.folds or [tally.steps]):
                total[:, place] += sums[:, fold]


def by_step(engine: Engine, steps: XorShares, size: int, vectors: Shares) -> Shares:
    """(vectors, size): the sums of (vectors, rows) values, by each row's step.

    A point function over all the steps would be slow to make, and more vectors cost little. So it
    takes only a step's low bits, and the high bits choose which copy of the vectors has the value.
    """
    low = 1 << _POINT_BITS
    sums = Shares.zeros(size // low * len(vectors), low)
    rows = max(1, _COPIES_AT_ONCE // len(sums))
    for block in (slice(first, first + rows) for first in range(0, len(steps), rows)):
        copies = _copies(engine, steps[block] >> _POINT_BITS, size // low, vectors[:, block])
        sums += histograms(engine, steps[None, block] & low - 1, [low], copies)[0]
    by_copy = sums.reshape(-1, len(vectors), low)
    return Shares.concatenate(list(by_copy), axis=1)


@computation
def _copies(engine: Engine, chosen: XorShares, count: int, vectors: Shares) -> Shares:
    """`count` copies of the vectors, one after another. A row is 0 in all but its `chosen` one."""
    for place in range(count.bit_length() - 1):
        moved = keep_numbers(engine, (chosen >> place & 1).astype(np.uint8), *vectors)
        vectors = Shares.concatenate([vectors - moved, moved])
    return vectors


@computation
def _measure(
    engine: Engine, link: LinkFunction, scores: Shares, is_class: XorShares, sizes: tuple[int, ...]
) -> tuple[XorShares, XorShares, Shares, Shares, Shares, Shares]:
    """Each row's [predicted] and [steps]; the summed [loss], [squared] and [bands]; [ones]."""
    ones = engine.as_numbers(is_class)
    is_seen = is_class[:-1].group_xors(np.array([len(is_class) - 1]))
    log_odds = of_every_class = class_log_odds(engine, link, scores)
    if link is LinkFunction.LOGISTIC:
        scores = of_every_class = Shares.concatenate([-log_odds, log_odds])
    is_own = is_class[:-1, None].broadcast_to(of_every_class.shape)
    own = keep_numbers(engine, is_own, of_every_class)[0].sum(axis=0)
    (loss,) = keep_numbers(engine, is_seen.broadcast_to(own.shape), losses(engine, own))
    whole = log_odds[:, -1]
    (chances,) = keep_numbers(
        engine, is_seen.broadcast_to(whole.shape), probabilities(engine, whole)
    )
    squares = sums_of_squares(engine, chances)
    errors = squared_errors(OnShares(engine), chances, squares, len(is_class) - 1)
    squared = keep_numbers(engine, is_class[:-1], errors).reshape(1, -1).sum(axis=1)
    bands = _bands(engine, whole, chances, ones)
    steps = nearest_steps(engine, log_odds, sizes)
    return predicted_classes(engine, scores), steps, loss.sum(axis=1), squared, bands, ones


def sums_of_squares(engine: Engine, scores: Shares) -> Shares:
    """Of each row's probabilities, which are along the first axis."""
    squares = engine.multiply_narrow(scores, FRACTION_BITS + 1, scores)
    return rounded_off(engine, squares.sum(axis=0), FRACTION_BITS)


def predicted_classes(engine: Engine, scores: Shares, tolerance: int = 0) -> XorShares:
    """The class with the highest score. A tie, to within the tolerance, goes to the first."""
    positions = np.arange(len(scores), dtype=np.uint16).reshape(-1, *[1] * len(scores.shape[1:]))
    margin = engine.constant(tolerance)
    _, winners = tournament(
        engine,
        scores[None],
        engine.constant_xor(positions).broadcast_to(scores.shape)[None],
        [len(scores)],
        lambda later, earlier: engine.is_negative(earlier[0] + margin - later[0], LOG_ODDS_BITS),
    )
    return winners[0, 0]


def nearest_steps(engine: Engine, log_odds: Shares, sizes: tuple[int, ...]) -> XorShares:
    """The nearest step. As in `Tally.add_part`, a row that is halfway takes the even one."""
    bits, finest = FRACTION_BITS + SPAN_BITS, max(sizes).bit_length() - 1

    def step_below(positions: Shares) -> XorShares:
        steps = engine.bits_of(positions, bits - finest, finest)
        coarser = [steps[:, k] >> finest + 1 - size.bit_length() for k, size in enumerate(sizes)]
        return XorShares.stack(coarser, axis=1)

    positions = log_odds + engine.constant(1 << bits - 1)
    is_odd = (step_below(positions) & 1).astype(np.uint8)
    positions += engine.as_numbers(is_odd)
    positions += engine.constant([[(1 << bits - 1) // size - 1] for size in sizes])
    ends = engine.constant([0]), engine.constant([(1 << bits) - 1])
    return step_below(clipped(engine, positions, *ends, LOG_ODDS_BITS))


def _bands(engine: Engine, log_odds: Shares, scores: Shares, ones: Shares) -> Shares:
    """`Tally.bands`, as the differences between the sums from each bound up."""
    seen = ones[:-1].sum(axis=0).broadcast_to(scores.shape)
    parts = Shares.stack([seen, ones[list(scored_classes(len(ones) - 1))], scores])
    inner = np.array(BOUNDS[1:])[:, None, None]
    bounds = engine.constant(fixed(np.log(inner / (1 - inner)), FRACTION_BITS))
    reaches = engine.negated(engine.is_negative(log_odds[None] - bounds, LOG_ODDS_BITS))
    above = keep_numbers(engine, reaches, *parts).sum(axis=3)
    sums = Shares.concatenate([parts.sum(axis=2)[:, None], above], axis=1)
    sums[:, :-1] -= above
    return Shares.stack([each.transpose() for each in sums])


def histograms(
    engine: Engine, points: XorShares, sizes: Sequence[int], vectors: Shares
) -> list[Shares]:
    """For each of (columns, rows) `points`, the (vectors, its size) sums of the vectors."""
    sums, size = Shares.zeros(len(vectors), sum(sizes)), max(1, _LEAVES_AT_ONCE // sum(sizes))
    for block in (slice(first, first + size) for first in range(0, points.shape[1], size)):
        functions = PointFunctions(engine, points[:, block], sizes, _LEAF_BYTES * _LEAVES_AT_ONCE)
        sums += Histograms(engine, functions).of(vectors[:, block])
    return [each.transpose() for each in sums.transpose().split(sizes)]
