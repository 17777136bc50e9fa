"""Tenths of the held-out rows by score, which keep the floor beside all else that is opened.

A *cut* stands for all the rows below some score. Its fields are their number, their members and the
sum of their scores. Each bound of a band is a cut, and so is the confusion matrix of two classes.
Anyone can subtract two opened cuts, so the rows between any two must be none, or keep the floor.

With more classes, one class's cut can also be subtracted from another's, and no class's steps show
which rows lie between the two. Under a floor, their deciles therefore end only where bands do.
"""

from typing import NamedTuple

import numpy as np

from ppdt_core.metrics.calculator import (
    COUNT_BITS,
    Calculator,
    N,
    bracket,
    chosen,
    exp,
    is_negative,
    signed_words,
    sums_below,
)
from ppdt_core.metrics.quality import Decile
from ppdt_core.metrics.scale import FRACTION_BITS, MIDDLE_BAND, SPAN_BITS
from ppdt_core.metrics.separation import cell_ends

INNER_CUTS = 9

_BITS = COUNT_BITS + 1


class Least(NamedTuple):
    rows: int  # in a decile
    floor: int


def possible_cuts(calc: Calculator[N], steps: N, bands: N, confusion: N) -> N:
    """(cuts, 3, classes), from a `Tally`: at each cell's end, and then at each bound of a band.

    Of two classes, the last is that of the confusion matrix. A step's rows count with the score of
    its middle.
    """
    count = steps.shape[2]
    log_odds = (np.arange(count) / count - 0.5) * 2**SPAN_BITS
    scores = signed_words(np.rint(2**FRACTION_BITS / (1 + exp(-log_odds))))
    by_step = calc.stack([part.transpose() for part in (steps[0], steps[1], steps[0] * scores)], 1)
    by_band = calc.stack([bands[field].transpose() for field in range(3)], axis=1)
    bounds = sums_below(calc, by_band, np.arange(len(by_band) + 1))
    cuts = [sums_below(calc, by_step, cell_ends(count)), bounds]
    if confusion.shape[1] == 2:
        # A score of exactly a half is in the band above, but predicts the first class.
        rows, middle = confusion[:2, :1].sum(axis=0), bounds[MIDDLE_BAND]
        halves = (rows - middle[0]) * (1 << FRACTION_BITS - 1)
        cuts.append(calc.stack([rows, confusion[1, :1], middle[2] + halves])[None])
    return calc.concatenate(cuts)


def decile_cuts(calc: Calculator[N], cuts: N, merged: N, least: Least, by_party: N | None) -> N:
    """(3, classes, INNER_CUTS): the cuts between the deciles, ascending, and then zeros.

    `merged` is `Tally.merged_bands`. On horizontal data, `by_party` is (cuts, parties, classes):
    the first field of each party's own `possible_cuts`.

    1. Each cut starts at the end of the cell that has its quantile, so equal scores stay together.
    2. If it is only a few rows from an opened cut, it moves onto that one, and shows nothing new.
    3. It is dropped unless it leaves enough rows above it, and since the last cut that was kept.
    """
    if least.floor > 1 and merged.shape[1] > 1:
        by_band = calc.stack([merged[field].transpose() for field in range(3)], axis=1)
        bounds = sums_below(calc, by_band, np.arange(len(by_band) + 1))
        found = _at_quantiles(calc, bounds, 1)
        return _with_enough_rows(calc, found, bounds[-1, 0], least._replace(floor=1))
    cuts = calc.concatenate([cuts, cuts[:, :1] if by_party is None else by_party], axis=1)
    cells = len(cell_ends(1))
    found = _at_quantiles(calc, cuts[:cells], 32)
    if least.floor > 1:
        repeated = np.zeros(INNER_CUTS, np.intp)  # Only one class is scored.
        opened, band_rows = cuts[cells:][..., repeated], merged[0].transpose()[:, repeated]
        found = _clear_of(calc, found[..., 0], opened, band_rows, least.floor)[..., None]
    return _with_enough_rows(calc, found, cuts[cells - 1, 0], least)


def _at_quantiles(calc: Calculator[N], cuts: N, block: int) -> N:
    """(fields, INNER_CUTS, classes): of ascending cuts, the first that is above each quantile."""
    classes = cuts.shape[2]
    # The searches are for every class's first cut, then for every class's second, and so on.
    repeated = np.tile(np.arange(classes), INNER_CUTS)
    rows, tenths = cuts[-1, 0], np.arange(1, INNER_CUTS + 1).repeat(classes)
    target = (rows[repeated] - calc.constant(1)) * signed_words(tenths) + calc.constant(1)
    table = calc.concatenate([cuts[:, :1] * 10, cuts], axis=1)[..., repeated]
    found = bracket(calc, table, target, COUNT_BITS + 4, block)[1]
    return found[1:].reshape(-1, INNER_CUTS, classes)


def read_deciles(cuts: list[list[int]], whole: list[int]) -> tuple[Decile, ...]:
    """Highest first, from one class's cuts and from the same three sums over all its rows."""
    used = [[0, 0, 0], *(each for each in cuts if each[0]), whole]
    return tuple(
        Decile(rows=rows, members=members, predicted=scores / 2**FRACTION_BITS / rows)
        for rows, members, scores in np.diff(used, axis=0)[::-1].tolist()
        if rows
    )


def _clear_of(calc: Calculator[N], found: N, opened: N, band_rows: N, floor: int) -> N:
    """Each cut as it is, or else the first opened cut that it is too near."""
    one = calc.constant(1)
    apart = calc.stack([found[None, field] - opened[:, field] for field in range(3, len(found))])
    by_party = (apart[party] for party in range(len(apart)))
    between = apart - calc.kept(apart.sum(axis=0), _BITS, *by_party) * 2
    # A bound is opened unless the band below was merged away. The ends and the matrix always are.
    always = calc.constant(np.ones((len(opened) - len(band_rows), band_rows.shape[1])))
    is_opened = calc.concatenate([always[:1], is_negative(calc, -band_rows[:-1], _BITS), always])
    is_near = is_negative(calc, one * 2 - _faults(calc, between, floor) - is_opened, 3)
    return chosen(calc, calc.concatenate([opened, found[None]]), calc.running(is_near) - one, 6)


def _faults(calc: Calculator[N], by_party: N, floor: int) -> N:
    """2 for a group that has rows and fails `keeps_floor`, and otherwise less.

    One fault is that some party has only a few of its rows, and the other that it is not spread.
    """
    one, short = calc.constant(1), by_party - calc.constant(floor)
    tests = calc.stack([short, by_party - one])
    below = calc.kept(tests, _BITS, one, tests).sum(axis=2)
    parties_with_few = below[0, 0] - below[0, 1]
    not_spread = below[1, 0] + calc.constant(floor * (len(by_party) - 2))
    return is_negative(calc, calc.stack([-parties_with_few, not_spread]), _BITS + 1).sum(axis=0)


def _with_enough_rows(calc: Calculator[N], found: N, rows: N, least: Least) -> N:
    """Of (fields, cuts, classes). Those that are kept move to the front, to hide which were not."""
    one = calc.constant(1)
    # (fields, earlier cut, later cut, classes). The first of the earlier cuts is below all rows.
    earlier = calc.concatenate([found[:, :1] * 0, found[:, :-1]], axis=1)
    between = found[:, None] - earlier[:, :, None]
    sizes = calc.concatenate([between[0], (rows[None] - found[0])[None]])
    is_short = is_negative(calc, sizes - calc.constant(least.rows), _BITS)
    faults = (is_short[:-1] + is_short[-1:]) * 2
    if least.floor > 1:
        faults += _faults(calc, between[3:], least.floor)
    may_follow = is_negative(calc, faults - one * 2, 4)

    is_last, is_kept = calc.constant(np.ones((1, len(rows)))), []
    for cut in range(INNER_CUTS):
        followed = calc.multiply(is_last, 1, may_follow[: cut + 1, cut])
        is_kept.append(followed.sum(axis=0))
        is_last = calc.concatenate([is_last - followed, is_kept[-1][None]])
    kept = calc.multiply(calc.stack(is_kept)[None], 1, found[:3])
    ranks = calc.running(calc.stack(is_kept))
    beyond = ranks[None] - calc.constant(np.arange(1, INNER_CUTS + 2)[:, None, None])
    up_to = calc.kept(beyond, 5, kept[0], kept[1], kept[2]).sum(axis=2)
    in_order = up_to[:, 1:] - up_to[:, :-1]
    return calc.stack([in_order[field].transpose() for field in range(3)])
