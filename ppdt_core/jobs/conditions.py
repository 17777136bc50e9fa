"""What a study's `where` may ask of one column.

A condition may be on any column that the steward does not ignore, even a part of the ID. It sees
names and values after the table's `rename`, `values` and `missing`. Letter case does not count
unless the table is `case_sensitive`, and 1 matches 1.0. Dates are in UTC.

A column is read whole before any row is left out. Its type is therefore the same under every
filter, and a cell that cannot be read is an error in any row. IDs need be unique only within the
cohort. The held-out table is filtered too. A prediction is not, because refusing a record would
show that it is outside the cohort.
"""

from datetime import date
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from ppdt_core.limits import MAX_CATEGORIES
from ppdt_core.settings import Settings
from ppdt_core.text import number_text

_BOUND = "A bound in `where`: a number, or a date such as `2024-12-31`."


class Range(Settings):
    """Bounds on a number or a date. A date stands for its whole day."""

    at_least: float | date | None = Field(default=None, description=_BOUND)
    above: float | date | None = Field(default=None, description=_BOUND)
    at_most: float | date | None = Field(default=None, description=_BOUND)
    below: float | date | None = Field(default=None, description=_BOUND)

    @property
    def bounds(self) -> dict[str, float | date]:
        """Those that are set, the lower one first."""
        return {name: bound for name, bound in self if bound is not None}

    @property
    def is_of_dates(self) -> bool:
        return any(isinstance(bound, date) for bound in self.bounds.values())

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        bounds = self.bounds
        if not bounds:
            raise ValueError("set at_least, above, at_most or below, or give a list such as [a, b]")
        for one, other in (("at_least", "above"), ("at_most", "below")):
            if one in bounds and other in bounds:
                raise ValueError(f"set either {one} or {other}")
        if len({isinstance(bound, date) for bound in bounds.values()}) > 1:
            raise ValueError("the bounds must be two numbers, or two dates such as 2030-12-31")
        if len(bounds) == 2:
            low, high = (b.toordinal() if isinstance(b, date) else b for b in bounds.values())
            excluded = len(bounds.keys() & {"above", "below"})
            if (low + excluded > high) if self.is_of_dates else (low, excluded) > (high, 0):
                raise ValueError(f"nothing is {in_words(self)}")
        return self


def _as_texts(listed: object) -> object:
    """One value may stand for a list, and a value is text, as it would be in YAML."""
    if isinstance(listed, str | int | float | date):
        listed = [listed]
    if not isinstance(listed, list | tuple):
        return listed
    if any(each is None or (isinstance(each, str) and not each.strip()) for each in listed):
        raise ValueError(
            "a row that lacks the value is never in the cohort, so a blank cannot be listed; "
            'if NULL is a category, quote it, as "NULL"'
        )
    return [str(each) if isinstance(each, int | float | date) else each for each in listed]


Categories = Annotated[
    tuple[str, ...], Field(min_length=1, max_length=MAX_CATEGORIES), BeforeValidator(_as_texts)
]
Condition = Range | Categories


def in_words(condition: Condition) -> str:
    """What follows "age is", such as "at least 18 and below 65", or "a or b"."""
    if not isinstance(condition, Range):
        return " or ".join(condition)
    return " and ".join(
        f"{name.replace('_', ' ')} {bound if isinstance(bound, date) else number_text(bound)}"
        for name, bound in condition.bounds.items()
    )
