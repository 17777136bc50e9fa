"""A table's rows as numbers, for queries to select from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ppdt_core.learning.sampling import Keys
from ppdt_core.model.schema import Feature
from ppdt_party.site.dataset import FoldChoice
from ppdt_party.site.in_place.columns import Summary
from ppdt_party.site.in_place.database import Database
from ppdt_party.site.in_place.draws import Draws
from ppdt_party.site.in_place.terms import Term, select


@dataclass(frozen=True)
class View:
    """The rows that have a label, as `y`. Feature n is `xn`: a number, or a category's place."""

    db: Database
    features: Sequence[Feature]
    columns: Sequence[Summary]  # of each feature
    terms: Sequence[Term]
    label: Term
    weight: Term | None
    draws: Callable[[bool], Draws]  # by ID, or in any way
    draws_by_person: Callable[[], Draws]
    source: str | None = None
    drawn: Mapping[str, Term] = field(default_factory=dict)
    condition: str = "TRUE"
    carried: Sequence[str] = ()  # columns of the source that are passed on as they are
    as_bins: frozenset[int] = frozenset()  # the features whose `xn` is the number of their bin

    def select(self, features: Collection[int], **more: str) -> str:
        """`more` may use the features, `y`, `weight` and what is drawn."""
        terms = {f"x{n}": self.terms[n] for n in sorted(features)} | {"y": self.label, **self.drawn}
        terms |= {name: Term(name) for name in self.carried}
        if self.weight:
            terms["weight"] = self.weight
        return self.db.sql(
            "(SELECT _terms FROM _rows WHERE y IS NOT NULL AND _condition) AS t",
            terms=", ".join([*terms, *(f"{sql} AS {name}" for name, sql in more.items())]),
            rows=select(self.db, terms, self.source),
            condition=self.condition,
        )

    def where(self, condition: str) -> "View":
        return replace(self, condition=f"{self.condition} AND {condition}")

    def with_drawn(self, draws: Draws, **terms: Term) -> "View":
        return replace(self, source=draws.source, drawn={**self.drawn, **terms})

    def with_folds(self, keys: Keys, count: int) -> "View":
        draws = self.draws_by_person()
        return self.with_drawn(draws, fold=draws.folds(keys, count))

    def of_fold(self, fold: FoldChoice, *, held: bool) -> "View":
        """The rows that it holds out, or the others."""
        if fold.leaves_me_out is not None:
            return self.where(str(fold.leaves_me_out == held).upper())
        view = self.with_folds(fold.keys, fold.count)
        return view.where(f"fold {'=' if held else '<>'} {fold.number}")
