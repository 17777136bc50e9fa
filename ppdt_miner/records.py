"""A record that the miner asks about."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self


@dataclass(frozen=True)
class Record:
    """Its ID, and perhaps the `values` of one `party`'s columns, in place of that party's row.

    A value is text, a number, a boolean or a date. None is a missing value.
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
