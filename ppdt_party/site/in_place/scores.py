"""The tally of a model's scores, from rows that the database has scored and grouped."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ppdt_core.exports.sql.dialects import dialect_named
from ppdt_core.exports.sql.sided_trees import sided_formula
from ppdt_core.exports.sql.spelling import chained
from ppdt_core.exports.sql.writer import score_formulas
from ppdt_core.learning.nodes import Split
from ppdt_core.metrics.tally import AnyTally, ErrorTally, Tally, rounds_shown
from ppdt_core.model.forest import Forest, children_in
from ppdt_core.model.schema import NumericFeature
from ppdt_party.site.in_place.routing import Multiway
from ppdt_party.site.in_place.sql import double
from ppdt_party.site.in_place.stages import Stages
from ppdt_party.site.in_place.view import View


def tally_in_place(view: View, tallies: Sequence[AnyTally], model: Forest) -> None:
    """As `tally_rows`. The view's features are the model's."""
    model.require_whole()
    if view.weight:
        view = view.where("weight > 0")
    if not model.is_boosted:
        assert isinstance(tallies[0], Tally)
        rest = _tally_whole_rows(view, tallies[0], model)
        if rest is None:
            return
        view = rest
    nesting = dialect_named(view.db.dialect).nesting
    for tally, rounds in zip(tallies, rounds_shown(model.rounds)[-len(tallies) :], strict=True):
        stage = model.first_rounds(rounds)
        formulas = score_formulas(stage, _ViewConditions(view, stage), nesting)
        if isinstance(tally, ErrorTally):
            _tally_errors(view, tally, formulas[0])
            continue
        for scores, is_class in _grouped(view, formulas, tally.classes):
            tally.add_part(model.link.apply(scores), is_class)


def _tally_errors(view: View, tally: ErrorTally, predicted: str) -> None:
    """The engine adds them up, since nearly every row may have an outcome of its own."""
    [(centre,)] = view.db.rows(f"SELECT MIN(y) FROM {view.select(())}")
    if centre is None:
        return
    rows = Stages(view.db, view.select(range(len(view.features))), ()).then(
        miss=f"y - ({predicted})", away=f"y - ({double(centre)})"
    )
    sums = "COUNT(*), SUM(ABS(miss)), SUM(miss * miss), SUM(away), SUM(away * away)"
    [(count, absolute, squared, *spread)] = view.db.rows(f"SELECT {sums} FROM {rows.relation}")
    tally.add_sums(count, absolute, squared, centre, *spread)


def _tally_whole_rows(view: View, tally: Tally, model: Forest) -> View | None:
    """Tally the rows that reach a single leaf of one tree. Returns the other rows, if any.

    Finding a row's leaf is much faster than the sum over branches that a missing value needs.
    """
    (tree,) = model.trees
    children, places = children_in(tree), {each.name: n for n, each in enumerate(view.features)}

    def leaf_below(number: int) -> str:
        """SQL for the number of the row's leaf, or -1 if it meets a missing value."""
        node = tree[number]
        if node.column is None:
            return str(number)
        feature, cut = view.features[places[node.column]], None
        if isinstance(feature, NumericFeature) and node.threshold is not None:
            cut = int(feature.edges.searchsorted(node.threshold))
        test = Multiway.of(view, Split(places[node.column], cut), has_gaps=True)
        return test.sql(list(map(leaf_below, children[number])), -1)

    values, some_divide = model.leaf_values(tree), False
    if model.is_whole_row_tree:
        numbers = {number: str(number) for number in values}
        nesting = dialect_named(view.db.dialect).nesting
        leaf = sided_formula(model, tree, numbers, _ViewConditions(view, model), nesting)
    else:
        leaf = leaf_below(0)
    for found, is_class in _grouped(view, [leaf], tally.classes):
        leaves = found[:, 0].astype(np.intp)
        whole = leaves >= 0
        probabilities = np.array([values[number] for number in leaves[whole].tolist()])
        tally.add_part(probabilities.reshape(-1, tally.classes), is_class[whole])
        some_divide |= not whole.all()
    return view.where(f"{leaf} < 0") if some_divide else None


class _ViewConditions:
    """`Conditions` on a view's columns, where a date is a number and a category is its position."""

    def __init__(self, view: View, model: Forest) -> None:
        self._db = view.db
        self._columns = {feature.name: f"x{n}" for n, feature in enumerate(view.features)}
        self._positions = {
            name: {value: position for position, value in enumerate(values)}
            for name, values in model.categories.items()
        }

    def number(self, value: float) -> str:
        return self._db.sql("CAST(_number AS DOUBLE)", number=double(value))

    def compared(self, name: str, operator: str, threshold: float, *, dates: bool) -> str:
        return f"{self._columns[name]} {operator} {double(threshold)}"

    def is_known(self, name: str) -> str:
        return f"{self._columns[name]} IS NOT NULL"

    def among(self, name: str, values: Sequence[str]) -> str:
        """Neighbouring positions are tested as one range."""
        positions = sorted(self._positions[name][value] for value in values)
        if len(positions) == 1:
            return f"{self._columns[name]} = {positions[0]}"
        ranges = []
        for _, run in groupby(enumerate(positions), lambda pair: pair[1] - pair[0]):
            neighbours = [position for _, position in run]
            ranges.append(f"{self._columns[name]} BETWEEN {neighbours[0]} AND {neighbours[-1]}")
        return chained(ranges, " OR ") if ranges else "FALSE"


def _grouped(
    view: View, terms: Sequence[str], classes: int
) -> Iterator[tuple[NDArray[np.float64], NDArray[np.uint64]]]:
    """Batches of (groups, terms) values, and of (groups, classes + 1) numbers of rows."""
    named = {f"s{n}": term for n, term in enumerate(terms)}
    query = view.db.sql(
        "SELECT _scores, y, COUNT(*) FROM _rows GROUP BY _scores, y",
        scores=", ".join(named),
        rows=view.select(range(len(view.features)), **named),
    )
    for batch in view.db.batches(query):
        found = np.array(batch, np.float64)
        is_class = found[:, -2:-1] == np.arange(classes + 1)
        yield found[:, :-2], (is_class * found[:, -1:]).astype(np.uint64)
