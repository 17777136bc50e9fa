"""A table in memory, as a reader returns it."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

MISSING = -1


class Kind(StrEnum):
    NOMINAL = "nominal"
    NUMERIC = "numeric"


@dataclass(frozen=True, eq=False)
class NominalColumn:
    name: str
    values: tuple[str, ...]  # those that occur, in code point order
    codes: NDArray[np.int32]  # (rows,) positions in `values`, or MISSING


@dataclass(frozen=True, eq=False)
class NumericColumn:
    name: str
    numbers: NDArray[np.float64]  # (rows,) finite and never -0.0, or NaN for missing


Column = NominalColumn | NumericColumn


@dataclass(frozen=True, eq=False)
class Table:
    """A column without a known value or a stated type is nominal, with no values."""

    rows: int
    features: tuple[Column, ...]  # in file order
    label: NominalColumn | None
    ids: tuple[NominalColumn, ...] = ()  # the columns that identify a row; never features


def column_key(name: str) -> str:
    """What two headers must share to be the same column."""
    return name.strip().casefold()
