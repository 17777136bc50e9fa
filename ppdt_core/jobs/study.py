"""A study: what the stewards agree to once, and within which the analyst then runs jobs."""

import hashlib
import json
from datetime import date
from typing import Annotated

from pydantic import Field

from ppdt_core.limits import MAX_CATEGORIES, MAX_COLUMNS
from ppdt_core.settings import Settings

Count = Annotated[int, Field(ge=0)]


class Range(Settings):
    """Bounds on a number or a date, each of which is included."""

    at_least: float | date | None = None
    at_most: float | date | None = None


Categories = Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CATEGORIES)]
Condition = Range | Categories


class Allows(Settings):
    """How much the analyst may do in a study."""

    describe: bool = True
    runs: Count = 30
    evaluations: Count = 5
    predicted_rows: Count = 10_000
    by_site: bool = False
    score_trained: bool = False
    explain: bool = False
    export: bool = False


class Study(Settings):
    purpose: str = Field(min_length=1, max_length=300)
    outcome: str | None = None  # by default each party's own label
    columns: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=MAX_COLUMNS)
    where: dict[str, Condition] = Field(default_factory=dict, max_length=MAX_COLUMNS)
    allows: Allows = Allows()
    until: date | None = None  # the last day, in UTC

    def digest(self) -> str:
        """What a job names its study by. Each party then applies its own copy of that study."""
        stated = self.model_dump(mode="json", exclude_defaults=True)
        return hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()
