"""Small federations that between them take every path of a boosted job."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import NumericColumn
from tests.support.federation import Federation, by_columns, by_rows, with_ids
from tests.support.tables import table_from

ROWS = 120


class Case(NamedTuple):
    """p1 and p2 hold. With a dealer, p3 deals, or a party without a table if there are only two."""

    partition: str
    owners: int
    dealer: bool = True
    classes: int = 2  # 0 for a regression
    class_at: tuple[int, ...] = (-1,)
    weighted: bool = False
    same_ids: bool = False
    settings: tuple = ()  # pairs of a training option and its value

    @property
    def options(self):
        stated = {"boost": 2, "max_depth": 2, "max_bins": 6, **dict(self.settings)}
        return TrainingOptions(**stated, objective=None if self.classes else "regression")

    def federation(self, seed=0):
        table = secret_table(self.classes, seed, weighted=self.weighted)
        if self.partition == "horizontal":
            blocks = np.split(np.arange(ROWS), [18, 45, 70][: self.owners - 1])
            parts = zip(by_rows(table, blocks), blocks, strict=True)
            tables = [with_ids(part, list(map(str, rows))) for part, rows in parts]
        else:
            tables = by_columns(table, self.owners, self.class_at, seed)
            tables = [self._vertical_part(part, k, table) for k, part in enumerate(tables)]
        return Federation(tables, self.partition, dealer=self.dealer)

    def _vertical_part(self, part, place, whole):
        """Each party lacks a few records of its own choosing, all from 100 on."""
        numbers = np.array(row_ids(part), int)
        if part.label:
            labelled = whole.at(numbers)
            part = replace(part, outcome=labelled.outcome, weights=labelled.weights)
        lacking = [] if self.same_ids else 100 + 4 * place + np.arange(5 - place)
        kept = np.flatnonzero(~np.isin(numbers, lacking))
        return with_ids(part.at(kept), list(map(str, numbers[kept])))


def secret_table(classes, seed, *, weighted):
    """Numbers and categories with gaps. `spend` has one heavy value, and more values than bins."""
    rng = np.random.default_rng(seed)
    age, visits, region, plan = (rng.integers(0, size, ROWS) for size in (40, 5, 4, 3))
    spend = np.where(rng.random(ROWS) < 0.5, 0, rng.normal(20, 30, ROWS).round(1))
    outcome = age / 20 + (region == 1) + visits / 3 + (plan == 2) + rng.normal(0, 0.3, ROWS)
    label = np.searchsorted(
        np.quantile(outcome, np.arange(1, classes or 2) / (classes or 2)), outcome
    )
    columns = [age, spend, [f"r{k}" for k in region], visits, [f"p{k}" for k in plan]]
    cells = [[None if rng.random() < 0.08 else cell for cell in column] for column in columns]
    rows = list(zip(*cells, [f"k{k}" for k in label], strict=True))
    names = ["age", "spend", "region", "visits", "plan", "class"]
    table = table_from(names, rows, ["age", "spend", "visits"])
    return replace(
        table,
        outcome=None if classes else NumericColumn("class", outcome * 100),
        weights=NumericColumn("weight", rng.uniform(0.5, 9, ROWS)) if weighted else None,
    )
