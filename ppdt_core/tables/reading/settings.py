"""What a user can say about a table."""

import io
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from ppdt_core.settings import Settings
from ppdt_core.tables.table import IdFormat, column_key

ColumnType = Literal["nominal", "numeric", "date", "ignore"]

DEFAULT_ID = "id"
DEFAULT_GROUP = "ppdt_person"  # a rehearsal adds it where rows are copies
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm")
SQLITE = (".db", ".sqlite", ".sqlite3")
_WITH_NAMES = (".arff", ".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt", *PARQUET)
_DELIMITED = (".csv", ".tsv", ".txt", ".gz")
_NOT_DATABASES = (*_DELIMITED, *_WITH_NAMES, *WORKBOOKS)
_CONNECTION = "The connection, as in libpq."


class Postgres(Settings):
    host: str = Field(description=_CONNECTION)
    port: int = Field(default=5432, gt=0, lt=65536, description=_CONNECTION)
    database: str = Field(description=_CONNECTION)
    user: str = Field(description=_CONNECTION)
    password_env: str | None = Field(
        default=None, description="The name of the environment variable that holds the password."
    )

    @model_validator(mode="before")
    @classmethod
    def _no_password(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and "password" in fields:
            raise ValueError(
                "a password does not belong in this file; put it in an environment variable, "
                "and give that variable's name as password_env"
            )
        return fields

    @field_validator("host", "database")
    @classmethod
    def _no_url(cls, value: str) -> str:
        if "://" in value or "password=" in value:  # messages quote these two settings
            raise ValueError("must be a plain name, not a URL or a connection string")
        return value


class Spark(Settings):
    remote: str = Field(
        description="A Spark Connect URL such as `sc://spark:15002`, or `local[2]`, which needs "
        "Java 17."
    )

    @field_validator("remote")
    @classmethod
    def _connect_url(cls, value: str) -> str:
        if "token=" in value.lower():  # messages quote this setting
            raise ValueError(
                "a token does not belong in this file; put it in the environment variable "
                "SPARK_CONNECT_AUTHENTICATE_TOKEN"
            )
        if not re.fullmatch(r"sc://\S+|local(\[(\d+|\*)\])?", value):
            raise ValueError("must be a Spark Connect URL such as sc://spark:15002, or local[2]")
        return value


class PartialTableSettings(Settings):
    """Settings that need not say where the table is."""

    model_config = ConfigDict(hide_input_in_errors=True)  # a misplaced password stays unprinted

    path: Path | None = Field(default=None, description="The table's file.")
    sheet: str | None = Field(
        default=None,
        description="The workbook's sheet. The default is the only sheet with cells, or with the "
        "label.",
    )
    postgres: Postgres | None = Field(
        default=None, description="A PostgreSQL database to read instead of a file."
    )
    spark: Spark | None = Field(
        default=None, description="A Spark session to read instead of a file."
    )
    query: str | None = Field(
        default=None,
        min_length=1,
        description="The `SELECT` statement for SQLite, PostgreSQL or Spark.",
    )
    in_place: bool = Field(
        default=False,
        description="Count the rows of Parquet, CSV or PostgreSQL without loading them into "
        "memory.",
    )
    label: str | None = Field(default=None, description="The column to predict.")
    weight: str | None = Field(
        default=None,
        description="The column that says how much each row counts. It needs boosted trees.",
    )
    id: tuple[str, ...] | None = Field(
        default=None,
        description="The columns that identify a row. The default is the column named `id`, if "
        "there is one.",
    )
    id_format: IdFormat | None = Field(
        default=None,
        description="Which spellings are one ID: `exact` (the default), `caseless`, `email`, "
        "`number` (`007` equals `7`) or `digits` (other characters are dropped). Vertical "
        "parties must agree.",
    )
    leave_out_bad_ids: bool = Field(
        default=False, description="Leave out every row whose ID is blank or repeated."
    )
    group: tuple[str, ...] | None = Field(
        default=None,
        description="The columns that name a person, whose rows stay in one fold. The default is "
        "an ID of one column.",
    )
    columns: dict[str, ColumnType] = Field(
        default_factory=dict,
        description="Each column's type, such as `{postcode: nominal}`: `nominal`, `numeric`, "
        "`date` or `ignore`. Unstated types are inferred.",
    )
    rename: dict[str, str] = Field(
        default_factory=dict,
        description="New names for columns, such as `{gender: sex}`. Other settings use the new "
        "names.",
    )
    values: dict[str, dict[str, str | None]] = Field(
        default_factory=dict,
        description="Replacements for a column's values, such as `{sex: {M: male}}`. An empty "
        "replacement means missing.",
    )
    case_sensitive: bool = Field(
        default=False,
        description="Accept categories that differ only in spelling, such as `a` and `A`.",
    )
    local_values: tuple[str, ...] = Field(
        default=(),
        description="The columns whose values may rightly be far from other parties' values.",
    )
    missing: tuple[str, ...] = Field(
        default=("", "?", "NA"),
        description="The cells that mean unknown. A blank cell always does.",
    )
    header: tuple[str, ...] | None = Field(
        default=None, min_length=1, description="The column names of a CSV file that has no header."
    )
    delimiter: str | None = Field(
        default=None,
        description="One character, or `tab`. By default a comma, semicolon, tab or bar is "
        "detected.",
    )
    skip: int | None = Field(
        default=None,
        ge=0,
        lt=2**31,
        description="The number of lines above the header. By default titles are detected.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, `.` or `,`. By default it is inferred."
    )
    thousands: Literal[",", ".", " ", "'"] | None = Field(
        default=None, description="The mark between groups of digits: `,`, `.`, `'` or `space`."
    )
    date_format: str | None = Field(
        default=None, description="A `strptime` format for dates, such as `%d/%m/%Y`."
    )
    first_year: int | None = Field(
        default=None,
        ge=1000,
        le=9900,
        description="The earliest year that two digits can mean, such as 1930.",
    )
    encoding: str = Field(default="utf-8", description="The text encoding, such as `cp1252`.")

    @field_validator("id", "group", "missing", "local_values", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("missing", "values", "header", mode="before")
    @classmethod
    def _no_bare_null(cls, value: object, info: ValidationInfo) -> object:
        lists = value.values() if isinstance(value, dict) else [value]
        if (value is None and info.field_name == "missing") or any(
            isinstance(words, list | dict) and None in words for words in lists
        ):
            raise ValueError('YAML reads a bare NULL, null or ~ as nothing; quote it, as "NULL"')
        return value

    @field_validator("thousands", mode="before")
    @classmethod
    def _named_space(cls, value: object) -> object:
        return " " if value == "space" else value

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

    @field_validator("date_format")
    @classmethod
    def _known_date_format(cls, value: str | None) -> str | None:
        if value is not None:
            sample = datetime(2001, 2, 3, tzinfo=UTC)
            try:
                read = datetime.strptime(sample.strftime(value), value)
            except (ValueError, re.error):
                read = datetime.min
            if (read.year, read.month) != (sample.year, sample.month):
                raise ValueError("must be a strptime format with year and month, such as %d/%m/%Y")
        return value

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        roles = [*(self.id or ()), *([] if self.label is None else [self.label])]
        named = {
            "`id` and `label`": roles,
            "`id`, `label` and `weight`": [*roles, *filter(None, [self.weight])],
            "`group`, `label` and `weight`": [
                *(self.group or ()),
                *filter(None, [self.label, self.weight]),
            ],
            "`columns`": [*self.columns],
            "`values`": [*self.values],
        }
        for setting, names in named.items():
            if len({column_key(name) for name in names}) < len(names):
                raise ValueError(f"a column is named twice in {setting}")
        return self


class TableSettings(PartialTableSettings):
    @model_validator(mode="before")
    @classmethod
    def _other_mark_for_decimals(cls, fields: Any) -> Any:
        """Settled here, as typed sources spell their numbers with it: 1.234 must not be 1234."""
        if not isinstance(fields, dict) or fields.get("thousands") not in (",", "."):
            return fields
        if fields.get("decimal") == fields["thousands"]:
            raise ValueError("`thousands` and `decimal` must be different marks")
        other = "." if fields["thousands"] == "," else ","
        return fields | {"decimal": fields.get("decimal") or other}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.path, self.postgres, self.spark].count(None) != 2:
            raise ValueError("set either `path`, or `postgres` with `query`, or `spark` with it")
        if self.path is None and self.query is None:
            server = "postgres" if self.postgres else "spark"
            raise ValueError(f"`{server}` needs a `query`, such as SELECT * FROM patients")
        if self.in_place and self.path and (self.query or not _can_stay_in_place(self.path)):
            raise ValueError(
                "`in_place` is for PostgreSQL, Spark, and a `path` that ends in "
                + ", ".join((*PARQUET, *_DELIMITED))
            )
        if self.sheet is not None and not (self.path and self.path.suffix.lower() in WORKBOOKS):
            raise ValueError("`sheet` is only for a `path` that ends in .xlsx")
        return self

    @property
    def stays_in_place(self) -> bool:
        return self.in_place or self.spark is not None

    def at_path(self, path: Path) -> "TableSettings":
        """The same settings, for a table in another file."""
        return TableSettings(**overridden(dict(self), {"path": path}))


def overridden(fields: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Unparsed settings with changes. A new source drops what only applied to the old one."""
    stale = set()
    if changes.get("postgres") is not None or changes.get("spark") is not None:
        stale |= {"path", "sheet", "postgres", "spark"}
    if changes.get("path") is not None:
        suffix = (path := Path(str(changes["path"]))).suffix.lower()
        stale |= {"postgres", "spark"}
        stale |= set() if _can_stay_in_place(path) else {"in_place"}
        stale |= {"query"} if suffix in _NOT_DATABASES else set()
        stale |= set() if suffix in WORKBOOKS else {"sheet"}
        stale |= {"header"} if suffix in _WITH_NAMES else set()
    return {key: value for key, value in fields.items() if key not in stale} | dict(changes)


def _can_stay_in_place(path: Path) -> bool:
    return path.suffix.lower() in (*PARQUET, *_DELIMITED) and ".arff" not in path.name.lower()
