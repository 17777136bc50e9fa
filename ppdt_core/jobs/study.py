"""A study: what the stewards agree to once, and within which the analyst then runs jobs."""

import hashlib
import json
from datetime import date
from typing import Annotated, Self

from pydantic import Field, model_validator

from ppdt_core.jobs.conditions import Condition
from ppdt_core.limits import MAX_COLUMNS
from ppdt_core.settings import Settings
from ppdt_core.tables.table import column_key

Count = Annotated[int, Field(ge=0)]


class Allows(Settings):
    """How much the analyst may do in a study."""

    describe: bool = True
    runs: Count = 30
    evaluations: Count = 5
    predicted_rows: Count = 10_000
    by_site: bool = False
    external_validation: bool = False
    partner_gain: bool = False
    without_party: bool = True
    score_trained: bool = False
    predict_values: bool = False
    explain: bool = False
    export: bool = False


class Study(Settings):
    purpose: str = Field(min_length=1, max_length=300)
    outcome: str | None = None  # by default each party's own label
    columns: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=MAX_COLUMNS)
    where: dict[str, Condition] = Field(default_factory=dict, max_length=MAX_COLUMNS)
    allows: Allows = Allows()
    until: date | None = None  # the last day, in UTC

    @property
    def named_columns(self) -> list[str]:
        """The outcome, the predictors and the columns of the filter, each once."""
        names = [*filter(None, [self.outcome]), *(self.columns or ()), *self.where]
        return list({column_key(name): name for name in names}.values())

    @model_validator(mode="after")
    def _names_are_clear(self) -> Self:
        outcome = [] if self.outcome is None else [self.outcome]
        named = {
            "`outcome` and `columns`": [*outcome, *(self.columns or ())],
            "`where`": self.where,
        }
        for setting, names in named.items():
            keys = list(map(column_key, names))
            if "" in keys:
                raise ValueError(f"a column's name is blank in {setting}")
            if len(set(keys)) < len(keys):
                twice = next(key for key in keys if keys.count(key) > 1)
                raise ValueError(f"the column {twice!r} is named twice in {setting}")
        return self

    def digest(self) -> str:
        """What a job names its study by. Each party then applies its own copy of that study."""
        stated = self.model_dump(mode="json", exclude_defaults=True)
        return hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()
