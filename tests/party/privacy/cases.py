"""Small federations that between them take every path of a job under `shares`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.study import Study
from ppdt_core.learning.options import TrainingOptions, under_floor
from ppdt_core.tables.column_reading import ColumnReading
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import NumericColumn
from ppdt_party.site.site import Leniency
from tests.support.federation import by_columns, by_rows, with_ids
from tests.support.simulator.stand_in import federation_of
from tests.support.tables import table_from


class Case(NamedTuple):
    """p1 and p2 hold. With a dealer, p3 deals, or a party without a table if there are only two."""

    partition: str
    owners: int
    boost: int = 0  # rounds; 0 for one tree
    dealer: bool = True
    classes: int = 2  # 0 for a regression
    class_at: tuple[int, ...] = (-1,)
    group_at: tuple[int, ...] = ()  # the vertical parties whose group puts the records in threes
    weighted: bool = False
    same_ids: bool = False
    rows: int = 120
    floor: int = Policy().min_branch
    settings: tuple = ()  # pairs of a training option and its value
    study: Study | None = None  # its filter may name any column, and `ward` and `year` too

    @property
    def options(self):
        stated = {"boost": self.boost, "max_bins": 6, "max_depth": 2 if self.boost else None}
        stated |= {"objective": None if self.classes else "regression", **dict(self.settings)}
        return under_floor(TrainingOptions(**stated), self.floor)

    def federation(self, seed=0):
        table = secret_table(self.rows, self.classes, seed, weighted=self.weighted)
        if self.partition == "horizontal":
            blocks = np.split(np.arange(self.rows), [30, 55, 85][: self.owners - 1])
            parts = zip(by_rows(table, blocks), blocks, strict=True)
            tables = [with_ids(part, list(map(str, rows))) for part, rows in parts]
        else:
            tables = by_columns(table, self.owners, self.class_at, seed)
            tables = [self._vertical_part(part, k, table) for k, part in enumerate(tables)]
        tables = [with_own_reading(part, k) for k, part in enumerate(tables)]
        if self.study:
            tables = [self._cohort(part, k) for k, part in enumerate(tables)]
        # Unlike a stand-in's, these parties put their real spans into the check of scales.
        leniency = Leniency(local_values=("region", "plan"))
        return federation_of(
            tables,
            self.partition,
            self.floor,
            dealer=self.dealer,
            leniency=leniency,
            study=self.study,
        )

    def _cohort(self, part, place):
        """On vertical data p1 has the two columns that only filter."""
        names, keeps = {c.name for c in (*part.features, part.label) if c}, np.ones(part.rows, bool)
        if self.partition == "horizontal" or place == 0:
            names |= {"ward", "year"}
            keeps &= np.array(row_ids(part), int) % 17 != 2
        for column in part.features:
            if column.name in self.study.where:
                keeps &= column.numbers >= self.study.where[column.name].at_least
        cohort = part.with_rows(np.flatnonzero(keeps))
        cohort = cohort.with_features(self.study.columns)
        return replace(cohort, study_keys=frozenset(names & set(self.study.named_columns)))

    def _vertical_part(self, part, place, whole):
        """Each party lacks a few records of its own choosing, all from 100 on."""
        numbers = np.array(row_ids(part), int)
        if part.label:
            labelled = whole.at(numbers)
            part = replace(part, outcome=labelled.outcome, weights=labelled.weights)
        lacking = [] if self.same_ids else 100 + 4 * place + np.arange(5 - place)
        kept = np.flatnonzero(~np.isin(numbers, lacking))
        part = with_ids(part.at(kept), list(map(str, numbers[kept])))
        if place in self.group_at:
            (people,) = with_ids(part, list(map(str, numbers[kept] // 3))).ids
            part = replace(part, groups=(replace(people, name="person"),))
        return part


def with_own_reading(table, place):
    """Each party has its own headers, and its own code for missing."""
    readings = {
        column.name: ColumnReading(header=f"{column.name} {place}", missing=(f"-9{place}",))
        for column in table.features
    }
    return replace(table, readings=readings)


def secret_table(count, classes, seed, *, weighted):
    """Numbers and categories with gaps, and a few rows without a class.

    `spend` has one heavy value, and more values than bins. One `region` is too rare to be named,
    and another is too light to have a branch at most nodes.
    """
    rng = np.random.default_rng(seed)
    age, visits, region, plan = (rng.integers(0, size, count) for size in (40, 5, 4, 3))
    region[[5, 60, 110]], region[40:47] = 4, 5
    spend = np.where(rng.random(count) < 0.5, 0, rng.normal(20, 30, count).round(1))
    outcome = age / 20 + (region == 1) + visits / 3 + (plan == 2) + rng.normal(0, 0.3, count)
    label = np.searchsorted(
        np.quantile(outcome, np.arange(1, classes or 2) / (classes or 2)), outcome
    )
    columns = [age, spend, [f"r{k}" for k in region], visits, [f"p{k}" for k in plan]]
    cells = [[None if rng.random() < 0.08 else cell for cell in column] for column in columns]
    labels = [None if classes and row % 25 == 24 else f"k{k}" for row, k in enumerate(label)]
    rows = list(zip(*cells, labels, strict=True))
    names = ["age", "spend", "region", "visits", "plan", "class"]
    table = table_from(names, rows, ["age", "spend", "visits"])
    return replace(
        table,
        outcome=None if classes else NumericColumn("class", outcome * 100),
        weights=NumericColumn("weight", rng.uniform(0.5, 9, count)) if weighted else None,
    )
