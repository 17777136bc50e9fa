"""The tested columns of a raw table, each read as training read it."""

from collections import Counter
from collections.abc import Sequence

from ppdt_core.days import to_days
from ppdt_core.errors import ConfigError
from ppdt_core.exports.scoring import last_second
from ppdt_core.exports.sql.categories import CategoryReader
from ppdt_core.exports.sql.cells import Cell
from ppdt_core.exports.sql.quantities import QuantityReader, seconds_of
from ppdt_core.exports.sql.spelling import Kind, Spelling, double
from ppdt_core.exports.sql.steps import NoSteps, Steps
from ppdt_core.model.forest import Forest
from ppdt_core.model.schema import NominalFeature


class RawColumns:
    """`Conditions` on each column's category, its number, or its date's seconds."""

    def __init__(self, forest: Forest, spelling: Spelling, steps: Steps) -> None:
        self._spelling, self._categories, self._steps = spelling, forest.categories, steps
        features = forest.features()
        self.headers = [feature.header for feature in features.values()]
        _require_distinct_names(self.headers, spelling)
        self._values: dict[str, str] = {}
        self._nominal: dict[str, CategoryReader] = {}
        for name, feature in features.items():
            cell = Cell(feature, spelling, steps)
            if isinstance(feature, NominalFeature):
                self._nominal[name] = CategoryReader(cell, feature, name in forest.case_sensitive)
                category = self._nominal[name].category(feature.values)
                self._values[name] = steps.named(category, Kind.TEXT)
            else:
                self._values[name] = QuantityReader(cell, feature).value()

    def number(self, value: float) -> str:
        return self._spelling.number(value)

    def compared(self, name: str, operator: str, threshold: float, *, dates: bool) -> str:
        if not dates:
            return f"{self._values[name]} {operator} {double(threshold)}"
        moment = last_second(threshold)
        return f"{self._values[name]} {operator} {seconds_of(to_days(moment)):.0f} /* {moment} */"

    def is_known(self, name: str) -> str:
        return f"{self._values[name]} IS NOT NULL"

    def among(self, name: str, values: Sequence[str]) -> str:
        if isinstance(self._steps, NoSteps):  # each test would otherwise list every category
            return f"{self._nominal[name].category(values)} IS NOT NULL"
        others = sorted(set(self._categories[name]) - set(values))
        if len(others) == 1 and len(values) > 1:
            return f"{self._values[name]} <> {self._spelling.text(others[0])}"
        return self._spelling.one_of(self._values[name], list(map(self._spelling.text, values)))


def _require_distinct_names(headers: Sequence[str], spelling: Spelling) -> None:
    names = Counter(spelling.nameable(header).lower() for header in set(headers))
    alike = sorted(each for each in set(headers) if names[spelling.nameable(each).lower()] > 1)
    if alike:
        raise ConfigError(
            f"The columns {alike[0]!r} and {alike[1]!r} would have one name in "
            f"{spelling.dialect.name}, which cannot spell some of their characters.",
            fix="Give one another name in the table, and train again. Or use --format pmml.",
        )
