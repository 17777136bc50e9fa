"""Models as the commands print them."""

import json
from enum import StrEnum

from ppdt_core.errors import ConfigError
from ppdt_core.exports.dot import as_dot
from ppdt_core.exports.pmml.document import as_pmml
from ppdt_core.exports.render import as_json, as_text
from ppdt_core.exports.rules import as_rules
from ppdt_core.exports.sql.dialects import dialect_named
from ppdt_core.exports.sql.writer import as_select_list, as_sql
from ppdt_core.exports.xgboost.document import as_xgboost
from ppdt_core.model.forest import Forest
from ppdt_core.model.sites import for_every_site
from ppdt_core.reports.report import Facts, report


class TreeFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    RULES = "rules"
    DOT = "dot"
    SQL = "sql"
    PMML = "pmml"
    XGBOOST = "xgboost"
    HTML = "html"


class DataFormat(StrEnum):
    """For results that are not a tree."""

    TEXT = "text"
    JSON = "json"


class FiguresFormat(StrEnum):
    """For a validation or an evaluation."""

    TEXT = "text"
    JSON = "json"
    HTML = "html"


class TableFormat(StrEnum):
    """For a description."""

    TEXT = "text"
    CSV = "csv"
    JSON = "json"
    HTML = "html"


def require_form(
    form: TreeFormat, *, boosted: bool | None, scores: bool = False, dialect: str | None = None
) -> None:
    """Refuses what `formatted` would, without needing the model. None: of either kind."""
    if boosted and form in (TreeFormat.RULES, TreeFormat.DOT):
        raise ConfigError(
            f"Boosted trees have no {form} form, since no one leaf decides a row's prediction.",
            fix="Use text, json, sql, pmml, xgboost or html.",
        )
    if boosted is False and form == TreeFormat.XGBOOST:
        raise ConfigError(
            "One tree has no xgboost form, since XGBoost's tests have two branches and its leaves "
            "one score.",
            fix="Use sql or pmml, or train with --boost 30.",
        )
    if form != TreeFormat.SQL and (scores or dialect is not None):
        option = "scores" if scores else "dialect"
        raise ConfigError(
            f"The option --{option} is for SQL, but the format is {form}.",
            fix=f"Leave it out: {form} always has the probabilities."
            if scores and form in (TreeFormat.PMML, TreeFormat.XGBOOST)
            else "Use --format sql, or leave the option out.",
        )
    dialect_named(dialect)


def formatted(
    forest: Forest, form: TreeFormat, *, scores: bool = False, dialect: str | None = None
) -> str:
    """Naming a dialect asks for the scores too."""
    require_form(form, boosted=forest.is_boosted, scores=scores, dialect=dialect)
    forest.require_whole()
    match form:
        case TreeFormat.TEXT:
            return as_text(forest)
        case TreeFormat.JSON:
            return json.dumps(as_json(forest), indent=1)
        case TreeFormat.RULES:
            return as_rules(forest)
        case TreeFormat.DOT:
            return as_dot(forest)
        case TreeFormat.SQL:
            if scores or dialect is not None:
                return as_select_list(for_every_site(forest), dialect_named(dialect))
            return as_sql(for_every_site(forest))
        case TreeFormat.PMML:
            return as_pmml(for_every_site(forest, exact_names=True))
        case TreeFormat.XGBOOST:
            return as_xgboost(forest)
        case TreeFormat.HTML:
            return report(forest, Facts("Boosted trees") if forest.is_boosted else Facts())
