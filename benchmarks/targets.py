"""The works that have targets, and one way to judge them all.

Works on one federation are listed together, so that they share its daemons.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from benchmarks.measure import HEADINGS, Bench, Cost, fit_seconds
from benchmarks.works import (
    ADULT,
    CAR,
    CATEGORIES,
    DEPTH_6,
    MILLION,
    Federation,
    Source,
    Synthetic,
    Work,
    table_of,
)
from ppdt_core.learning.options import Partition, TrainingOptions, under_floor

ROWS, COLUMNS = Partition.HORIZONTAL, Partition.VERTICAL
WHOLE_TREE, BOOST_30 = TrainingOptions(), TrainingOptions(boost=30)
FLOOR, ALLOWANCE_FOR_FLOOR = 5, 1.5  # the latter in boosting
MOST_ESTIMATE_ERROR = 2  # as a factor, either way


@dataclass(frozen=True)
class Target:
    """A work, and the most that it may cost."""

    work: Work
    fits: float = math.inf  # its time, over scikit-learn's
    traffic: float = math.inf  # GB
    memory: float = math.inf  # GB at a party
    rounds: float = math.inf
    level_rounds: float = math.inf
    seconds: float = math.inf
    trainings: float = math.inf  # a validation's rounds, over one training's
    fitted: Source | None = None  # the table that scikit-learn fits, if not the work's own
    after_matching: bool = False  # whether `fits` and `traffic` leave out the matching


def _one_tree(federation: Federation, fits: float, traffic: float, memory: float) -> Target:
    work = Work(federation, DEPTH_6 if isinstance(federation.source, Synthetic) else WHOLE_TREE)
    return Target(work, fits, traffic, memory, level_rounds=80 if federation.dealer else 300)


def _at_both_floors(name: str, target: Target) -> dict[str, Target]:
    floored = replace(
        target,
        work=replace(target.work, options=under_floor(target.work.options, FLOOR)),
        fits=target.fits * ALLOWANCE_FOR_FLOOR,
        traffic=target.traffic * ALLOWANCE_FOR_FLOOR,
        rounds=target.rounds * ALLOWANCE_FOR_FLOOR,
    )
    return {name: target, f"{name}, floor {FLOOR}": floored}


def _validations(partition: Partition) -> dict[str, Target]:
    federation = Federation(Synthetic(2_000, 6, 16), partition)
    return {
        f"five folds of {name}: 2,000 rows, {partition}": Target(
            Work(federation, options, folds=5), trainings=1.5
        )
        for name, options in (("one tree", DEPTH_6), ("boost 10", TrainingOptions(boost=10)))
    }


def _alone(source: Source, partition: Partition = COLUMNS) -> Federation:
    return Federation(source, partition, dealer=False)


_100K = Synthetic(100_000)
_140K = Federation(Synthetic(140_000, 23, values=10), COLUMNS, dealer=False, first_columns=7)
TARGETS = {
    "one tree: adult, horizontal": _one_tree(Federation(ADULT, ROWS), 125, 3.6, 0.8),
    "one tree: adult, horizontal, floor 5": Target(
        Work(Federation(ADULT, ROWS), under_floor(WHOLE_TREE, FLOOR)), 40, 1, 0.8
    ),
    **_at_both_floors(
        "boost 30: adult, horizontal",
        Target(Work(Federation(ADULT, ROWS), BOOST_30), 60, 0.3, 0.8, rounds=4_500),
    ),
    "one tree: adult, vertical": _one_tree(Federation(ADULT, COLUMNS), 90, 2.3, 0.8),
    **_at_both_floors(
        "boost 30: adult, vertical",
        Target(Work(Federation(ADULT, COLUMNS), BOOST_30), 200, 3, 0.8, rounds=4_500),
    ),
    "one tree, no dealer: adult, vertical": _one_tree(_alone(ADULT), 1100, 7.5, 0.8),
    **_at_both_floors(
        "boost 30, no dealer: adult, vertical",
        Target(Work(_alone(ADULT), BOOST_30), 500, 5, 0.8, rounds=10_000),
    ),
    "one tree, no dealer: car, vertical": _one_tree(_alone(CAR), math.inf, 0.015, 0.8),
    "one tree: 2,000 categories, horizontal": _one_tree(
        Federation(CATEGORIES, ROWS), math.inf, 0.4, 0.8
    ),
    **_validations(ROWS),
    **_validations(COLUMNS),
    "one tree: synthetic 100k, vertical": _one_tree(Federation(_100K, COLUMNS), 7, 0.13, 0.4),
    "one tree, no dealer: synthetic 100k, vertical": _one_tree(_alone(_100K), 40, 0.5, 1.2),
    **_at_both_floors(
        "boost 30, no dealer: synthetic 10k, vertical",
        Target(Work(_alone(Synthetic(10_000)), BOOST_30), 12, 1.5, rounds=10_000, fitted=MILLION),
    ),
    **_at_both_floors(
        "boost 10, no dealer: 140,000 rows, 7 and 16 columns",
        Target(
            Work(_140K, TrainingOptions(boost=10)), 30, 7.5, fitted=MILLION, after_matching=True
        ),
    ),
    "one tree: synthetic 1M, horizontal": _one_tree(Federation(MILLION, ROWS), 0.55, 0.04, 0.5),
    "one tree, no dealer: synthetic 1M, horizontal": _one_tree(_alone(MILLION, ROWS), 3, 0.3, 1.2),
    "one tree: synthetic 1M, vertical": _one_tree(Federation(MILLION, COLUMNS), 2.5, 1, 1.2),
    "boost 2: synthetic 1M, vertical": Target(
        Work(Federation(MILLION, COLUMNS), TrainingOptions(boost=2)), memory=3
    ),
}
WIDE_AREA = {
    f"one tree at 40 ms and 100 Mbit/s: synthetic 100k, {partition}": Target(
        Work(Federation(_100K, partition, delayed=True), DEPTH_6), seconds=15
    )
    for partition in Partition
} | {
    "boost 30 at 40 ms and 100 Mbit/s: adult, horizontal": Target(
        Work(Federation(ADULT, ROWS, delayed=True), BOOST_30)
    )
}
# These last are measured, but only their estimates are judged.
UNDER_A_FLOOR = {
    f"one tree{'' if dealer else ', no dealer'}: {name}, {partition}, floor {FLOOR}": Target(
        Work(Federation(source, partition, dealer), under_floor(options, FLOOR))
    )
    for name, source, options in (("synthetic 100k", _100K, DEPTH_6), ("adult", ADULT, WHOLE_TREE))
    for partition, dealer in ((ROWS, True), (COLUMNS, True), (COLUMNS, False))
}
LARGE = {
    "one tree: 1M rows, 20 real columns, vertical": Target(
        Work(Federation(Synthetic(1_000_000, 20, values=None), COLUMNS), DEPTH_6)
    )
}


def run(bench: Bench, targets: Mapping[str, Target], only: str, repeats: int) -> None:
    print(f"| Work | {HEADINGS} | Fits | Notes | Targets missed |")
    for name, target in targets.items():
        if not re.search(only, name):
            continue
        work, notes = target.work, []
        if table_of(work.federation.source) is None:
            print(f"| {name} | skipped |")
            continue
        found = bench.measure(name, work)
        cost, trainings = Cost(found.seconds, found.bytes_sent), 1.0
        if target.after_matching:
            cost = Cost(*(whole - part for whole, part in zip(cost, found.matching, strict=True)))
            notes.append(f"{cost} after matching")
        if work.folds:
            one = bench.measure(f"{name}, one training", replace(work, folds=None))
            trainings = found.rounds / one.rounds
            notes.append(f"{trainings:.2f} times one training's {one.rounds:,} rounds")
        fitted = target.fitted or work.federation.source
        options = DEPTH_6 if isinstance(fitted, Synthetic) else WHOLE_TREE
        fits = cost.seconds / fit_seconds(fitted, options, repeats)
        limits = {
            "fits": (fits, target.fits),
            "seconds": (found.seconds, target.seconds),
            "GB sent": (cost.bytes_sent / 1e9, target.traffic),
            "GB of memory": (max(found.peaks) / 1e9, target.memory),
            "rounds": (found.rounds, target.rounds),
            "rounds in a level": (found.level_rounds, target.level_rounds),
            "trainings' rounds": (trainings, target.trainings),
        }
        missed = [f"{most:,g} {unit}" for unit, (used, most) in limits.items() if used > most]
        if found.same_tree is False:
            missed.append("the plain trainer's model")
        if not work.federation.delayed:  # The estimate is for a fast network.
            missed += wrong_estimates(found.estimate, Cost(found.seconds, found.bytes_sent))
        cells = name, found, f"{fits:.2f}", "; ".join(notes), "; ".join(missed) or "none"
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def wrong_estimates(estimate: Cost, measured: Cost) -> Iterator[str]:
    factors = {
        "time": estimate.seconds / measured.seconds,
        "traffic": estimate.bytes_sent / measured.bytes_sent,
    }
    for name, factor in factors.items():
        if not 1 / MOST_ESTIMATE_ERROR <= factor <= MOST_ESTIMATE_ERROR:
            yield f"the estimate is {factor:.2f} times the {name}"
