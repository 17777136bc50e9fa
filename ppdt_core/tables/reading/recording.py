"""Notes what the reader did to a column's cells, for a model to carry."""

from collections.abc import Iterable, Mapping, Set
from typing import Literal

from ppdt_core.tables.column_reading import USUAL_MISSING, ColumnReading
from ppdt_core.tables.reading.cells import Cells, composed
from ppdt_core.tables.reading.replay import days_in, number_in
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.table import (
    Column,
    NominalColumn,
    NumericColumn,
    column_key,
    has_two_spellings,
)
from ppdt_core.text import ordered_text

_FIRST_YEAR_OF_STRPTIME = 1969


def dropped_classes(cells: Cells, label: int | None, settings: TableSettings) -> set[str]:
    """The words under `missing` that the label has. That is how a steward hides a rare class."""
    words = set(settings.missing) - set(USUAL_MISSING)
    return set() if label is None else _words_in(cells, label, words)


def recorded(
    cells: Cells,
    position: int,
    column: Column,
    settings: TableSettings,
    decimal: str,
    dropped: Set[str],
) -> ColumnReading:
    """The whole reading. Here an empty text under `values` still stands for missing.

    `missing` is set for all columns at once. So that no export names a `dropped` class, such a word
    is recorded only for a column that has it too, or that could take it for a number or a date.
    """
    mark: Literal[".", ","] = "," if decimal == "," else "."
    forms = ColumnReading(decimal=mark, single=position in cells.singles)
    if isinstance(column, NumericColumn) and column.dates:
        first_year = settings.first_year or _FIRST_YEAR_OF_STRPTIME
        has_short_years = any("%y" in form for form in column.date_forms)
        forms = ColumnReading(
            date_forms=column.date_forms, first_year=first_year if has_short_years else None
        )
    elif isinstance(column, NumericColumn):
        forms = forms.model_copy(update={"thousands": settings.thousands})
    elif settings.case_sensitive or has_two_spellings([*column.declared]):
        forms = forms.model_copy(update={"case_sensitive": True})

    missing = sorted({_tidy(word) for word in settings.missing} - {""})
    stated = {column_key(name): each for name, each in settings.values.items()}
    changes = {
        _tidy(old): _tidy(new or "") for old, new in stated.get(column_key(column.name), {}).items()
    }
    labelled = _of_labels(cells.labels.get(position, {}), column, changes, missing)
    changes |= labelled
    values = {
        old: "" if new in missing else _own_form(new, column, forms)
        for old, new in sorted(changes.items())
    }
    own = {*map(_tidy, cells.labels.get(position, {}).values()), *changes, *changes.values()}
    foreign = {word for word in dropped - own if _quantity_in(word, column, forms) is None}
    foreign -= _words_in(cells, position, foreign)
    missing = [word for word in missing if word not in foreign]
    missing += [old for old, new in labelled.items() if new in missing]
    header = (cells.source_headers or cells.headers)[position]
    names = {"header": header}
    if cells.header_fix and header != header.strip():
        names = {"header": header.strip(), "padded_header": header}
    return forms.model_copy(update={**names, "missing": tuple(missing), "values": values})


def _tidy(text: str) -> str:
    return composed(text.strip())


def _words_in(cells: Cells, position: int, words: Iterable[str]) -> set[str]:
    """Those of the words that some cell of the column has."""
    tidy = sorted(set(map(_tidy, words)))
    if not tidy:
        return set()
    query = f"""
        SELECT DISTINCT nfc_normalize({cells.texts[position]}) AS word FROM cells
        WHERE list_contains(?, word)
    """
    return {word for (word,) in cells.db.execute(query, [tidy]).fetchall()}


def _quantity_in(text: str, column: Column, forms: ColumnReading) -> float | None:
    has_dates = isinstance(column, NumericColumn) and column.dates
    return days_in(text, forms) if has_dates else number_in(text, forms)


def _of_labels(
    labels: Mapping[str, str], column: Column, changes: Mapping[str, str], missing: list[str]
) -> dict[str, str]:
    """A code and its label mean the same, since one program loads codes and another labels."""
    by_code, by_label = {}, {}
    for code, label in labels.items():
        named = [each for each in (code, _tidy(label)) if each in changes or each in missing]
        shown = next(iter(named), _tidy(label) if isinstance(column, NominalColumn) else code)
        by_code[code] = by_label[_tidy(label)] = changes.get(shown, shown)
    return {old: new for old, new in (by_code | by_label).items() if old != new or old in changes}


def _own_form(text: str, column: Column, forms: ColumnReading) -> str:
    """Text that is no number or date stays. No cell was changed to it, or the reader would stop."""
    if isinstance(column, NominalColumn):
        return text
    number = _quantity_in(text, column, forms)
    return text if number is None else ordered_text(number, dates=column.dates)
