"""Each row's scores so far, as SQL.

A score is its baseline plus a term for each tree, so a query gets slower with every round. Every
few rounds the engine therefore copies the rows with their scores, and later queries start from
there. The copy only saves time: the table and the trees give the same whole numbers without it.

A copy has each row's bins, label, weight and scores. Under `--subsample` it has the IDs too. The
first copies of a wide table also have cells, since each copy bins only some more of the columns.
Each model of a validation has its own copy, and two while one replaces the other.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from ppdt_core.errors import DataError
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.learning.boosting.formulas import Numbers, shape_of
from ppdt_core.learning.boosting.growth import Tests
from ppdt_core.model.schema import NominalFeature
from ppdt_core.model.shape import children_of
from ppdt_party.site.in_place.database import COLUMNS_A_QUERY, Copy, CopyLostError
from ppdt_party.site.in_place.draws import Draws
from ppdt_party.site.in_place.gradients import whole
from ppdt_party.site.in_place.sql import bin_of, choice, double, total
from ppdt_party.site.in_place.terms import Term
from ppdt_party.site.in_place.view import View

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

ROUNDS_A_COPY = 4  # A copy costs about as much as the passes of one round.


class RunningScores:
    """One model's. Its copies are its own, so several models can grow side by side."""

    def __init__(self, table: View, draws: Draws | None, baselines: Numbers) -> None:
        """`draws` are those of the rounds' samples, if there are any."""
        self._of_table, self._baselines = (table, draws), baselines
        self._rounds: list[tuple[Sequence[Tests], Sequence[Numbers]]] = []
        self._copy: Copy | None = None
        self._can_copy = True
        self.drop_copy()

    @property
    def rounds(self) -> int:
        return len(self._rounds)

    def sql(self) -> list[str]:
        """Of each score. It needs the view's `carried` columns and its `tested` features."""
        return list(map(total, self._terms))

    def add(self, trees: Sequence[Tests], values: Sequence[Numbers]) -> None:
        self._rounds.append((trees, values))
        self._add_terms(trees, values)

    def goes_left(self, test: TwoWay) -> str:
        feature, subject = self.view.features[test.column], f"x{test.column}"
        conditions = [f"{subject} IS NULL"] if test.missing_left else []
        if test.stop:
            if isinstance(feature, NominalFeature):
                conditions.append(f"{subject} = {test.start}")
            elif test.column in self.view.as_bins:
                conditions.append(f"{subject} < {test.stop}")
            else:
                conditions.append(f"{subject} <= {double(feature.edges[test.stop - 1])}")
        return " OR ".join(conditions)

    def ask(self, query: Callable[[], Answer]) -> Answer:
        """If the engine has lost the copy, `query` is called again, with the table as the view."""
        try:
            return query()
        except CopyLostError:
            if self._copy is None:
                raise
        self.drop_copy()
        return query()

    def copy_if_due(self) -> None:
        if not self._can_copy or len(self._terms[0]) <= ROUNDS_A_COPY:
            return
        try:
            self.ask(self._make_copy)
        except (DataError, OSError) as error:
            # There may be no room for it. Any fault of the table's stops the next query too.
            self._can_copy = False
            log.warning("Boosting goes on more slowly, since its scores cannot be kept: %s", error)

    def drop_copy(self) -> None:
        """Go back to the table and all the trees."""
        self._start_from(None, *self._of_table, list(map(whole, self._baselines.tolist())))
        for trees, values in self._rounds:
            self._add_terms(trees, values)

    def _start_from(
        self, copy: Copy | None, view: View, draws: Draws | None, scores: Sequence[str]
    ) -> None:
        earlier, self._copy, self.view, self.draws = self._copy, copy, view, draws
        self._terms = [[score] for score in scores]  # Each tree since then adds one.
        self.tested: set[int] = set()  # the features of those trees
        if earlier:
            earlier.drop()

    def _add_terms(self, trees: Sequence[Tests], values: Sequence[Numbers]) -> None:
        for terms, tests, by_node in zip(self._terms, trees, values, strict=True):
            # A node's children come after it, so the tree is written from its end.
            below = list(map(str, by_node.tolist()))
            for number, children in reversed(list(enumerate(children_of(shape_of(tests))))):
                if test := tests[number]:
                    self.tested.add(test.column)
                    below[number] = choice(self.goes_left(test), *(below[k] for k in children))
            terms.append(whole(below[0]))

    def _make_copy(self) -> None:
        """Feature n becomes its bin `bn`.

        One query can find the bins of only so many features. The others keep their cells, on which
        their terms work as before, until the next copy.
        """
        view, draws = self.view, self.draws
        unbinned = [n for n in range(len(view.features)) if n not in view.as_bins]
        binned = view.as_bins.union(unbinned[:COLUMNS_A_QUERY])
        cells = [view.columns[n].cells.name for n in unbinned[COLUMNS_A_QUERY:]]
        scores = {f"score{k}": sql for k, sql in enumerate(self.sql())}
        columns = {f"b{n}": _bin(view, n) for n in sorted(binned)} | scores
        passed_on = ["y", *cells, *(["weight"] if view.weight else [])]
        view = replace(view, carried=[*view.carried, *cells])
        if draws:
            view = view.with_drawn(draws, who=Term(draws.name))
            passed_on.append("who")
        listed = [*passed_on, *(f"{sql} AS {name}" for name, sql in columns.items())]
        query = f"SELECT {', '.join(listed)} FROM {view.select(binned | self.tested)}"
        if (copy := view.db.copy(query, len(listed))) is None:
            self._can_copy = False
            return
        copied = replace(
            view,
            source=copy.relation,
            terms=[Term(f"b{n}") if n in binned else term for n, term in enumerate(view.terms)],
            as_bins=binned,
            label=Term("y"),
            weight=view.weight and Term("weight"),
            carried=list(scores),
            drawn={},
            condition="TRUE",  # Only the rows that met it were copied.
        )
        self._start_from(copy, copied, draws and draws.moved("who", copy.relation), list(scores))


def _bin(view: View, n: int) -> str:
    feature, sql = view.features[n], f"x{n}"
    if not (isinstance(feature, NominalFeature) or n in view.as_bins):
        sql = choice(f"{sql} IS NOT NULL", bin_of(sql, feature.edges.tolist()))
    return f"CAST({sql} AS INT)"
