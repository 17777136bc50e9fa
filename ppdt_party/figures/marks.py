"""Tallying groups of rows, where all the rows of a group have the same probabilities.

The probabilities give a group its `Marks`.

Gives: the holders, shares. Learns: nobody anything.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.metrics.scale import BOUNDS, FRACTION_BITS
from ppdt_core.metrics.tally import Marks, marks_of, squared_errors
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.links import scored_classes
from ppdt_party.figures.calculator import OnShares
from ppdt_party.figures.held_rows import (
    by_step,
    histograms,
    nearest_steps,
    predicted_classes,
    sums_of_squares,
)
from ppdt_party.figures.log_odds import LOGARITHM_BITS, PROBABILITY_BITS, logarithms
from ppdt_party.figures.shared_tally import SharedTally
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import rounded_off
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import fixed, words

_NUMBERS_AT_ONCE = 1 << 14  # groups times classes
# A probability such as 1/5 is exactly on a band's bound, and rounding must not take it below.
_BELOW_BOUND = 2.0**-25


class SharedMarks(NamedTuple):
    """The arrays of `Marks`. Each has the groups along its second axis."""

    predicted: XorShares
    steps: XorShares
    bands: XorShares
    scores: Shares
    losses: Shares

    def of_groups(self, block: slice) -> "SharedMarks":
        labels = (each[:, block] for each in (self.predicted, self.steps, self.bands))
        return SharedMarks._make([*labels, self.scores[:, block], self.losses[:, block]])


def share_marks(
    engine: Engine, giver: str, probabilities: NDArray[np.float64], tally: SharedTally
) -> SharedMarks:
    """Every owner calls this, with (groups, classes) probabilities. Only the `giver`'s are read.

    Gives: `giver`, the marks, which it works out in the clear.
    """
    own = marks_of(probabilities, tally.steps.shape[2])
    if engine.link.me != giver:
        own = Marks._make(map(np.zeros_like, own))
    labels = (
        engine.share_labels(giver, each.size, each.astype(np.uint16).ravel()).reshape(*each.shape)
        for each in (own.predicted[None], own.steps, own.bands)
    )
    numbers = (engine.pool(words(each), [giver]) for each in (own.scores, own.losses))
    return SharedMarks._make([*labels, *numbers])


def add_groups(
    engine: Engine, tally: SharedTally, marks: SharedMarks, counts: Shares, count_bits: int
) -> None:
    """As `Tally.add_part`, for (classes + 1, groups) `counts` whose sums are below 2**`count_bits`.

    1. Each class's [count] times its [losses] adds up to the log loss and the squared error.
    2. Point functions at [predicted], at [step] and at [band] add up the [counts].
    """
    classes = len(counts) - 1
    for block in _blocks(*counts.shape):
        own, by_class = marks.of_groups(block), counts[:, block]
        seen = by_class[:-1].sum(axis=0)
        factors = Shares.concatenate(
            [by_class[:-1], by_class[:-1], seen.broadcast_to(own.scores.shape)]
        )
        products = engine.multiply_narrow(
            factors, count_bits, Shares.concatenate([own.losses, own.scores])
        )
        tally.loss += products[: 2 * classes].reshape(2, -1).sum(axis=1)
        tally.confusion += histograms(engine, own.predicted, [classes], by_class)[0]
        for place, scored in enumerate(scored_classes(classes)):
            parts = Shares.stack([seen, by_class[scored], products[2 * classes + place]])
            steps = by_step(engine, own.steps[place], tally.steps.shape[2], parts[:2])
            tally.steps[:, place] += steps
            tally.bands[:, place] += histograms(engine, own.bands[[place]], [len(BOUNDS)], parts)[0]


def add_single_rows(
    engine: Engine, tally: SharedTally, probabilities: Shares, is_class: Shares
) -> None:
    """For rows whose (scored classes, rows) probabilities nobody knows. Each is its own group."""
    for block in _blocks(*is_class.shape):
        marks = _marks_of(engine, probabilities[:, block], len(is_class) - 1, tally.steps.shape[2])
        add_groups(engine, tally, marks, is_class[:, block], 1)


def _blocks(classes: int, groups: int) -> list[slice]:
    size = max(1, _NUMBERS_AT_ONCE // classes)
    return [slice(first, first + size) for first in range(0, groups, size)]


@computation
def _marks_of(engine: Engine, probabilities: Shares, classes: int, steps: int) -> SharedMarks:
    """As `marks_of`, from the probabilities of the `scored_classes`, with PROBABILITY_BITS."""
    rest = engine.constant(1 << PROBABILITY_BITS) - probabilities
    logs, logs_of_rest = logarithms(engine, Shares.stack([probabilities, rest]))
    of_every_class, losses = probabilities, -logs
    if classes == 2:
        of_every_class = Shares.concatenate([rest, probabilities])
        losses = -Shares.concatenate([logs_of_rest, logs])
    losses, log_odds = rounded_off(
        engine, Shares.concatenate([losses, logs - logs_of_rest]), LOGARITHM_BITS - FRACTION_BITS
    ).split([classes, len(logs)])
    scores = rounded_off(engine, probabilities, PROBABILITY_BITS - FRACTION_BITS)
    errors = squared_errors(OnShares(engine), scores, sums_of_squares(engine, scores), classes)
    return SharedMarks(
        predicted_classes(engine, of_every_class, round(EPSILON * 2**PROBABILITY_BITS))[None],
        nearest_steps(engine, log_odds[:, None], (steps,))[:, 0],
        _bands(engine, probabilities),
        scores,
        Shares.concatenate([losses, errors]),
    )


def _bands(engine: Engine, probabilities: Shares) -> XorShares:
    """Each bound that a probability [reaches] changes its band's number to the next."""
    bounds = fixed(np.array(BOUNDS[1:]) - _BELOW_BOUND, PROBABILITY_BITS)[:, None, None]
    excess = probabilities[None] - engine.constant(bounds)
    reaches = engine.negated(engine.is_negative(excess, PROBABILITY_BITS + 1))
    numbers = np.arange(len(BOUNDS), dtype=np.uint16)[:, None, None]
    return reaches.choose(numbers[1:] ^ numbers[:-1]).group_xors(np.array([len(bounds)]))[0]
