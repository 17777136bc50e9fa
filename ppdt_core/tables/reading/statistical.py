"""The source for SPSS, Stata and SAS files.

SPSS's user-missing values and ranges are missing, as are the tagged .a to .z of Stata and SAS.
SPSS's measurement levels are not used. A column is nominal if all its values have labels. IDs and
weights keep their values, whatever labels they have.

A daemon watches only the table's file, so it does not notice a change to a SAS catalogue. An .xpt
file records no row count, so one that was cut at a multiple of 80 bytes reads as a shorter table.
"""

import codecs
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import duckdb
import numpy as np

from ppdt_core.errors import DataError, PpdtError
from ppdt_core.limits import MAX_ROWS
from ppdt_core.tables.reading.cells import Cells, composed, driver
from ppdt_core.tables.reading.codes import code_number
from ppdt_core.tables.reading.settings import DEFAULT_ID, TableSettings
from ppdt_core.tables.reading.stored_dates import Clock, clock_of
from ppdt_core.tables.reading.text import open_binary
from ppdt_core.tables.reading.typed import cell_text, load_rows, require_width
from ppdt_core.tables.table import column_key

# By suffix: the program, and pyreadstat's function.
STATISTICAL = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_WIDTH = "0123456789."  # follows the name of a SAS format, as in SEX8.
_TRANSPORT, _DATA_SET, _RECORD = b"HEADER RECORD", b"HEADER RECORD*******MEMB", 80
# ReadStat converts text with iconv, which knows Python's other names if they have hyphens.
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}


class _Stored(NamedTuple):
    """One column, as the file has it."""

    name: str
    values: Sequence[Any]  # with None for every kind of missing value
    labels: Mapping[Any, str]
    clock: Clock | None  # if its numbers are dates
    is_single: bool
    bits: int | None  # of a whole number that it can hold, if SAS has shortened its doubles


def load_statistical(db: duckdb.DuckDBPyConnection, path: Path, settings: TableSettings) -> Cells:
    columns = _read(path, settings)
    texts = []
    kinds: dict[int, Literal["nominal", "date"]] = {}
    for n, column in enumerate(columns):
        meanings = {value: _meaning(value, column) for value in set(column.values)}
        shown = {value: cell_text(meaning, settings.decimal) for value, meaning in meanings.items()}
        if column.clock is None:
            shown, nominal = _labelled(path, column.name, shown, column.labels, settings)
            if nominal:
                kinds[n] = "nominal"
        elif any(isinstance(meaning, int | float) for meaning in meanings.values()):
            kinds[n] = "date"  # Whatever reads this column then stops at the impossible date.
        texts.append(map(shown.__getitem__, column.values))
    cells = load_rows(db, str(path), [column.name for column in columns], zip(*texts, strict=True))
    labels = {n: _by_code(column.labels, settings) for n, column in enumerate(columns)}
    return replace(
        cells,
        kinds=kinds,
        singles={n for n, column in enumerate(columns) if column.is_single},
        shortened={n: column.bits for n, column in enumerate(columns) if column.bits},
        labels=labels,
        declared={n: frozenset(map(composed, each.values())) for n, each in labels.items()},
    )


def _by_code(declared: Mapping[Any, str], settings: TableSettings) -> dict[str, str]:
    """Each code's label. Two codes with one label stay two categories."""
    labels = {cell_text(code, settings.decimal): label.strip() for code, label in declared.items()}
    uses = Counter(labels.values())
    return {
        code: label if uses[label] == 1 else f"{label} ({code})"
        for code, label in labels.items()
        if label and code
    }


def _meaning(value: object, column: _Stored) -> object:
    if column.clock and isinstance(value, int | float):
        return column.clock.moment(value) or value
    if column.is_single and isinstance(value, float):
        return float(str(np.float32(value)))  # Otherwise 0.1 would widen to 0.10000000149.
    return value


def _read(path: Path, settings: TableSettings) -> list[_Stored]:
    pyreadstat = driver("pyreadstat", "stats")
    program, function = STATISTICAL[path.suffix.lower()]
    read = getattr(pyreadstat, function)
    options: dict[str, Any] = {"output_format": "dict"}
    # Most files name their encoding, so only a setting other than the default overrides it.
    if settings.encoding != "utf-8" and function != "read_por":
        encoding = codecs.lookup(settings.encoding).name.replace("_", "-")
        options["encoding"] = _ICONV_NAMES.get(encoding, encoding)
    with open_binary(path) as file:
        try:
            _require_end(file)
            _require_one_data_set(path, file)
            _, about = read(path, metadataonly=True, **options)
            require_width(str(path), len(about.column_names))
            columns, about = read(
                path,
                row_limit=MAX_ROWS + 1,
                disable_datetime_conversion=True,
                **options,
            )
            labels = about.variable_value_labels
            if program == "SAS" and (catalog := _catalog(path)):
                sets = pyreadstat.read_sas7bcat(catalog, **options)[1].value_labels
                sets = {form.rstrip(_WIDTH): found for form, found in sets.items()}
                labels = {
                    name: sets.get(form.rstrip(_WIDTH), {})
                    for name, form in about.variable_to_label.items()
                }
        except (PpdtError, MemoryError):
            raise
        except Exception as error:  # also Python's own, for a wrong encoding
            raise DataError(
                f"{path} is not a readable {program} file: {error}.",
                fix="Copy or export it again, without a password"
                + (", with any .sas7bcat file beside it" if program == "SAS" else "")
                + ". If its text is at fault, set `encoding`, such as cp1252.",
            ) from None
    return [
        _Stored(
            name,
            values,
            labels.get(name, {}),
            clock_of(program, about.original_variable_types[name]),
            about.readstat_variable_types[name] == "float",  # which is Stata's default
            _shortened_bits(
                function, about.readstat_variable_types[name], about.variable_storage_width[name]
            ),
        )
        for name, values in columns.items()
    ]


def _shortened_bits(function: str, kind: str, width: int) -> int | None:
    """SAS shortens a number by leaving out its last bytes, and the exponent takes the first."""
    exponent = {"read_sas7bdat": 11, "read_xport": 8}.get(function)
    return 8 * width - exponent if exponent and kind == "double" and 1 < width < 8 else None


def _require_one_data_set(path: Path, file: BinaryIO) -> None:
    """pyreadstat would read a transport file's next data set as rows of the first."""
    file.seek(0)
    if file.read(len(_TRANSPORT)) != _TRANSPORT:
        return
    file.seek(0)
    records = iter(lambda: file.read(_RECORD), b"")
    if (count := sum(record.startswith(_DATA_SET) for record in records)) > 1:
        raise DataError(
            f"{path} holds {count:,} data sets, and a table must be one.",
            fix="Export the one that you need to a file of its own.",
        )


def _require_end(file: BinaryIO) -> None:
    """pyreadstat does not notice that these two formats have lost their last rows or labels."""
    start, size = file.read(13), file.seek(0, os.SEEK_END)
    file.seek(max(size - 80, 0))
    if (start == _TRANSPORT and size % _RECORD) or (
        start.startswith(b"<stata_dta>") and b"</stata_dta>" not in file.read()
    ):
        raise EOFError("it is cut short")


def _catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    places = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next(filter(Path.exists, places), None)


def _labelled(
    path: Path,
    header: str,
    codes: dict[Any, str],
    declared: Mapping[Any, str],
    settings: TableSettings,
) -> tuple[dict[Any, str], bool]:
    """The text for each of a column's values, and whether labels make the column nominal."""
    renamed = {column_key(old): new for old, new in settings.rename.items()}
    key = column_key(renamed.get(column_key(header), header))
    stated = {column_key(name): kind for name, kind in settings.columns.items()}.get(key)
    is_class = key == column_key(settings.label or "")
    ids = (DEFAULT_ID,) if settings.id is None else settings.id
    if settings.weight is not None and key == column_key(settings.weight):
        stated = "numeric"
    if not declared or (key in map(column_key, (*ids, *(settings.group or ()))) and not is_class):
        return codes, False

    by_code = _by_code(declared, settings)
    labels = {value: by_code[code] for value, code in codes.items() if code in by_code}
    # `missing` and `values` may name a value by its code or by its label.
    mapped = {column_key(name): old for name, old in settings.values.items()}.get(key, ())
    words = {"", *settings.missing, *mapped}
    by_value = {
        code_number(word, settings.decimal, settings.thousands): word
        for word in reversed([*mapped, *settings.missing])
    }
    named = {
        value: by_value[number]
        for value, code in codes.items()
        if not isinstance(value, str)
        and (number := code_number(code, settings.decimal)) is not None
        and number in by_value
    }
    named |= {v: text for texts in (labels, codes) for v, text in texts.items() if text in words}
    rest = codes.keys() - named.keys()
    with_label = rest & labels.keys()
    if not with_label or stated == "numeric" or (stated == "date" and not is_class):
        return {**codes, **named}, False
    numbers = not isinstance(first := min(with_label), str)
    if numbers and with_label != rest and stated is None and not is_class:
        raise DataError(
            f"{path}: column {header!r} has labels for only {len(with_label):,} of its "
            f"{len(rest):,} different numbers, such as {labels[first]!r} for {codes[first]}, "
            "so it may hold quantities or categories.",
            fix="Add labels that mean unknown to `missing` (--missing). Otherwise state the column "
            "under `columns`: as numeric for its numbers, or nominal (--nominal) for its labels.",
        )
    # Labels on only some of a label's numbers do not show that it has classes.
    return {**codes, **labels, **named}, not numbers or with_label == rest
