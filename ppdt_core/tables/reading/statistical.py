"""The source for SPSS, Stata and SAS files."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

import duckdb
import numpy as np

from ppdt_core.errors import DataError, PpdtError
from ppdt_core.limits import MAX_ROWS
from ppdt_core.tables.reading.cells import Cells, driver
from ppdt_core.tables.reading.settings import DEFAULT_ID, TableSettings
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
# Display formats of dates and of times that pyreadstat would leave as counts of days or seconds.
_DATES = re.compile(r"%-?t?d|(MOYR|QYR|WKYR|MONYY|YYMON|WORDDATE|WEEKDATE)\d*\.?$")
_TIMES = re.compile(r"%-?t[cC]")
_WIDTH = "0123456789."  # follows the name of a SAS format, as in SEX8.


def load_statistical(db: duckdb.DuckDBPyConnection, path: Path, settings: TableSettings) -> Cells:
    columns, labels, narrow = _read(path, settings)
    texts = []
    kinds: dict[int, Literal["nominal"]] = {}
    for n, (name, values) in enumerate(columns.items()):
        codes = {value: cell_text(value, settings.decimal) for value in set(values)}
        shown, nominal = _labelled(path, name, codes, labels.get(name, {}), settings)
        texts.append(map(shown.__getitem__, values))
        if nominal:
            kinds[n] = "nominal"
    return replace(
        load_rows(db, str(path), list(columns), zip(*texts, strict=True)),
        kinds=kinds,
        singles={n for n, name in enumerate(columns) if name in narrow},
        labels={n: _by_code(labels.get(name, {}), settings) for n, name in enumerate(columns)},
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


def _read(
    path: Path, settings: TableSettings
) -> tuple[dict[str, Any], dict[str, dict[Any, str]], list[str]]:
    """Each column's values and value labels, and the names of the columns of 4-byte floats.

    Every kind of missing value is None.
    """
    pyreadstat = driver("pyreadstat", "stats")
    program, function = STATISTICAL[path.suffix.lower()]
    read = getattr(pyreadstat, function)
    options: dict[str, Any] = {"output_format": "dict"}
    # Most files name their encoding, so only a setting other than the default overrides it.
    if settings.encoding != "utf-8" and function != "read_por":
        options["encoding"] = codecs.lookup(settings.encoding).name
    with open_binary(path) as file:
        try:
            _require_end(file)
            _, about = read(path, metadataonly=True, **options)
            require_width(str(path), len(about.column_names))
            formats = [form for form in about.original_variable_types.values() if form]
            columns, about = read(
                path,
                row_limit=MAX_ROWS + 1,
                extra_date_formats=list(filter(_DATES.match, formats)),
                extra_datetime_formats=list(filter(_TIMES.match, formats)),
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
        except Exception as error:  # also Python's own, for a wrong encoding or an impossible date
            raise DataError(
                f"{path} is not a readable {program} file: {error}.",
                fix="Copy or export it again, without a password"
                + (", with any .sas7bcat file beside it" if program == "SAS" else "")
                + ". If its text is at fault, set `encoding`, such as cp1252.",
            ) from None
    narrow = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    for name in narrow:  # Stata's default type, whose 0.1 would widen to 0.10000000149
        columns[name] = [
            float(str(np.float32(v))) if isinstance(v, float) else v for v in columns[name]
        ]
    return columns, labels, narrow


def _require_end(file: BinaryIO) -> None:
    """pyreadstat does not notice that these two formats have lost their last rows or labels."""
    start, size = file.read(13), file.seek(0, os.SEEK_END)
    file.seek(max(size - 80, 0))
    if (start == b"HEADER RECORD" and size % 80) or (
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
    codes: Mapping[Any, str],
    declared: Mapping[Any, str],
    settings: TableSettings,
) -> tuple[Mapping[Any, str], bool]:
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
    named = {v: text for texts in (labels, codes) for v, text in texts.items() if text in words}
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
