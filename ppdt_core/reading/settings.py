"""What a user can say about a table. docs/tables.md describes each setting."""

import io
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ppdt_core.options import Settings
from ppdt_core.table import column_key

ColumnType = Literal["nominal", "numeric", "ignore"]


class TableSettings(Settings):
    path: Path
    label: str | None = None
    id: tuple[str, ...] | None = None  # None: the column named id, if there is one
    columns: dict[str, ColumnType] = Field(default_factory=dict)
    rename: dict[str, str] = Field(default_factory=dict)  # other settings use the new names
    missing: tuple[str, ...] = ("", "?", "NA")
    delimiter: str | None = None
    skip: int | None = Field(default=None, ge=0, lt=2**31)
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"

    @field_validator("id", "missing", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value in ("tab", r"\t"):  # YAML reads \t as a tab only between double quotes
            return "\t"
        if value is not None and (len(value) != 1 or value in '"\r\n\0'):
            raise ValueError("must be 'tab' or one character other than a quote or line break")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=value)
        except LookupError:
            raise ValueError("must name a text encoding, such as utf-8, cp1252 or utf-16") from None
        return value

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        roles = [*(self.id or ()), *([] if self.label is None else [self.label])]
        for setting, names in (("`id` and `label`", roles), ("`columns`", list(self.columns))):
            if len({column_key(name) for name in names}) < len(names):
                raise ValueError(f"a column is named twice in {setting}")
        return self
