"""`predicted` and each `p_<class>`, to stand between SELECT and FROM, or `predicted` alone.

One item of a select list cannot use another, and subqueries are not portable, so each is a whole
formula of the table's columns.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.exports.scoring import LARGEST_SCORE, PREDICTED, knockout, probability_name
from ppdt_core.exports.sql.dialects import DIALECTS, Dialect
from ppdt_core.exports.sql.forks import forks_of
from ppdt_core.exports.sql.sided_trees import sided_formula
from ppdt_core.exports.sql.spelling import InDoubles, Spelling, chained
from ppdt_core.exports.sql.weighted_trees import WeightedFormula
from ppdt_core.model import prediction
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.forest import Forest, Nodes
from ppdt_core.model.links import LinkFunction

# A link function, or a subquery, takes as much of a parser's room as this many CASEs.
_LINK_NESTING = 3
_SUBQUERY_NESTING = 3

# The greatest of some terms.
Greatest = Callable[[Sequence[str]], str]


def as_sql(forest: Forest) -> str:
    """`predicted` alone, as one expression that DuckDB and SQLite both run."""
    spelling = InDoubles() if forest.is_regression else Spelling()
    room = DIALECTS["sqlite"].nesting
    if forest.is_whole_row_tree:
        predicted = _leafs_class(forest, spelling, room)
    elif len(forest.classes) > 2:
        predicted = Formulas(forest, spelling, room - _SUBQUERY_NESTING).predicted_by_subquery()
    else:
        # With two classes or fewer, each side of the knockout is a single term.
        predicted = Formulas(forest, spelling, room).predicted(lambda terms: terms[0])
    return "\n".join([*spelling.renamings(forest.features()), predicted])


def as_select_list(forest: Forest, dialect: Dialect) -> str:
    # SQLGlot would add a tenth of a second to the start of every command.
    from ppdt_core.exports.sql.dialect_spelling import DialectSpelling

    spelling = DialectSpelling(dialect)
    if forest.is_whole_row_tree:
        room = dialect.nesting
        items = [_leafs_class(forest, spelling, room), *score_formulas(forest, spelling, room)]
    else:
        knockout_levels = max(len(forest.classes) - 1, 0).bit_length()
        room = dialect.nesting - knockout_levels - (_LINK_NESTING if forest.is_boosted else 0)
        formulas = Formulas(forest, spelling, max(1, room))
        items = [formulas.predicted(spelling.greatest), *formulas.probabilities()]
    names = [PREDICTED, *map(probability_name, forest.classes)]
    named = (f"{item} AS {spelling.column(name)}" for item, name in zip(items, names, strict=True))
    return "\n".join([*spelling.renamings(forest.features()), ",\n".join(named)])


def score_formulas(forest: Forest, spelling: Spelling, nesting: int) -> list[str]:
    """Each score before the link function. At most `nesting` CASEs enclose each other in one."""

    def of_tree(tree: Nodes, numbers: Mapping[int, NDArray[np.float64]], place: int) -> str:
        # A negative zero is written as 0.
        spelled = {leaf: spelling.number(float(v[place]) or 0.0) for leaf, v in numbers.items()}
        return sided_formula(forest, tree, spelled, spelling, nesting)

    if forest.is_whole_row_tree:
        (tree,) = forest.trees
        numbers = forest.leaf_values(tree)
        return [of_tree(tree, numbers, place) for place in range(forest.score_count)]
    if not forest.is_boosted:
        formula = WeightedFormula(spelling, nesting)
        return [formula.of(forks_of(forest, one_class)) for one_class in np.eye(forest.score_count)]
    sums = []
    for score, baseline in enumerate(forest.baselines):
        trees = [of_tree(tree, forest.leaf_values(tree), 0) for tree in forest.trees_of(score)]
        sums.append(chained([spelling.number(baseline), *trees]))
    return sums


def _leafs_class(forest: Forest, spelling: Spelling, nesting: int) -> str:
    """`predicted` for a tree that keeps rows whole, where one leaf decides."""
    (tree,) = forest.trees
    values = forest.leaf_values(tree)
    winners = prediction.predicted(np.array(list(values.values()))).tolist()
    classes = {
        leaf: spelling.text(forest.classes[k]) for leaf, k in zip(values, winners, strict=True)
    }
    return sided_formula(forest, tree, classes, spelling, nesting)


class Formulas:
    """The link function and the choice of a class, on top of the scores."""

    def __init__(self, forest: Forest, spelling: Spelling, nesting: int) -> None:
        self._forest, self._spelling, self._nesting = forest, spelling, nesting
        self._scores = score_formulas(forest, spelling, nesting)
        self._one, self._epsilon = spelling.number(1), spelling.number(EPSILON)
        # Softmax divides one power by another, so each may use only half of the range.
        self._limit = LARGEST_SCORE / 2 if forest.link is LinkFunction.SOFTMAX else LARGEST_SCORE
        self._may_overflow = forest.is_boosted and max(forest.score_bounds()) > self._limit

    def probabilities(self) -> list[str]:
        one = self._one
        match self._forest.link:
            case LinkFunction.IDENTITY:
                return []
            case LinkFunction.PROPORTIONS:
                return self._scores
            case LinkFunction.LOGISTIC:
                score = self._bounded(self._scores[0])
                return [f"{one} / (EXP({sign}{score}) + {one})" for sign in ("", "-")]
        strengths = list(map(self._strength, self._scores))
        if len(strengths) == 1:
            return [one]
        # This is own / (own + others), with each score written only once.
        return [
            f"{one} / ({chained(strengths[:k] + strengths[k + 1 :])} / ({own}) + {one})"
            for k, own in enumerate(strengths)
        ]

    def predicted(self, greatest: Greatest) -> str:
        """The likeliest class, or in regression the number."""
        classes = self._forest.classes
        if self._forest.is_regression:
            return self._scores[0]

        def match(earlier: range, later: range, first: str, second: str) -> str:
            beats = self._beats(earlier, later, greatest)
            return f"CASE WHEN {beats}\nTHEN {second} ELSE {first} END"

        return knockout(range(len(classes)), lambda k: self._spelling.text(classes[k]), match)

    def predicted_by_subquery(self) -> str:
        """The first class within a near tie of the likeliest.

        DuckDB and SQLite share no function for the greatest of several terms. They do share
        aggregates, so this form lists the scores as the rows of a small table.
        """
        strength = self._strength("score")
        margin = f"{strength} - MAX({strength}) OVER () + {self._epsilon} * SUM({strength}) OVER ()"
        places = range(len(self._scores))
        columns = ", ".join(f"s{place}" for place in places)
        rows = ", ".join(f"({place})" for place in places)
        own_score = " ".join(f"WHEN {place} THEN s{place}" for place in places)
        classes = map(self._spelling.text, self._forest.classes)
        # The names made here are not visible inside the formulas, so they hide no column.
        lines = [
            f"(WITH totals ({columns}) AS (SELECT",
            ",\n".join(self._scores),
            f"), places (place) AS (VALUES {rows}),",
            f"scores AS (SELECT place, CASE place {own_score} END AS score",
            "FROM totals CROSS JOIN places),",  # in this order, SQLite works the totals out once
            f"margins AS (SELECT place, {margin} AS margin FROM scores)",
            # Around the subquery, this CASE would make DuckDB plan it again for each class.
            "SELECT CASE MIN(place)",
            *(f"  WHEN {place} THEN {name}" for place, name in enumerate(classes)),
            "END FROM margins WHERE margin >= 0)",
        ]
        return "\n".join(lines)

    def _beats(self, earlier: range, later: range, greatest: Greatest) -> str:
        """Whether the likeliest later class leads the likeliest earlier one by over a near tie."""
        forest = self._forest
        if forest.link is LinkFunction.LOGISTIC:
            return f"{self._scores[0]} > {self._spelling.number(2 * math.atanh(EPSILON))}"
        if not forest.is_boosted and len(earlier) == len(later) == 1:
            # One pass through the tree gives the difference of the two probabilities.
            signs = np.zeros(len(forest.classes))
            signs[later[0]], signs[earlier[0]] = 1, -1
            lead = WeightedFormula(self._spelling, self._nesting).of(forks_of(forest, signs))
            return f"{lead} > {self._epsilon}"
        strengths = list(map(self._strength, self._scores))
        lead = " - ".join(greatest([strengths[k] for k in half]) for half in (later, earlier))
        if forest.is_boosted:
            return f"{lead} > {chained(strengths)} * {self._epsilon}"
        return f"{lead} > {self._epsilon}"

    def _strength(self, score: str) -> str:
        """A class's probability, before it is divided by the sum over all classes."""
        if self._forest.link is LinkFunction.PROPORTIONS:
            return score
        if self._forest.link is LinkFunction.SOFTMAX:
            return f"EXP({self._bounded(score)})"
        return f"{self._one} / (EXP(-{self._bounded(score)}) + {self._one})"

    def _bounded(self, score: str) -> str:
        return self._spelling.bounded(score, self._limit) if self._may_overflow else score
