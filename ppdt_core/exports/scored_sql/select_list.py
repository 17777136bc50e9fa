"""`predicted` and each `p_<class>`, to stand between SELECT and FROM.

One item of a select list cannot use another, and subqueries are not portable, so each is a whole
formula of the table's columns.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ppdt_core.exports.boosted.sql import score_sums
from ppdt_core.exports.scored_sql.forks import forks_of
from ppdt_core.exports.scored_sql.spelling import DialectSpelling
from ppdt_core.exports.scored_sql.tree import TreeFormula
from ppdt_core.exports.scoring import LARGEST_SCORE, PREDICTED, knockout, probability_name
from ppdt_core.exports.sql_dialects import Engine
from ppdt_core.exports.sql_text import chained
from ppdt_core.learning.rules import EPSILON
from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.prediction import tested_features
from ppdt_core.model.tree import Tree

_LOGISTIC_NESTING = 3  # the function takes as much of a parser's room as this many CASEs

# Whether the likeliest of the later classes beats that of the earlier ones.
Beats = Callable[[range, range], str]


def as_select_list(model: Tree | Ensemble, engine: Engine) -> str:
    spelling = DialectSpelling(engine)
    classes = model.schema.classes if isinstance(model, Tree) else model.classes
    room = engine.nesting - (len(classes) - 1).bit_length()  # what the knockout leaves
    if isinstance(model, Tree):
        columns = [feature.name for feature in tested_features(model)]
        probabilities, beats = _of_tree(model, spelling, max(1, room))
    else:
        columns = list(model.features())
        probabilities, beats = _of_boosted(model, spelling, max(1, room - _LOGISTIC_NESTING))

    def match(earlier: range, later: range, first: str, second: str) -> str:
        return f"CASE WHEN {beats(earlier, later)}\nTHEN {second} ELSE {first} END"

    winner = knockout(range(len(classes)), lambda k: spelling.text(classes[k]), match)
    names = [PREDICTED, *map(probability_name, classes)]
    items = zip([winner, *probabilities], map(spelling.column, names), strict=True)
    comments = spelling.renamings(columns)
    return "\n".join([*comments, ",\n".join(f"{formula} AS {name}" for formula, name in items)])


def _of_tree(tree: Tree, spelling: DialectSpelling, room: int) -> tuple[list[str], Beats]:
    formula, alone = TreeFormula(spelling, room), np.eye(len(tree.schema.classes))
    probabilities = [formula.of(forks_of(tree, weights)) for weights in alone]

    def beats(earlier: range, later: range) -> str:
        if len(earlier) == len(later) == 1:  # one pass through the tree gives the difference
            lead = formula.of(forks_of(tree, alone[later[0]] - alone[earlier[0]]))
        else:
            lead = _lead(spelling, probabilities, earlier, later)
        return f"{lead} > {spelling.number(EPSILON)}"

    return probabilities, beats


def _of_boosted(model: Ensemble, spelling: DialectSpelling, room: int) -> tuple[list[str], Beats]:
    scores, one = score_sums(model, spelling, room), spelling.number(1)
    if _largest_score(model) > LARGEST_SCORE:
        low, high = spelling.number(-LARGEST_SCORE), spelling.number(LARGEST_SCORE)
        scores = [spelling.least(spelling.greatest([score, low]), high) for score in scores]

    def logistic(minus_score: str) -> str:
        return f"{one} / ({spelling.power_of_e(minus_score)} + {one})"

    if len(model.classes) == 2:
        near_tie = spelling.number(2 * math.atanh(EPSILON))
        both = [logistic(scores[0]), logistic(f"-{scores[0]}")]
        return both, lambda *_: f"{scores[0]} > {near_tie}"

    odds = [logistic(f"-{score}") for score in scores]
    # own / (own + others), with each score written once.
    probabilities = [
        f"{one} / ({chained(odds[:k] + odds[k + 1 :])} / ({own}) + {one})"
        for k, own in enumerate(odds)
    ]
    least_lead = f"{chained(odds)} * {spelling.number(EPSILON)}"
    return probabilities, lambda *halves: f"{_lead(spelling, odds, *halves)} > {least_lead}"


def _lead(spelling: DialectSpelling, values: Sequence[str], earlier: range, later: range) -> str:
    return " - ".join(spelling.greatest([values[k] for k in half]) for half in (later, earlier))


def _largest_score(model: Ensemble) -> float:
    """No score is further from 0."""
    most = [max(abs(node.score or 0.0) for node in tree) for tree in model.trees]
    step = len(model.baselines)
    return max(abs(start) + sum(most[k::step]) for k, start in enumerate(model.baselines))
