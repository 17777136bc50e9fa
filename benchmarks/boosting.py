"""Boosted trainings on real daemons, against their targets."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from benchmarks.measure import HEADINGS, measure, scikit_learn_seconds
from benchmarks.tables import reference, synthetic
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.table import Table


class Target(NamedTuple):
    table: Callable[[], Table | None]
    rounds: int
    fits: float  # the most time, in scikit-learn's fits: of adult, or else of synthetic 1M
    traffic: float  # GB
    memory: float = math.inf  # GB at a party


ADULT = partial(reference, "adult.csv.gz", "income")
TARGETS = {
    "adult, horizontal": Target(ADULT, 30, 60, 0.3, 0.8),
    "adult, vertical": Target(ADULT, 30, 200, 3, 0.8),
    "no dealer: adult, vertical": Target(ADULT, 30, 500, 5, 0.8),
    "no dealer: synthetic 10k, vertical": Target(partial(synthetic, 10_000), 30, 12, 1.5),
    "no dealer: 140,000 rows of 23 columns, vertical": Target(
        partial(synthetic, 140_000, 23, values=10), 10, 30, 7.5
    ),
    "synthetic 1M, vertical": Target(partial(synthetic, 1_000_000), 2, math.inf, math.inf, 3),
}
MOST_ROUNDS = {True: 4_500, False: 10_000}  # of --boost 30, with a dealer and without


def run(only: str, repeats: int) -> None:
    million_rows = scikit_learn_seconds(synthetic(1_000_000), TrainingOptions(max_depth=6))
    print(f"A fit of synthetic 1M takes {million_rows:.2f} s.\n")
    print(f"| Work | Rounds of boosting | {HEADINGS} | Targets missed |")
    for name, target in TARGETS.items():
        if not re.search(only, name):
            continue
        if (table := target.table()) is None:
            print(f"| {name} | skipped |")
            continue
        dealer = "no dealer" not in name
        partition = Partition.HORIZONTAL if "horizontal" in name else Partition.VERTICAL
        options = TrainingOptions(boost=target.rounds)
        found = measure(
            table, partition, options, parties=2 + dealer, repeats=repeats, dealer=dealer
        )
        if target.table is not ADULT:
            found = replace(found, scikit_learn=million_rows)
        met = {
            "time": found.seconds <= target.fits * found.scikit_learn,
            "traffic": found.bytes_sent <= target.traffic * 1e9,
            "memory": max(found.peaks) <= target.memory * 1e9,
            "rounds": target.rounds != 30 or found.rounds <= MOST_ROUNDS[dealer],
        }
        missed = ", ".join(each for each, holds in met.items() if not holds)
        print(f"| {name} | {target.rounds} | {found} | {missed or 'none'} |", flush=True)
