"""A study: what the stewards agree to once, and within which the analyst then runs jobs.

A party reads only the columns that the study names, and its own ID, group and weight. If its
`label` is not the study's outcome, that column is left out unless the study lists it as a
predictor. Every horizontal site must have every named column, and some rows in the cohort.

A vertical party applies the names that it has and does not ignore, so it may be left with no
predictor and only filter. A name that no party has stops the job. A vertical party filters before
IDs are matched, and `min_overlap` and the floor apply to the rows that are left.
"""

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

_LIKE_THE_RULE = "Each allows what the policy rule of the same name allows."


class Allows(Settings):
    """How much the analyst may do in a study."""

    describe: bool = Field(default=True, description=_LIKE_THE_RULE)
    runs: Count = Field(
        default=30,
        description="The number of trainings, validation folds, descriptions, unions and overlaps.",
    )
    evaluations: Count = Field(default=5, description="The number of evaluations.")
    predicted_rows: Count = Field(
        default=10_000, description="The number of records that may be scored."
    )
    by_site: bool = Field(default=False, description=_LIKE_THE_RULE)
    external_validation: bool = Field(default=False, description=_LIKE_THE_RULE)
    partner_gain: bool = Field(default=False, description=_LIKE_THE_RULE)
    without_party: bool = Field(
        default=True, description="A job may leave sites out without a further approval."
    )
    score_trained: bool = Field(
        default=False, description="Allows what the policy rule `predict_training_ids` allows."
    )
    predict_values: bool = Field(default=False, description=_LIKE_THE_RULE)
    explain: bool = Field(default=False, description=_LIKE_THE_RULE)
    export: bool = Field(default=False, description=_LIKE_THE_RULE)


class Study(Settings):
    purpose: str = Field(min_length=1, max_length=300, description="What the study is for.")
    outcome: str | None = Field(
        default=None, description="The column to predict. The default is each party's own `label`."
    )
    columns: tuple[str, ...] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_COLUMNS,
        description="The predictors. The default is all columns.",
    )
    where: dict[str, Condition] = Field(
        default_factory=dict,
        max_length=MAX_COLUMNS,
        description="The conditions that every row must meet, such as `{ward: [a, b], age: "
        "{at_least: 18}}`. A row that lacks the value is left out. Predictions are not filtered.",
    )
    allows: Allows = Field(default=Allows(), description="How much one approval covers.")
    until: date | None = Field(default=None, description="The study's last day, in UTC.")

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
