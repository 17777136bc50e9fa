"""SQL for the category that a raw cell stands for."""

import re
from collections.abc import Mapping, Sequence

from ppdt_core.exports.sql.cells import NOT_A_NUMBER, Cell
from ppdt_core.exports.sql.spelling import case, double
from ppdt_core.model.raw_cells import cells_by_category
from ppdt_core.model.schema import NominalFeature
from ppdt_core.tables.column_reading import USUAL_MISSING
from ppdt_core.tables.reading.codes import code_key
from ppdt_core.tables.table import has_two_spellings

_WHOLE_NUMBER = re.compile("-?[0-9]+")
_DAY = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")


class CategoryReader:
    def __init__(self, cell: Cell, feature: NominalFeature, case_sensitive: bool) -> None:
        self._cell, self._raw = cell, cells_by_category(feature)
        case_sensitive |= feature.reading.case_sensitive or has_two_spellings(feature.values)
        self._ignores_case = not case_sensitive
        # These texts have a meaning of their own, however much they look like another category.
        codes = (*USUAL_MISSING, *feature.reading.missing, *feature.reading.values)
        self._meanings: dict[str, str | None] = dict.fromkeys(codes)
        self._meanings |= {each: name for name, raw in self._raw.items() for each in raw.texts}
        if blank := self._meanings[""]:
            self._meanings = dict.fromkeys(NOT_A_NUMBER, blank) | self._meanings
        mark = feature.reading.decimal
        # A whole number may have any number of zeros after the mark. These texts lack them.
        self._stems: dict[str, str] = {}
        for text, name in list(self._meanings.items()):
            is_code, key = text in feature.reading.values, code_key(text, mark)
            if name and _WHOLE_NUMBER.fullmatch(key) and (is_code or self._ignores_case):
                self._stems.setdefault(key + mark, name)
                other = "." if mark == "," else ","
                spellings = [key, f"+{key}", f"{key}{other}0", f"{key}{other}00"]
                self._meanings = (
                    dict.fromkeys(spellings[: 4 if is_code else 1], name) | self._meanings
                )
            elif name and _DAY.fullmatch(text):  # a loader may have made a timestamp of it
                self._meanings.setdefault(f"{text} 00:00:00", name)

    def category(self, wanted: Sequence[str]) -> str:
        """The cell's category if it is one of these, and otherwise NULL."""
        cell, text = self._cell, self._cell.spelling.text
        spelled = {name: text(name) for name in wanted}
        by_lower_case = {name.lower(): name for name in wanted if self._ignores_case}
        # Only the database knows how it lowers a letter outside ASCII.
        lowered = (
            (text(lower) if name.isascii() else f"LOWER({spelled[name]})", spelled[name])
            for lower, name in by_lower_case.items()
        )
        stems = (
            (text(stem), spelled[name]) for stem, name in self._stems.items() if name in spelled
        )
        found = case(stems, self._stored(spelled), of=cell.spelling.before(cell.text, "0"))
        found = case(lowered, found, of=f"LOWER({cell.text})")
        exact = (
            (text(each), spelled.get(name or "", "NULL"))
            for each, name in self._meanings.items()
            if (name in spelled or each.lower() in by_lower_case)
            and not (self._ignores_case and each == name)
        )
        return case(exact, found, of=cell.text)

    def _stored(self, spelled: Mapping[str, str]) -> str:
        """The category of a cell that a loader turned into a number or a boolean."""
        cell = self._cell
        numbers = [(double(n), spelled[name]) for name in spelled for n in self._raw[name].numbers]
        kind = cell.type_name()
        truths = (
            (f"{kind} = 'boo' AND {cell.text} = '{str(truth).lower()}'", spelled[name])
            for name in spelled
            for truth in self._raw[name].truths
        )
        return case(truths, case(numbers, of=cell.stored_number()))
