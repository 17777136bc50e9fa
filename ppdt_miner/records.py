"""A record that the miner asks about, and the form in which the parties get it."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import NamedTuple, Self

import numpy as np

from ppdt_core.jobs.statuses import Fault, Problem
from ppdt_core.limits import MAX_ID_BYTES, MAX_VALUES_BYTES
from ppdt_core.model.given_values import UnreadableValuesError
from ppdt_core.tables.reading.typed import cell_text

_BLANKS_OF_PANDAS = ("NAType", "NaTType")


@dataclass(frozen=True)
class Record:
    """Its ID, and perhaps the `values` of one `party`'s columns, in place of that party's row.

    A value is text, a number, a boolean or a date. None, NaN or a column left out is missing.
    The party's own row is never used to fill a gap, and the party needs no `prediction_table`.

    A column is named by its header in the party's table or by its name after `rename`, in any
    letter case. The ID, label and weight are skipped. Any other name gives the status "bad values".
    Text is read as a cell of that table was when the model was trained. A number, boolean or date
    is that value whatever marks the table has, but codes under `values` and `missing` still apply.
    A category that the model does not name is missing.

    The other vertical parties look the ID up as usual. A horizontal record with values needs no ID,
    and a horizontal party without an ID column answers only such records.

    A steward may delete the training file, and the party still answers. The file must stay for a
    model that an earlier release of ppdt trained, and for `predict_training_ids: false` if the
    model was trained in place.
    """

    id: str | int | None = None
    party: str | None = None
    values: Mapping[str, object] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, asked: Self | str | int) -> Self:
        """Wherever records are taken, a plain ID will do."""
        return asked if isinstance(asked, cls) else cls(str(asked))

    @property
    def id_text(self) -> str:
        return "" if self.id is None else str(self.id)


class SentRecord(NamedTuple):
    """One record as it is sent. One with a `problem` is sent blank, and is charged like any."""

    id: str = ""
    party: str = ""
    values: bytes = b""  # JSON
    problem: Problem | None = None

    @classmethod
    def of(cls, record: Record, owners: Collection[str]) -> Self:
        text, party = record.id_text, record.party
        try:
            if len(text.encode()) > MAX_ID_BYTES:
                return cls(problem=Problem(Fault.BAD_ID, "", f"it is over {MAX_ID_BYTES:,} bytes"))
        except UnicodeEncodeError:
            return cls(problem=Problem(Fault.BAD_ID, "", "it is not valid Unicode"))
        if record.values is None and party is None:
            return cls(text)
        if party is None or party not in owners:
            detail = f"`party` must be one of {', '.join(owners)}"
            return cls(problem=Problem(Fault.BAD_VALUES, "an unknown party", detail))
        try:
            return cls(text, party, _as_json(record.values))
        except UnreadableValuesError as error:
            return cls(problem=Problem(Fault.BAD_VALUES, party, str(error)))

    @property
    def size(self) -> int:
        """A bound on its bytes in a message."""
        return len(self.id.encode()) + 3 + (len(self.values) + 80 if self.party else 0)


def _as_json(values: Mapping[str, object] | None) -> bytes:
    if values is None:
        raise UnreadableValuesError("there are none")
    try:
        plain = {str(name): _plain(value) for name, value in values.items()}
        text = json.dumps(plain, ensure_ascii=False, allow_nan=False).encode()
    except (AttributeError, TypeError, ValueError):
        raise UnreadableValuesError(
            "each must be text, a finite number, a boolean, a date or null"
        ) from None
    if len(text) > MAX_VALUES_BYTES:
        raise UnreadableValuesError(f"they take over {MAX_VALUES_BYTES:,} bytes")
    return text


def _plain(value: object) -> object:
    """What JSON can hold of a value from Python, NumPy or pandas."""
    if type(value).__name__ in _BLANKS_OF_PANDAS:
        return None
    match value:
        case None | str() | int():
            return value
        case float() | np.floating() | Decimal():
            number = float(str(value))  # Widened as it is, a float32 0.6 would be above 0.6.
            return None if math.isnan(number) else number
        case np.integer() | np.bool_():
            return value.item()
        case np.datetime64():
            return _plain(value.astype("datetime64[us]").item())
        case date():
            return cell_text(value, None)
    raise TypeError
