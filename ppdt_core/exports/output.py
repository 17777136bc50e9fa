"""Models as the commands print them."""

import json
from enum import StrEnum

from ppdt_core.errors import ConfigError
from ppdt_core.exports.boosted import render as boosted
from ppdt_core.exports.boosted import sql as boosted_sql
from ppdt_core.exports.dot import as_dot
from ppdt_core.exports.pmml.document import as_pmml
from ppdt_core.exports.render import as_json, as_text
from ppdt_core.exports.rules import as_rules
from ppdt_core.exports.sql import as_sql
from ppdt_core.exports.sql_dialects import engine_named
from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.tree import Tree
from ppdt_core.reports.report import Facts, report


class TreeFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    RULES = "rules"
    DOT = "dot"
    SQL = "sql"
    PMML = "pmml"
    HTML = "html"


class DataFormat(StrEnum):
    """For results that are not a tree."""

    TEXT = "text"
    JSON = "json"


def require_form(
    form: TreeFormat, *, boosted: bool, scores: bool = False, dialect: str | None = None
) -> None:
    """Refuses what `formatted` would, without needing the model."""
    if boosted and form in (TreeFormat.RULES, TreeFormat.DOT):
        raise ConfigError(
            f"Boosted trees have no {form} form, since no one leaf decides a row's class.",
            fix="Use text, json, sql, pmml or html.",
        )
    if form != TreeFormat.SQL and (scores or dialect is not None):
        option = "scores" if scores else "dialect"
        raise ConfigError(
            f"The option --{option} is for SQL, but the format is {form}.",
            fix=f"Leave it out: {form} always has the probabilities."
            if scores and form == TreeFormat.PMML
            else "Use --format sql, or leave the option out.",
        )
    engine_named(dialect)


def require_boosted_form(form: TreeFormat) -> None:
    require_form(form, boosted=True)


def formatted(
    model: Tree | Ensemble, form: TreeFormat, *, scores: bool = False, dialect: str | None = None
) -> str:
    """Naming a dialect asks for the scores too."""
    require_form(form, boosted=isinstance(model, Ensemble), scores=scores, dialect=dialect)
    if scores or dialect is not None:
        # SQLGlot would add a tenth of a second to the start of every command.
        from ppdt_core.exports.scored_sql.select_list import as_select_list

        return as_select_list(model, engine_named(dialect))
    return _tree_as(model, form) if isinstance(model, Tree) else _boosted_as(model, form)


def _boosted_as(model: Ensemble, form: TreeFormat) -> str:
    match form:
        case TreeFormat.JSON:
            return json.dumps(boosted.as_json(model), indent=1)
        case TreeFormat.SQL:
            return boosted_sql.as_sql(model)
        case TreeFormat.PMML:
            return as_pmml(model)
        case TreeFormat.HTML:
            return report(model, Facts("Boosted trees"))
    return boosted.as_text(model)


def _tree_as(tree: Tree, form: TreeFormat) -> str:
    match form:
        case TreeFormat.TEXT:
            return as_text(tree)
        case TreeFormat.JSON:
            return json.dumps(as_json(tree), indent=1)
        case TreeFormat.RULES:
            return as_rules(tree)
        case TreeFormat.DOT:
            return as_dot(tree)
        case TreeFormat.SQL:
            return as_sql(tree)
        case TreeFormat.PMML:
            return as_pmml(tree)
        case TreeFormat.HTML:
            return report(tree, Facts())
