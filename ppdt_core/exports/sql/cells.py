"""One cell of a raw table, whose type the SQL cannot know.

A column of codes may hold text, integers, floats or booleans, depending on who loaded it. Every
type can be cast to text, so the readers start from that.
"""

import string

from ppdt_core.exports.sql.spelling import Kind, Spelling, case
from ppdt_core.exports.sql.steps import Steps
from ppdt_core.model.schema import Feature, NominalFeature
from ppdt_core.tables.reading.cells import SPACES

NOT_A_NUMBER = ("nan", "-nan", "NaN")  # as the databases write it
_OTHER_CASE = str.maketrans(string.ascii_letters, string.ascii_letters.swapcase())


class Cell:
    """What the first step takes from one column of the table."""

    def __init__(self, feature: Feature, spelling: Spelling, steps: Steps) -> None:
        self.spelling, self.steps = spelling, steps
        self._name = spelling.identifier(feature.header)
        self._as_text = spelling.cast(self._name, Kind.TEXT)
        self._type = f"SUBSTR(LOWER({spelling.dialect.type_name.format(self._name)}), 1, 3)"
        text = spelling.trimmed(f"COALESCE({self._as_text}, '')", SPACES + "\r")
        if spelling.absent_column_is_text and (is_absent := self._is_absent(feature)):
            failure = spelling.failure("no such column", self._as_text)
            text = steps.checked(text, is_absent, failure, Kind.TEXT)
        self.text = steps.named(text, Kind.TEXT)  # empty for NULL

    def type_name(self) -> str:
        """Its first three letters."""
        return self.steps.named(self._type, Kind.TEXT)

    def stored_number(self, *, only_if_rounded: bool = False) -> str:
        """The cell's number if its type is one of numbers, and otherwise NULL.

        With `only_if_rounded`, it is NULL too if the cell's text has all of the number's digits.
        """
        spelling, dialect, whens = self.spelling, self.spelling.dialect, []
        if dialect.rounded_type:
            as_it_is = spelling.cast(self._name, Kind.NUMBER)
            whens.append((f"{self._type} = '{dialect.rounded_type}'", as_it_is))
        if not only_if_rounded:
            types = ", ".join(map(spelling.text, dialect.number_types.split()))
            whens.append((f"{self._type} IN ({types})", spelling.cast(self._as_text, Kind.NUMBER)))
        return self.steps.named(case(whens)) if whens else "NULL"

    def _is_absent(self, feature: Feature) -> str | None:
        """A column has the same cell under its name in either letter case, and a string has not."""
        spelling = self.spelling
        name = spelling.nameable(feature.header)
        names = dict.fromkeys([name, name.translate(_OTHER_CASE)])
        if len(names) == 1 and isinstance(feature, NominalFeature) and name in feature.values:
            return None
        is_string = (
            f"{spelling.cast(spelling.identifier(each), Kind.TEXT)} = {spelling.text(each)}"
            for each in names
        )
        return " AND ".join([f"TYPEOF({self._name}) = 'text'", *is_string])
