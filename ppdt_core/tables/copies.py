"""Tells copied rows, as oversampling makes them, from rows that are alike by chance.

A model that is tested on a copy of a training row is flattered. But in a table of a few coarse
columns, different people have the same cells, and so will those whom the model is used on. To keep
such rows together would test it only on combinations that it has never seen.

Rows are *alike* if all their features are equal. The label plays no part in that: if it did, a
held-out row would find only rows of another class among those that are like it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.tables.table import MISSING, Column, NominalColumn, Table

_MOST_BY_CHANCE = 4  # the other rows that are like a row, on average
_TIMES_CHANCE = 2
_MOST_MIXED = 1 / 3  # of the sets of several rows


class AlikeSets(NamedTuple):
    """The sets of alike rows that have one size."""

    size: int
    is_mixed: bool  # whether the labels within each of these sets differ
    sets: int


def is_crowd(size: int, rows: int) -> bool:
    """Whether so many rows would swamp any fold that held them all."""
    return size > max(rows / 4, 2)


def are_copies(found: Sequence[AlikeSets], coincidences: Iterable[float]) -> bool:
    """Whether a table's alike rows are copies. A crowd, such as the rows of all zeros, never is.

    `coincidences` has for each column the chance that two rows have the same cell there, when
    alike rows count as one. It is read only as far as is needed.
    """
    rows = sum(each.size * each.sets for each in found)
    repeated = [each for each in found if each.size > 1 and not is_crowd(each.size, rows)]
    # A copy has the label of its original.
    mixed = sum(each.sets for each in repeated if each.is_mixed)
    if not repeated or mixed > _MOST_MIXED * sum(each.sets for each in repeated):
        return False
    alike = sum(each.sets * each.size * (each.size - 1) for each in repeated) / rows
    by_chance = float(rows)
    for chance in coincidences:
        by_chance *= chance
        if by_chance < min(_MOST_BY_CHANCE, alike / _TIMES_CHANCE):
            return True
    return False


def first_copies(table: Table) -> NDArray[np.intp]:
    """For each row, the first row that it is a copy of, or else itself."""
    own = np.arange(table.rows)
    kinds = np.zeros(table.rows, np.intp)
    for column in table.features:
        codes = _codes(column)
        kinds = np.unique(kinds * (codes.max() + 1) + codes, return_inverse=True)[1]
        if kinds.max() + 1 == table.rows:
            return own
    _, firsts, sizes = np.unique(kinds, return_index=True, return_counts=True)
    counted = Counter(zip(sizes.tolist(), _are_mixed(table, kinds).tolist(), strict=True))
    found = [AlikeSets(size, is_mixed, sets) for (size, is_mixed), sets in counted.items()]
    shares = (np.bincount(_codes(column)[firsts]) / len(firsts) for column in table.features)
    if not are_copies(found, (float(each @ each) for each in shares)):
        return own
    crowds = [each.size for each in found if is_crowd(each.size, table.rows)]
    return np.where(np.isin(sizes, crowds)[kinds], own, firsts[kinds])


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


def _codes(column: Column) -> NDArray[np.intp]:
    """Equal cells get one number, from 0. So do all the missing ones."""
    if isinstance(column, NominalColumn):
        return column.codes.astype(np.intp) - MISSING
    return np.unique(column.numbers, return_inverse=True)[1]
