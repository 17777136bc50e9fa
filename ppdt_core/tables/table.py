"""A table in memory, as a reader returns it."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.limits import MAX_NUMBERED_CLASSES
from ppdt_core.tables.column_reading import ColumnReading

MISSING = -1
# The only value of a label whose numbers are too many to be classes. No cell is read as this.
ANY_NUMBER = ""

# Characters without width, and the typeset forms of the apostrophe and the hyphen.
_UNSEEN = re.compile("[\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_TYPESET = str.maketrans("\u2018\u2019\u2010\u2013\u2212", "''---")
# Other zeros stay: 007 and 7, or 250.1 and 250.10, are different codes.
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:\.0+|,00?)?")


class Kind(StrEnum):
    NOMINAL = "nominal"
    NUMERIC = "numeric"
    DATE = "date"


class IdFormat(StrEnum):
    """Which spellings are one ID."""

    EXACT = "exact"
    CASELESS = "caseless"
    NUMBER = "number"
    DIGITS = "digits"
    EMAIL = "email"


class DateSpelling(NamedTuple):
    """How a table wrote the dates of an ID column, before the reader put them in ISO form."""

    date_format: str | None = None
    first_year: int | None = None
    day_first: bool | None = None  # None if its form leaves no doubt


@dataclass(frozen=True, eq=False)
class NominalColumn:
    name: str
    values: tuple[str, ...]  # those that occur, in code point order
    codes: NDArray[np.int32]  # (rows,) positions in `values`, or MISSING
    declared: frozenset[str] = frozenset()  # values that its file lists, each as one of its own
    date_spelling: DateSpelling | None = None  # only of an ID column that holds dates
    has_whole_floats: bool = False  # it is an ID column whose source ends every value with .0

    def as_written(self) -> "NominalColumn":
        """With the .0 that the reader took from whole floats, which changes no value's place."""
        if not self.has_whole_floats:
            return self
        values = tuple(f"{value}.0" for value in self.values)
        return replace(self, values=values, has_whole_floats=False)

    def at(self, rows: NDArray[np.intp]) -> "NominalColumn":
        codes = self.codes[rows]
        occurs = np.zeros(len(self.values) + 1, np.bool_)
        occurs[codes] = True
        renumbered = occurs.cumsum(dtype=np.int32) - np.int32(1)
        renumbered[MISSING] = MISSING
        return replace(self, values=tuple(compress(self.values, occurs)), codes=renumbered[codes])


@dataclass(frozen=True, eq=False)
class NumericColumn:
    name: str
    numbers: NDArray[np.float64]  # (rows,) finite and never -0.0, or NaN for missing
    dates: bool = False  # the numbers are days since 1970-01-01
    binned: bool = False  # each number stands for all those of its bin
    date_forms: tuple[str, ...] = ()  # of the text that the reader met, as in `ColumnReading`

    def at(self, rows: NDArray[np.intp]) -> "NumericColumn":
        return NumericColumn(self.name, self.numbers[rows], self.dates, self.binned)


Column = NominalColumn | NumericColumn


@dataclass(frozen=True, eq=False)
class Table:
    """A column without a known value or a stated type is nominal, with no values."""

    rows: int
    features: tuple[Column, ...]  # in file order
    label: NominalColumn | None
    ids: tuple[NominalColumn, ...] = ()  # the columns that identify a row; never features
    id_format: IdFormat | None = None  # if none is stated, IDs are taken exactly
    # These two are what only the reader could see. `warnings_of` finds the rest.
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # worth knowing, though nothing seems wrong
    # The label as numbers, if all its values are numbers and it is not stated to be nominal.
    outcome: NumericColumn | None = None
    weights: NumericColumn | None = None  # each row's weight, which is known and not negative
    # If the plain trainer has pooled horizontal tables, the number of the party that has each row.
    parties: NDArray[np.uint8] | None = None
    # If it has joined vertical tables, the rows that are in all of them. The others only give bins.
    common_rows: NDArray[np.intp] | None = None
    readings: Mapping[str, ColumnReading] = field(default_factory=dict)  # by the features' names
    # The columns that name a row's person, if `group` states them. They are read as IDs are.
    groups: tuple[NominalColumn, ...] | None = None
    has_row_names: bool = False  # the ID is only the row names that pandas or R added
    # If the plain trainer has pooled tables for folds, the step of their design effect.
    design_step: int | None = None
    # Under a study: the keys of the columns that it names and the source has, in whatever role.
    study_keys: frozenset[str] = frozenset()
    source_rows: NDArray[np.intp] | None = None  # each row's place, if some were left out
    # In a prediction table: the rows that must not be scored, each with where and what its flaw is.
    unreadable: Mapping[int, str] = field(default_factory=dict)

    @property
    def naming(self) -> tuple[NominalColumn, ...]:
        """The columns of the ID, and then the group's others."""
        return tuple({each.name: each for each in (*self.ids, *(self.groups or ()))}.values())

    @property
    def can_have_classes(self) -> bool:
        """False if only `outcome` has the label's values, and `label` only says which are known."""
        return self.label is not None and self.label.values != (ANY_NUMBER,)

    @cached_property
    def label_is_quantity(self) -> bool:
        """Whether its numbers are unlike the codes of classes, such as 0 and 1, or 1 to 7."""
        if self.outcome is None:
            return False
        if not self.can_have_classes:
            return True
        numbers = distinct_numbers(self.outcome)
        has_fractions = bool((numbers % 1).any())
        return len(numbers) > (2 if has_fractions else MAX_NUMBERED_CLASSES)

    @property
    def exact_label(self) -> Column | None:
        """The column that has the label's values."""
        return self.label if self.can_have_classes else self.outcome

    @cached_property
    def digest(self) -> str:
        """Changes with any name or cell. It never leaves the party."""
        digest = hashlib.sha256(json.dumps([len(self.features), len(self.ids)]).encode())
        # Stored approvals and checkpoints have whole floats as they are written. But `digits` took
        # 11.0 for 110, and what was stored of that join must not hold.
        ids = [c if self.id_format is IdFormat.DIGITS else c.as_written() for c in self.ids]
        for column in (*self.features, *ids, *filter(None, [self.exact_label, self.weights])):
            values = column.values if isinstance(column, NominalColumn) else column.dates
            digest.update(json.dumps([column.name, values]).encode())
            cells = column.codes if isinstance(column, NominalColumn) else column.numbers
            digest.update(np.ascontiguousarray(cells).data)
        if self.id_format and self.id_format is not IdFormat.EXACT:
            digest.update(self.id_format.encode())
        if self.groups is not None:
            digest.update(json.dumps([[each.name, each.values] for each in self.groups]).encode())
            digest.update(b"".join(each.codes.tobytes() for each in self.groups))
        return digest.hexdigest()

    def with_features(self, names: Collection[str]) -> "Table":
        """With only those of its features that are named, in any letter case."""
        keys = set(map(column_key, names))
        features = tuple(each for each in self.features if column_key(each.name) in keys)
        readings = {name: each for name, each in self.readings.items() if column_key(name) in keys}
        return replace(self, features=features, readings=readings)

    def at(self, rows: NDArray[np.intp]) -> "Table":
        """The features and classes as they would be read from only these rows."""
        features = tuple(column.at(rows) for column in self.features)
        return Table(
            len(rows),
            features,
            self.label.at(rows) if self.label else None,
            outcome=self.outcome.at(rows) if self.outcome else None,
            weights=self.weights.at(rows) if self.weights else None,
            parties=None if self.parties is None else self.parties[rows],
        )

    def with_rows(self, rows: NDArray[np.intp]) -> "Table":
        """As `at`, but with the IDs, the group and all that the reader has noted."""
        some, naming = self.at(rows), {each.name: each.at(rows) for each in self.naming}
        return replace(
            self,
            rows=some.rows,
            features=some.features,
            label=some.label,
            outcome=some.outcome,
            weights=some.weights,
            ids=tuple(naming[each.name] for each in self.ids),
            groups=self.groups and tuple(naming[each.name] for each in self.groups),
            source_rows=rows if self.source_rows is None else self.source_rows[rows],
        )


def kind_of(column: Column) -> Kind:
    if isinstance(column, NominalColumn):
        return Kind.NOMINAL
    return Kind.DATE if column.dates else Kind.NUMERIC


def distinct_numbers(column: NumericColumn) -> NDArray[np.float64]:
    return np.unique(column.numbers[~np.isnan(column.numbers)])


def column_key(name: str) -> str:
    """What two headers must share to be the same column."""
    return name.strip().casefold()


def spelling_key(value: str) -> str:
    """What two categories share if they are probably one, typed in two ways."""
    if not value.isascii():
        value = unicodedata.normalize("NFKC", _UNSEEN.sub("", value)).translate(_TYPESET)
    key = " ".join(value.casefold().split()).removesuffix(".")
    whole = _WHOLE_NUMBER.fullmatch(key) if key < ":" else None  # letters sort after digits
    return whole[1] if whole else key


def has_two_spellings(values: Sequence[str], declared: Set[str] = frozenset()) -> bool:
    """Two values that are both `declared` are different, however alike they look."""
    others = [spelling_key(value) for value in values if value not in declared]
    listed = {spelling_key(value) for value in values if value in declared}
    return len(set(others) - listed) < len(others)
