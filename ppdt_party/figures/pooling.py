"""Horizontal data: each owner tallies its own rows in the clear, and the holders add them up."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import DataError, RefusedError
from ppdt_core.learning.floor import floor_terms
from ppdt_core.limits import MAX_PARTIES, MAX_POOLED_ROWS
from ppdt_core.metrics.tally import AnyTally, ErrorTally, Tally
from ppdt_party.figures.shared_errors import SharedErrors, sums_of_errors
from ppdt_party.figures.shared_tally import SharedSums, SharedTally, sums_of
from ppdt_party.matching.pooled_floor import group_keeps_floor
from ppdt_party.mpc.sharing import wide
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.votes import anyone_objects, sums_are_positive
from ppdt_party.mpc.sharing.words import Words, words

# The limbs on either side of the point. They hold the sum of any outcomes that the readers accept,
# so the owners need not agree on a scale, which would show how large their outcomes are.
_LIMBS = 20
_POINT = _LIMBS * wide.LIMB_BITS


def pooled_sums(
    engine: Engine,
    tallies: Sequence[AnyTally],
    *,
    scores: bool,
    floor: int = 1,
    by_site: bool = False,
) -> SharedSums | None:
    """Every owner calls this, and the holders get the result.

    Without `scores` it leaves out all that comes from the probabilities of classes. `by_site` says
    that each owner's own figures will be shown too.

    Gives: each owner, its tallies. Learns: each owner, whether all together have too many rows, or
    too few for the `floor`.
    """
    whole = tallies[-1]
    if floor > 1:
        # A row whose class the model never saw is in no figure but the confusion matrix.
        scored = whole.rows if isinstance(whole, ErrorTally) else int(whole.confusion[:-1].sum())
        if by_site:
            require_no_small_site(engine, scored, floor)
        _require_floor(engine, scored, floor)
    if isinstance(whole, ErrorTally):
        _require_few_rows(engine, whole.rows)
        errors = _pooled_errors(engine, [each for each in tallies if isinstance(each, ErrorTally)])
        return engine.among_holders(lambda: sums_of_errors(engine, errors))
    _require_few_rows(engine, int(whole.confusion.sum()))
    if not scores:
        confusion = engine.pool(whole.confusion)
        return SharedSums(confusion) if engine.is_holder else None
    pooled = [_pooled_tally(engine, each) for each in tallies if isinstance(each, Tally)]
    floor_sums = engine.pool(words(_band_terms(whole, floor))) if floor > 1 else None
    by_party = _rows_by_party(engine, whole) if floor > 1 else None
    return engine.among_holders(lambda: sums_of(engine, pooled, floor, floor_sums, by_party))


def site_totals(engine: Engine, tally: AnyTally, floor: int) -> Words:
    """Every owner calls this, for the totals of its own that it may give the miner.

    Gives: each owner, whether only a few of its rows have some class.
    Learns: each owner, whether that is so at any.
    """
    if floor == 1 or isinstance(tally, ErrorTally):
        return tally.totals()
    if anyone_objects(engine, tally.has_rare_class(floor)):
        return tally.rough_totals(floor)
    return tally.totals()


def _rows_by_party(engine: Engine, tally: Tally) -> Shares:
    """Each owner's rows below every cut. They stay apart, since no owner knows the deciles."""
    own = tally.cuts()[:, 0]
    shared = [engine.pool(own * (owner == engine.link.me), [owner]) for owner in engine.owners]
    return Shares.stack(shared, axis=1)


def _pooled_tally(engine: Engine, tally: Tally) -> SharedTally:
    """A fold is ranked as one, since all the owners' rows in it were scored by the same model."""
    confusion, loss, bands = map(engine.pool, (tally.confusion, tally.loss, tally.bands))
    steps = Shares.zeros(*tally.steps.shape) if tally.folds else engine.pool(tally.steps)
    return SharedTally(confusion, loss, steps, bands, list(map(engine.pool, tally.folds)))


def _band_terms(tally: Tally, floor: int) -> NDArray[np.int64]:
    """This owner's part of the `floor_sums` of `sums_of`.

    The terms of two bands do not add up to those of both, so it gives them for every run of bands.
    It also gives them for the rows between each bound and the confusion matrix's cut.
    """
    below = np.pad(tally.bands[0].T.astype(np.int64).cumsum(axis=0), ((1, 0), (0, 0)))
    ends = np.insert(below, -1, tally.predicted_first, axis=0)
    return floor_terms(np.abs(below[:, None] - ends), floor)


def require_no_small_site(engine: Engine, own_rows: int, floor: int) -> None:
    """Gives: each owner, whether it has some rows, but too few. Learns: each, whether any has.

    To withhold one site's figures would not do, since the others' leave them over.
    """
    if anyone_objects(engine, 0 < own_rows < floor):
        raise small_site_refusal(floor)


def small_site_refusal(floor: int) -> RefusedError:
    return RefusedError(
        f"Some site has fewer than {floor:,} rows that have a label and some weight, which is "
        "the floor. Its figures would describe those few rows.",
        fix="Leave --by-site out, or validate without that site.",
        shareable=True,
    )


def _require_floor(engine: Engine, own_rows: int, floor: int) -> None:
    if not group_keeps_floor(engine, own_rows, floor):
        raise RefusedError(
            f"The held-out rows that have a label and some weight do not keep the floor of "
            f"{floor:,}. If several parties have some, there must be {2 * floor:,}, of which each "
            f"party counts for at most {floor:,}.",
            fix="Use more records whose outcome is known, above all at a party that has few.",
            shareable=True,
        )


def _pooled_errors(engine: Engine, tallies: Sequence[ErrorTally]) -> SharedErrors:
    """Squares are rounded up and sums towards 0, so that the variance cannot fall below 0."""
    whole = tallies[-1]
    folds = whole.folds or [(whole.rows, whole.outcomes)]
    sums = [*(each.absolute for each in tallies), *(outcomes for _, outcomes in folds)]
    squares = [*(each.squared for each in tallies), whole.squared_outcomes]
    return SharedErrors(
        engine.pool(words([rows for rows, _ in folds])),
        engine.pool(_limbs([math.trunc(each * 2**_POINT) for each in sums], 2 * _LIMBS)),
        engine.pool(_limbs([math.ceil(each * 4**_POINT) for each in squares], 4 * _LIMBS)),
        engine.constant([-_POINT]),
    )


def _limbs(numbers: Sequence[int], count: int) -> Words:
    return np.stack([wide.limbs_of(each, count) for each in numbers], axis=1)


def _require_few_rows(engine: Engine, own: int) -> None:
    """The AUC's pairs grow with the square of the number of rows, and must fit in a word."""
    excess = min(own, MAX_POOLED_ROWS + 1) - (MAX_POOLED_ROWS if engine.is_first else 0)
    bits = (MAX_PARTIES * (MAX_POOLED_ROWS + 1)).bit_length()
    if sums_are_positive(engine, catalogue.general.STATUS, np.array([excess]), bits)[0]:
        raise DataError(
            f"The parties hold out more than {MAX_POOLED_ROWS:,} rows together, the limit.",
            fix="Evaluate on a sample.",
            shareable=True,
        )
