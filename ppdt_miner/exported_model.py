"""What one tree and boosted trees have in common, for use from Python."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError
from ppdt_core.exports.importance import Importance
from ppdt_core.exports.one_score import tree_warnings
from ppdt_core.model.forest import Forest
from ppdt_core.model.frames import Frame, table_of
from ppdt_core.model.importance import importance
from ppdt_core.model.prediction import predictions, probabilities
from ppdt_core.model.reasons import Reason, effects, reasons
from ppdt_core.model.sites import for_site
from ppdt_core.output import TreeFormat, formatted
from ppdt_core.tables.column_reading import ColumnReading


class ExportedModel:
    def __init__(self, model: Forest) -> None:
        self._model = model
        self._table = partial(
            table_of,
            features=list(model.features().values()),
            case_sensitive=model.case_sensitive,
            site_readings=model.site_readings,
        )

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes as text, in the order of `predict_proba`. A regression has none."""
        return self._model.classes

    @property
    def importance(self) -> dict[str, float]:
        """Each tested column's share of all the tests' gains, largest first."""
        return importance(self._model)

    @property
    def gains(self) -> Importance:
        """Each tested column's gain, share and party, and each party's share.

        Only a vertical model from `Miner.export` knows the parties. A file does not.
        """
        return Importance.of(self._model)

    @property
    def warnings(self) -> list[str]:
        """Why the model may be of little use."""
        return tree_warnings(self._model)

    def for_site(self, name: str) -> Self:
        """The model for tables that are written like that horizontal site's."""
        return type(self)(for_site(self._model, name))

    def for_clean_table(self) -> Self:
        """The model for tables that already have its own names and values."""
        return self.with_readings({})

    def with_readings(self, readings: Mapping[str, ColumnReading]) -> Self:
        return type(self)(self._model.with_readings(readings))

    def predict(self, frame: Frame) -> NDArray[Any]:
        """(rows,) each row's likeliest class as text, or in regression its number.

        See `predict_proba` for the frame.
        """
        return predictions(self._model, self._table(frame))

    def predict_proba(self, frame: Frame) -> NDArray[np.float64]:
        """(rows, classes) probabilities for a pandas data frame.

        The frame needs the columns that the model tests, in any order and letter case. It is read
        as the training table was, and may also have the model's own names and values. A missing
        cell, or a category that the model does not name, takes the branch that each test names for
        it. Only in one tree that was trained without a floor does it follow every branch, weighted
        by its training rows.

        Categories may be text, or what pandas made of it: 1.0 matches "01", and True matches
        "TRUE". A cell that fits two categories is an error. Numbers may be text, with a decimal
        point or the marks of training. Dates may be text, in ISO form or that of training, and a
        time without a zone is in UTC. NaN, None, NA and NaT are missing, and so are the texts "",
        "?" and "NA". A tested column that is missing in all of five or more rows gives a warning.

        `pandas.read_csv` reads "None" and "null" as missing unless `keep_default_na=False`, and can
        change the last bit of a long number unless `float_precision="round_trip"`.

        Raises DataError if a column is absent or holds another kind of value than in training, and
        ConfigError for a regression.
        """
        return probabilities(self._model, self._table(frame))

    def explain(self, frame: Frame, towards: str | None = None) -> list[str]:
        """For each row, one tree's rule that applied, or the columns that moved its score most.

        With `towards`, effects count towards that class, and the columns that push towards it come
        first. A regression takes "higher" or "lower". Raises ConfigError for any other name.
        """
        return reasons(self._model, self._table(frame), True if towards is None else towards)

    def effects(self, frame: Frame, towards: str | None = None) -> list[list[Reason]]:
        """The reasons of `explain`, as data."""
        return effects(self._model, self._table(frame), True if towards is None else towards)

    def export(
        self, format: str = "text", *, scores: bool = False, dialect: str | None = None
    ) -> str:
        """The model as text, json, sql, pmml or html.

        One tree also has rules and dot, and boosted trees have xgboost.
        With `scores` or a `dialect`, sql is a select list of the class and its probabilities.
        """
        if format not in list(TreeFormat):
            raise ConfigError(
                f"There is no format named {format!r}.", fix=f"Use one of {', '.join(TreeFormat)}."
            )
        return formatted(self._model, TreeFormat(format), scores=scores, dialect=dialect)

    def __str__(self) -> str:
        return self.export()
