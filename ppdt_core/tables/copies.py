"""Tells copied rows, as oversampling makes them, from rows that are alike by chance.

A model that is tested on a copy of a training row is flattered. But in a table of a few coarse
columns, different people have the same cells, and so will those whom the model is used on. To keep
such rows together would test it only on combinations that it has never seen.

Rows are *alike* if all their features are equal. The label plays no part in that: if it did, a
held-out row would find only rows of another class among those that are like it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table

_MOST_BY_CHANCE = 4  # the other rows that are like a row, on average
_TIMES_CHANCE = 2
_MOST_MIXED = 1 / 3  # of the sets of several rows
_NEARLY_ALL = 0.9  # of the sets
_ROWS_OF_A_CATEGORY = 10  # on average. Nobody copies a whole table so often.
# The shares of the rows that are like no other.
_SOME_ALONE, _MOST_ALONE = 1 / 4, 3 / 4


class Alike(Enum):
    """What a table's alike rows are."""

    BY_CHANCE = auto()
    COPIES = auto()
    UNCLEAR = auto()


class AlikeSets(NamedTuple):
    """The sets of alike rows that have one size."""

    size: int
    is_mixed: bool  # whether the labels within each of these sets differ
    sets: int


def is_crowd(size: int, rows: int) -> bool:
    """Whether so many rows would swamp any fold that held them all."""
    return size > max(rows / 4, 2)


def judge(
    found: Sequence[AlikeSets],
    features: Sequence[Column],
    coincidence: Callable[[int], float],
    combinations: Callable[[tuple[int, ...]], int],
) -> Alike:
    """What a table's alike rows are. A crowd, such as the rows of all zeros, is never copies.

    Both functions take places among the `features`. `coincidence` gives the chance that two rows
    have the same cell in a column, when alike rows count as one. `combinations` gives how many
    different rows some columns have. They are called only as far as is needed.
    """
    rows, sets = sum(each.size * each.sets for each in found), sum(each.sets for each in found)
    repeated = [each for each in found if each.size > 1 and not is_crowd(each.size, rows)]
    # A copy has the label of its original.
    mixed = sum(each.sets for each in repeated if each.is_mixed)
    if not repeated or mixed > _MOST_MIXED * sum(each.sets for each in repeated):
        return Alike.BY_CHANCE
    alike = sum(each.sets * each.size * (each.size - 1) for each in repeated) / rows
    coincidence, combinations = cache(coincidence), cache(combinations)

    def exceeds_chance(columns: Iterable[int]) -> bool:
        by_chance = float(rows)
        for column in columns:
            by_chance *= coincidence(column)
            if by_chance < min(_MOST_BY_CHANCE, alike / _TIMES_CHANCE):
                return True
        return False

    if not exceeds_chance(range(len(features))):
        return Alike.BY_CHANCE
    alone = sum(each.sets for each in found if each.size == 1)
    spread = alone + sum(each.size * each.sets for each in repeated)  # the rows outside crowds
    finest_first = sorted(range(len(features)), key=lambda column: -combinations((column,)))
    # A column that has a value for nearly every set decides all the others, whether it is a city
    # or a measurement, so the columns cannot show what is chance.
    deciding = [features[n] for n in finest_first if combinations((n,)) > _NEARLY_ALL * sets]
    if not deciding and not exceeds_chance(_without_dependents(finest_first, combinations, sets)):
        return Alike.BY_CHANCE
    numeric = sum(isinstance(each, NumericColumn) for each in features)
    if numeric <= 1 and any(isinstance(each, NominalColumn) for each in deciding):
        # It is one category with its other names, of which one may be a code.
        if rows >= _ROWS_OF_A_CATEGORY * sets:
            return Alike.BY_CHANCE
        return Alike.COPIES if alone >= _MOST_ALONE * spread else Alike.UNCLEAR
    # Copying leaves some rows alone, or repeats all equally often. Where nearly every row recurs,
    # and unevenly, a few people with many rows look just like a few places with many people.
    sizes = {each.size for each in repeated}
    is_even = len(sizes) == 1 and max(sizes) < _ROWS_OF_A_CATEGORY
    return Alike.COPIES if is_even or alone >= _SOME_ALONE * spread else Alike.UNCLEAR


def _without_dependents(
    columns: Iterable[int], combinations: Callable[[tuple[int, ...]], int], sets: int
) -> Iterable[int]:
    """Leaves out a column that follows from earlier ones, as a region does from its city."""
    kept: tuple[int, ...] = ()
    for column in columns:
        if kept and combinations(kept) == sets:
            return
        if not kept or combinations((*kept, column)) > combinations(kept):
            kept = (*kept, column)
            yield column


def first_copies(table: Table) -> NDArray[np.intp] | None:
    """For each row, the first row that it is a copy of, or else itself. None if it is unclear."""
    own = np.arange(table.rows)
    kinds = _kinds(map(_codes, table.features), table.rows)
    _, firsts, sizes = np.unique(kinds, return_index=True, return_counts=True)
    if len(firsts) == table.rows:
        return own
    counted = Counter(zip(sizes.tolist(), _are_mixed(table, kinds).tolist(), strict=True))
    found = [AlikeSets(size, is_mixed, sets) for (size, is_mixed), sets in counted.items()]

    @cache
    def cells(column: int) -> NDArray[np.intp]:
        return _codes(table.features[column], firsts)

    def coincidence(column: int) -> float:
        shares = np.bincount(cells(column)) / len(firsts)
        return float(shares @ shares)

    def combinations(columns: tuple[int, ...]) -> int:
        return int(_kinds(map(cells, columns), len(firsts)).max()) + 1

    verdict = judge(found, table.features, coincidence, combinations)
    if verdict is not Alike.COPIES:
        return own if verdict is Alike.BY_CHANCE else None
    crowds = [each.size for each in found if is_crowd(each.size, table.rows)]
    return np.where(np.isin(sizes, crowds)[kinds], own, firsts[kinds])


def _kinds(columns: Iterable[NDArray[np.intp]], rows: int) -> NDArray[np.intp]:
    """Rows that agree in all these columns get one number, from 0."""
    kinds = np.zeros(rows, np.intp)
    for codes in columns:
        kinds = np.unique(kinds * (codes.max() + 1) + codes, return_inverse=True)[1]
        if kinds.max() + 1 == rows:
            break
    return kinds


def _are_mixed(table: Table, kinds: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether each set of alike rows has more than one known label."""
    least, greatest = np.full((2, kinds.max() + 1), np.nan)
    if label := table.exact_label:
        if isinstance(label, NominalColumn):
            numbers = np.where(label.codes == MISSING, np.nan, label.codes)
        else:
            numbers = label.numbers
        np.fmin.at(least, kinds, numbers)
        np.fmax.at(greatest, kinds, numbers)
    return np.asarray(least < greatest)


def _codes(column: Column, rows: NDArray[np.intp] | slice = np.s_[:]) -> NDArray[np.intp]:
    """Equal cells get one number, from 0. So do all the missing ones."""
    if isinstance(column, NominalColumn):
        return column.codes[rows].astype(np.intp) - MISSING
    return np.unique(column.numbers[rows], return_inverse=True)[1]
