"""`predicted` and each `p_<class>`, to stand between SELECT and FROM, or `predicted` alone.

Each is a formula in steps: it reads the cells, adds up the trees, and applies the link function.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError
from ppdt_core.exports.scoring import LARGEST_SCORE, PREDICTED, probability_name
from ppdt_core.exports.sql.columns import RawColumns
from ppdt_core.exports.sql.conditions import Conditions
from ppdt_core.exports.sql.dialects import Dialect, Spread
from ppdt_core.exports.sql.forks import forks_of
from ppdt_core.exports.sql.sided_trees import sided_formula
from ppdt_core.exports.sql.spelling import Kind, Spelling, case, chained
from ppdt_core.exports.sql.steps import NoSteps, Steps
from ppdt_core.exports.sql.weighted_trees import WeightedFormula
from ppdt_core.model import prediction
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.forest import Forest, Nodes
from ppdt_core.model.links import LinkFunction

# The steps around a formula, or a reading within it, take a parser's room for this many CASEs.
_STEPS_NESTING = 4
# Without steps a formula is about ten times as long, and DuckDB takes seconds to plan a megabyte.
_LONGEST_WRITTEN_OUT = 150_000
# Past so many characters, the outputs share one formula where the database allows it. Up to that
# they stay separate items, which a user can pick from and name in ORDER BY.
_LONGEST_SEPARATE = 200_000
_REST_OF_QUERY = 2_000  # bytes that the user's own part of the query may have
_MOST_COMPARED = 10  # terms of which one CASE finds the greatest


def as_sql(forest: Forest) -> str:
    """`predicted` alone, as one expression that DuckDB and SQLite both run.

    Their only common form of steps is a subquery, for which DuckDB reorders the rows. So this
    avoids steps if it can.
    """
    spelling = Spelling()
    sql = _Formulas(forest, spelling, Steps(spelling)).alone()
    if len(sql) <= _LONGEST_WRITTEN_OUT and not _needs_steps(forest):
        return _Formulas(forest, spelling, NoSteps(spelling)).alone()
    return sql


def _needs_steps(forest: Forest) -> bool:
    """Whether a value would be repeated too often, or nest too deeply for SQLite's parser."""
    compares_scores = len(forest.classes) > 2 and not forest.is_whole_row_tree
    has_groups = any(feature.reading.thousands for feature in forest.features().values())
    return compares_scores or has_groups or bool(forest.dates)


def as_select_list(forest: Forest, dialect: Dialect) -> str:
    # SQLGlot would add a tenth of a second to the start of every command.
    from ppdt_core.exports.sql.dialect_spelling import DialectSpelling

    spelling = DialectSpelling(dialect)
    formulas = _Formulas(forest, spelling, Steps(spelling))
    bodies = [formulas.predicted(), *((each, Kind.NUMBER) for each in formulas.probabilities())]
    names = _output_names(forest, spelling)
    # The fields of a record cannot differ only in letter case.
    spread = dialect.spread if len({name.lower() for name in names}) == len(names) > 1 else None
    items: list[str] = []
    for body, name in zip(bodies, names, strict=True):
        items.append(f"{formulas.steps.formula(*body)} AS {name}")
        if spread and sum(map(len, items)) > _LONGEST_SEPARATE:
            items = [_as_one_item(spread, formulas.steps, [sql for sql, _ in bodies], names)]
            break
    select = "\n".join([*formulas.comments, ",\n".join(items)])
    _require_length(select, forest, dialect)
    return select


def score_formulas(forest: Forest, columns: Conditions, nesting: int) -> list[str]:
    """Each score before the link function. At most `nesting` CASEs enclose each other in one."""

    def of_tree(tree: Nodes, numbers: Mapping[int, NDArray[np.float64]], place: int) -> str:
        # A negative zero is written as 0.
        spelled = {leaf: columns.number(float(v[place]) or 0.0) for leaf, v in numbers.items()}
        return sided_formula(forest, tree, spelled, columns, nesting)

    if forest.is_whole_row_tree:
        (tree,) = forest.trees
        numbers = forest.leaf_values(tree)
        return [of_tree(tree, numbers, place) for place in range(forest.score_count)]
    if not forest.is_boosted:
        formula = WeightedFormula(columns, nesting)
        return [formula.of(forks_of(forest, one_class)) for one_class in np.eye(forest.score_count)]
    sums = []
    for score, baseline in enumerate(forest.baselines):
        trees = [of_tree(tree, forest.leaf_values(tree), 0) for tree in forest.trees_of(score)]
        sums.append(chained([columns.number(baseline), *trees]))
    return sums


def _output_names(forest: Forest, spelling: Spelling) -> list[str]:
    """As identifiers. A name that had to be respelled gets a number if another has its spelling."""
    wanted = [PREDICTED, *map(probability_name, forest.classes)]
    taken = {name.lower() for name in wanted if spelling.nameable(name) == name}
    names = []
    for name in wanted:
        spelled = free = spelling.nameable(name)
        number = 1
        while spelled != name and free.lower() in taken:
            number += 1
            free = f"{spelled[:250]}{number}"
        taken.add(free.lower())
        names.append(spelling.identifier(free))
    return names


def _as_one_item(spread: Spread, steps: Steps, bodies: Sequence[str], names: Sequence[str]) -> str:
    fields = ",\n".join(
        spread.field.format(value=body, identifier=name)
        for body, name in zip(bodies, names, strict=True)
    )
    formula = steps.formula(spread.record.format(fields=fields), Kind.TEXT)
    return spread.item.format(formula=formula, names=", ".join(names))


def _require_length(select: str, forest: Forest, dialect: Dialect) -> None:
    size = len(select.encode())
    if dialect.longest_query is not None and size + _REST_OF_QUERY > dialect.longest_query:
        smaller = "fewer rounds (--boost)" if forest.is_boosted else "a higher floor (--min-branch)"
        raise ConfigError(
            f"The model's SQL has {size:,} bytes, and a whole query in {dialect.name} may have "
            f"{dialect.longest_query:,}.",
            fix=f"Train with {smaller} or a lower --max-depth, or use --format pmml.",
        )


class _Formulas:
    """The link function and the choice of a class, on top of the scores."""

    def __init__(self, forest: Forest, spelling: Spelling, steps: Steps) -> None:
        self.steps = steps
        self._forest, self._spelling = forest, spelling
        self._columns = RawColumns(forest, spelling, self.steps)
        self.comments = spelling.renamings(self._columns.headers)
        self._nesting = spelling.dialect.nesting - _STEPS_NESTING
        self._one, self._epsilon = spelling.number(1), spelling.number(EPSILON)
        formulas = score_formulas(forest, self._columns, self._nesting)
        self._scores = list(map(self.steps.named, formulas))
        # Each class's probability, before it is divided by the total.
        self._strengths, self._total = self._scores, self._one
        if forest.is_boosted and not forest.is_regression:
            self._strengths = list(map(self.steps.named, self._linked()))
            self._total = self.steps.named(chained(self._strengths, " + "))

    def alone(self) -> str:
        return "\n".join([*self.comments, self.steps.formula(*self.predicted())])

    def probabilities(self) -> list[str]:
        if self._forest.is_regression:
            return []
        if self._forest.is_boosted:
            return [f"{each} / {self._total}" for each in self._strengths]
        return self._scores

    def predicted(self) -> tuple[str, Kind]:
        """The likeliest class, or in regression the number."""
        forest = self._forest
        if forest.is_regression:
            return self._scores[0], Kind.NUMBER
        classes = list(map(self._spelling.text, forest.classes))
        if forest.is_whole_row_tree:
            return self._leafs_class(classes), Kind.TEXT
        if forest.link is LinkFunction.LOGISTIC:
            # This needs no power of e, which SQLite may lack.
            leads = f"{self._scores[0]} > {self._spelling.number(2 * math.atanh(EPSILON))}"
            return case([(leads, classes[1])], classes[0]), Kind.TEXT
        if len(classes) == 2 and not forest.is_boosted:
            # One pass through the tree gives the difference of the two probabilities.
            difference = forks_of(forest, np.array([-1.0, 1.0]))
            lead = self.steps.named(WeightedFormula(self._columns, self._nesting).of(difference))
            return case([(f"{lead} > {self._epsilon}", classes[1])], classes[0]), Kind.TEXT
        best = self._greatest(self._strengths)
        near_ties = (
            (f"{best} - {strength} <= {self._total} * {self._epsilon}", name)
            for strength, name in zip(self._strengths, classes[:-1], strict=False)
        )
        return case(near_ties, classes[-1]), Kind.TEXT

    def _leafs_class(self, classes: Sequence[str]) -> str:
        """For a tree that keeps rows whole, where one leaf decides."""
        (tree,) = self._forest.trees
        values = self._forest.leaf_values(tree)
        winners = prediction.predicted(np.array(list(values.values()))).tolist()
        leaves = {leaf: classes[k] for leaf, k in zip(values, winners, strict=True)}
        return sided_formula(self._forest, tree, leaves, self._columns, self._nesting)

    def _linked(self) -> list[str]:
        scores, one = self._scores, self._one
        if self._forest.link is LinkFunction.SOFTMAX:
            best = self._greatest(scores)
            return [self._power(f"{score} - {best}") for score in scores]
        if self._forest.link is LinkFunction.LOGISTIC:
            scores = [f"(-{scores[0]})", scores[0]]
        return [f"{one} / ({self._power(f'-{score}')} + {one})" for score in scores]

    def _power(self, exponent: str) -> str:
        if 2 * max(self._forest.score_bounds()) > LARGEST_SCORE:
            low, high = map(self._spelling.number, (-LARGEST_SCORE, LARGEST_SCORE))
            limits = [(f"{exponent} < {low}", low), (f"{exponent} > {high}", high)]
            exponent = case(limits, exponent)
        return f"EXP({exponent})"

    def _greatest(self, terms: Sequence[str]) -> str:
        """DuckDB and SQLite share no function for it."""
        if len(terms) == 1:
            return terms[0]
        if len(terms) > _MOST_COMPARED:
            starts = range(0, len(terms), _MOST_COMPARED)
            return self._greatest([self._greatest(terms[k : k + _MOST_COMPARED]) for k in starts])
        leads = (
            (" AND ".join(f"{term} >= {later}" for later in terms[k + 1 :]), term)
            for k, term in enumerate(terms[:-1])
        )
        return self.steps.named(case(leads, terms[-1]))
