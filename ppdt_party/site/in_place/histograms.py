"""Sums by each column's bins, for many columns in one pass over the table."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.schema import NominalFeature, bin_numbers
from ppdt_core.tables.table import NumericColumn
from ppdt_party.site.in_place.database import COLUMNS_A_QUERY
from ppdt_party.site.in_place.sql import bin_of, choice
from ppdt_party.site.in_place.view import View


class Lines(NamedTuple):
    """Some of one column's sums. Several lines may be of the same bin and cell."""

    column: int
    bins: NDArray[np.integer]  # a missing value is in the bin after the last
    cells: NDArray[np.intp]
    sums: NDArray[Any]  # (sums, lines)


def sums_by_bin(
    view: View,
    rows_with: Callable[[range], str],
    cell: str,
    sums: Sequence[str],
    dtype: type[np.int64 | np.float64],
) -> Iterator[Lines]:
    """`rows_with` gives a relation that has those features, and all that `cell` and `sums` use.

    A row whose `cell` is NULL is left out.
    """
    for first in range(0, len(view.features), COLUMNS_A_QUERY):
        columns = range(first, min(first + COLUMNS_A_QUERY, len(view.features)))
        for batch in view.db.batches(_query(view, columns, rows_with(columns), cell, sums)):
            places = np.array([line[:3] for line in batch], np.float64)
            found = np.array([line[3:] for line in batch], dtype)
            for n in columns:
                is_own = places[:, 0] == n
                _, keys, cells = places[is_own].T
                yield Lines(n, _bins(view, n, keys), cells.astype(np.intp), found[is_own].T)


def _query(view: View, columns: range, rows: str, cell: str, sums: Sequence[str]) -> str:
    keys = [f"k{n}" for n in columns]
    # A key is never NULL, so the one that is not tells which column a line is of.
    missing = view.db.sql("CAST('Infinity' AS DOUBLE)")
    return view.db.sql(
        "SELECT _column, COALESCE(_keys), cell, _sums "
        "FROM (SELECT *, _cell AS cell, _keyed FROM _rows) AS t "
        "WHERE cell IS NOT NULL GROUP BY GROUPING SETS (_sets)",
        column=f"CASE {' '.join(f'WHEN k{n} IS NOT NULL THEN {n}' for n in columns)} END",
        keys=", ".join(keys),
        sums=", ".join(sums),
        cell=cell,
        keyed=", ".join(f"COALESCE({_key(view, n)}, {missing}) AS k{n}" for n in columns),
        rows=rows,
        sets=", ".join(f"(cell, {key})" for key in keys),
    )


def _is_binned_there(view: View, n: int) -> bool:
    """Grouping by a few numbers is quicker than finding each row's bin."""
    feature, column = view.features[n], view.columns[n]
    few = column.is_listed and len(column.meanings) <= 4 * feature.bins
    return not (isinstance(feature, NominalFeature) or n in view.as_bins or few)


def _key(view: View, n: int) -> str:
    feature = view.features[n]
    if isinstance(feature, NominalFeature) or not _is_binned_there(view, n):
        return f"x{n}"
    return choice(f"x{n} IS NOT NULL", bin_of(f"x{n}", feature.edges.tolist()))


def _bins(view: View, n: int, keys: NDArray[np.float64]) -> NDArray[np.integer]:
    feature = view.features[n]
    if isinstance(feature, NominalFeature) or n in view.as_bins or _is_binned_there(view, n):
        return np.minimum(keys, feature.bins).astype(np.intp)
    return bin_numbers(NumericColumn("", np.where(np.isinf(keys), np.nan, keys)), feature)
