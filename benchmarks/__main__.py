"""python -m benchmarks [SUITE...] prints Markdown tables. docs/performance.md has the method."""

import argparse
import math
import re
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks import (
    accuracy,
    boosting,
    growth,
    in_place,
    inference,
    matching,
    membership,
    operations,
    relay,
    serving,
    soak,
    xgboost_peer,
)
from benchmarks.measure import HEADINGS, measure
from benchmarks.tables import many_categories, reference, synthetic
from ppdt_core.learning.options import Partition, TrainingOptions

ROWS, COLUMNS = Partition.HORIZONTAL, Partition.VERTICAL
DEPTH_6 = TrainingOptions(max_depth=6)


class Target(NamedTuple):
    table: int | tuple[str, str] | None  # synthetic rows, a reference file and its class, or codes
    partition: Partition
    fits: float  # the most time, in scikit-learn's fits
    traffic: float  # GB
    memory: float  # GB at a party


ADULT, CAR = ("adult.csv.gz", "income"), ("car.csv", "class")
TARGETS = {
    "synthetic 1M, horizontal": Target(1_000_000, ROWS, 0.4, 0.04, 0.5),
    "synthetic 100k, vertical": Target(100_000, COLUMNS, 4, 0.08, 0.4),
    "synthetic 1M, vertical": Target(1_000_000, COLUMNS, 1.5, 0.55, 1.2),
    "adult, horizontal": Target(ADULT, ROWS, 100, 2.5, 0.8),
    "adult, vertical": Target(ADULT, COLUMNS, 80, 2.2, 0.8),
    "2,000 categories, horizontal": Target(None, ROWS, math.inf, 0.4, 0.8),
    "no dealer: synthetic 100k, vertical": Target(100_000, COLUMNS, 40, 0.5, 1.2),
    "no dealer: synthetic 1M, horizontal": Target(1_000_000, ROWS, 3, 0.3, 1.2),
    "no dealer: adult, vertical": Target(ADULT, COLUMNS, 1100, 7.5, 0.8),
    "no dealer: car, vertical": Target(CAR, COLUMNS, math.inf, 0.015, 0.8),
}
MOST_ROUNDS_A_LEVEL = {True: 80, False: 300}  # with a dealer, and without


def targets(arguments: argparse.Namespace) -> None:
    print(f"| Work | {HEADINGS} | Targets missed |")
    for name, (source, partition, fits, traffic, memory) in TARGETS.items():
        if not re.search(arguments.only, name):
            continue
        made_up, dealer = isinstance(source, int), "no dealer" not in name
        table = (
            synthetic(source) if made_up else reference(*source) if source else many_categories()
        )
        if table is None:
            print(f"| {name} | skipped |")
            continue
        options = DEPTH_6 if made_up else TrainingOptions()
        found = measure(
            table, partition, options, parties=2 + dealer, repeats=arguments.repeats, dealer=dealer
        )
        met = {
            "time": found.seconds <= fits * found.scikit_learn,
            "traffic": found.bytes_sent <= traffic * 1e9,
            "memory": max(found.peaks) <= memory * 1e9,
            "rounds": found.level_rounds <= MOST_ROUNDS_A_LEVEL[dealer],
        }
        missed = ", ".join(target for target, holds in met.items() if not holds)
        print(f"| {name} | {found} | {missed or 'none'} |", flush=True)


def wide_area(_: argparse.Namespace) -> None:
    print(f"| At 40 ms and 100 Mbit/s | {HEADINGS} |")
    for partition in Partition:
        found = measure(synthetic(100_000), partition, DEPTH_6, delayed=True)
        print(f"| synthetic 100k, {partition} | {found} |", flush=True)


def under_a_floor(_: argparse.Namespace) -> None:
    print(f"| With a floor of 5 | {HEADINGS} |")
    works = [("synthetic 100k", synthetic(100_000), 6), ("adult", reference(*ADULT), None)]
    for (name, table, depth), dealer in product(works, (True, False)):
        options = TrainingOptions(min_branch=5, max_depth=depth)
        for partition in Partition if dealer else [COLUMNS]:
            found = table and measure(table, partition, options, parties=2 + dealer, dealer=dealer)
            work = f"{'' if dealer else 'no dealer: '}{name}, {partition}"
            print(f"| {work} | {found or 'skipped'} |", flush=True)


def large(_: argparse.Namespace) -> None:
    found = measure(synthetic(1_000_000, 20, values=None), COLUMNS, DEPTH_6)
    print(f"| Work | {HEADINGS} |\n| 1M rows, 20 real columns, vertical | {found} |")


SUITES: dict[str, Callable[[argparse.Namespace], None]] = {
    "targets": targets,
    "boosting": lambda arguments: boosting.run(arguments.only, arguments.repeats),
    "growth": lambda arguments: growth.run(arguments.plot),
    "floor": under_a_floor,
    "wide-area": wide_area,
    "relay": lambda arguments: relay.run(arguments.only, arguments.repeats),
    "large": large,
    "in-place": lambda _: in_place.run(),
    "matching": lambda arguments: matching.run(arguments.only),
    "membership": lambda _: membership.run(),
    "prediction": lambda _: operations.prediction(),
    "boosted-prediction": lambda _: operations.boosted_prediction(),
    "soak": lambda arguments: soak.run(arguments.requests),
    "serving": lambda arguments: serving.run(arguments.only),
    "commutative": lambda _: operations.commutative(),
    "xgboost": lambda _: xgboost_peer.run(),
    "accuracy": lambda _: accuracy.run(),
    "inference": lambda _: inference.run(),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "suites", nargs="*", metavar="SUITE", help=f"all, or any of {', '.join(SUITES)}"
)
parser.add_argument("--repeats", type=int, default=3, help="of each target")
parser.add_argument(
    "--only", default="", help="the targets or matchings whose name has this pattern"
)
parser.add_argument("--plot", type=Path, help="where to draw the growth")
parser.add_argument("--requests", type=int, default=100_000, help="of the soak")
given = parser.parse_args()
if unknown := set(given.suites) - {"all", *SUITES}:
    parser.error(f"no such suite: {', '.join(unknown)}")
for suite in SUITES if "all" in given.suites else given.suites or ["targets", "boosting"]:
    SUITES[suite](given)
    print()
