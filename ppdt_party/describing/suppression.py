"""Which counts and figures of a description are suppressed. It is all decided on shares.

A column's rows fall into *slots*: missing, rare categories, and each named category or, in a
numeric column, known. A *margin* divides the rows into groups: all together, by class or by site.
A slot in a group is a *cell*. A cell is *light* if it has rows but does not keep the floor.

Each margin hides whole slots, across all its groups. So all that sums and differences can give is
the published cells, and each group's *remainder* of hidden rows. In each column it hides:

1. Every slot with a light cell, and every slot that the pooled margin hides.
2. With those, a *cover*: the first slot that keeps the floor in every group. The choice goes by
   position, since choosing by size would put a bound on the light cells.
3. Every slot, if there is no cover or a remainder is too small to leave its parts in doubt. That
   is judged for the miner alone, and again less each party's own rows.

The pooled margin is decided first and alone, and the others never depend on each other. So asking
with and without the sites shows nothing that one table does not.

Every function here opens nothing. Gives: the holders, shares. Learns: nobody anything.
Shared numbers that answer a question are 1 for yes and 0 for no.
"""

from typing import NamedTuple

import numpy as np

from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares

_COUNT_BITS = (4 * MAX_POOLED_ROWS).bit_length()
_TALLY_BITS = 24  # for a sum of answers


class Margin(NamedTuple):
    """The first column has one slot, with all the rows. Every other's first slot is missing."""

    by_owner: Shares  # (slots, groups, owners): the rows in each cell
    terms: Shares  # (2, slots, groups): the sums of their `floor_terms`
    # (2, numeric columns, 3, groups): the same of the rows that have a value, and of those that
    # lack their party's commonest value, and its two commonest.
    bases: Shares


class Verdict(NamedTuple):
    counts: Shares  # (slots, groups): one more than each count, or 0 where it is suppressed
    # (3, numeric columns, groups): whether it has quartiles, has a mean, and has that rounded.
    allowed: Shares


class _Precedent(NamedTuple):
    """What the pooled margin settles for the others."""

    is_hidden: Shares  # of each slot
    is_known_empty: Shares
    is_barred: Shares  # (2, numeric columns): its quartiles, and its mean


def verdicts(
    engine: Engine, margins: list[Margin], sizes: list[list[int]], numeric: list[int], floor: int
) -> list[Verdict]:
    """The pooled margin comes first. `sizes` has the slots of each column of each margin.

    A later margin may lack the last column, unless that is among the `numeric` ones.
    """
    slots = sum(sizes[0])
    precedent = _Precedent(Shares.zeros(slots), Shares.zeros(slots), Shares.zeros(2, len(numeric)))
    found: list[Verdict] = []
    for margin, own in zip(margins, sizes, strict=True):
        hidden, empty = (each[: sum(own)] for each in precedent[:2])
        counts, is_hidden, is_whole, is_empty = _hide(
            engine, margin.by_owner, margin.terms, hidden, empty, tuple(own), floor
        )
        allowed, is_barred = Shares.zeros(3, 0, counts.shape[1]), precedent.is_barred
        if numeric:
            lacks_count = is_hidden[(np.cumsum(own) - own)[numeric]]
            allowed, is_barred = _allow(
                engine, margin.bases, is_barred + is_whole[numeric], lacks_count, floor
            )
        if not found:
            precedent = _Precedent(is_hidden, is_empty, is_barred)
        found.append(Verdict(counts, allowed))
    return found


@computation
def _hide(
    engine: Engine,
    by_owner: Shares,
    terms: Shares,
    was_hidden: Shares,
    was_empty: Shares,
    slots: tuple[int, ...],
    floor: int,
) -> tuple[Shares, Shares, Shares, Shares]:
    """The `Verdict.counts`, the hidden slots, the columns of rule 3, and the slots shown as 0."""
    sizes, one = np.array(slots), engine.constant(1)
    counts = by_owner.sum(axis=2)
    groups = counts.shape[1]
    keeps_floor, is_light = _weigh(engine, terms, floor)

    is_needed, can_cover = _any(
        engine,
        Shares.stack(
            [
                is_light.sum(axis=1) + was_hidden,
                keeps_floor.sum(axis=1) - engine.constant(groups - 1),
            ]
        ),
    )
    needs_cover, has_cover = _any(
        engine, Shares.stack([is_needed.group_sums(sizes), can_cover.group_sums(sizes)])
    )
    before = can_cover.cumsum() - can_cover
    earlier_covers = before - before[np.cumsum(sizes) - sizes].repeat(sizes)
    is_cover = _any(engine, can_cover + needs_cover.repeat(sizes) - one - earlier_covers)
    is_chosen = engine.is_negative(-(is_needed + is_cover), _TALLY_BITS)

    # Each light cell has a row, and the cover has `floor`. With `floor` - 1 more, any one light
    # cell could have any number of rows below the floor.
    chosen = engine.as_numbers(is_chosen)
    least = (chosen.group_sums(sizes) + engine.constant(2 * floor - 2)).reshape(-1, 1, 1)
    is_kept = is_chosen.reshape(-1, 1, 1).broadcast_to(by_owner.shape).copy()
    own_parts = keep_numbers(engine, is_kept, by_owner)[0].group_sums(sizes)
    remainders = own_parts.sum(axis=2)[..., None]
    others = remainders - own_parts
    # A party that has the whole remainder learns nothing of anybody else's rows.
    differences = Shares.concatenate([least - remainders, least - others, one - others], axis=2)
    answers = _any(engine, differences, _COUNT_BITS)
    owners = by_owner.shape[2]
    is_short = answers[..., : 1 + owners].sum(axis=2) - answers[..., 1 + owners :].sum(axis=2)
    fails = _any(engine, is_short.sum(axis=1) + one - has_cover)
    is_whole = _any(engine, fails + needs_cover - one)
    is_whole = _any(engine, is_whole + is_whole[:1])  # Some group's own number of rows is light.

    is_hidden = _any(engine, chosen + is_whole.repeat(sizes) - was_empty * 2)
    is_shown = engine.is_negative(is_hidden - one, _TALLY_BITS)[:, None]
    (shown,) = keep_numbers(engine, is_shown.broadcast_to(counts.shape).copy(), counts + one)
    is_empty = _any(engine, one - (keeps_floor + is_light).sum(axis=1) - is_hidden)
    return shown, is_hidden, is_whole, is_empty


@computation
def _allow(
    engine: Engine, bases: Shares, objections: Shares, lacks_count: Shares, floor: int
) -> tuple[Shares, Shares]:
    """The `Verdict.allowed`, and whether each column's quartiles and mean are barred.

    A mean and a standard deviation count the rows of up to three values. So they are about the rows
    beyond the commonest ones too, which must keep the floor if there are any. One light group bars
    the whole margin, since its sums would follow from the other groups'.
    """
    keeps_floor, is_light = _weigh(engine, bases, floor)
    light = is_light.sum(axis=2)
    is_barred = _any(engine, objections + Shares.stack([light[:, 0], light.sum(axis=1)]))
    has = keeps_floor[None, :, 0] - is_barred[..., None]
    is_rounded = has[1] + lacks_count[:, None] - engine.constant(1)
    return _any(engine, Shares.concatenate([has, is_rounded[None]])), is_barred


def _weigh(engine: Engine, terms: Shares, floor: int) -> tuple[Shares, Shares]:
    """Whether each group of rows keeps the floor, and whether it is light."""
    keeps_floor = engine.as_numbers(floor_bits(engine, terms, floor)[0])
    return keeps_floor, _any(engine, terms[0], _COUNT_BITS) - keeps_floor


def _any(engine: Engine, amounts: Shares, bits: int = _TALLY_BITS) -> Shares:
    """Whether each amount is above zero."""
    return engine.as_numbers(engine.is_negative(-amounts, bits))
