"""python -m benchmarks [SUITE...] prints Markdown tables. docs/performance.md has the method."""

import argparse
import math
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks import (
    accuracy,
    growth,
    in_place,
    inference,
    matching,
    membership,
    operations,
    relay,
    serving,
    soak,
    targets,
    xgboost_peer,
)
from benchmarks.measure import Bench


def _judging(chosen: Mapping[str, targets.Target]) -> Callable[[argparse.Namespace], None]:
    return lambda arguments: targets.run(bench, chosen, arguments.only, arguments.repeats)


SUITES: dict[str, Callable[[argparse.Namespace], None]] = {
    "targets": _judging(targets.TARGETS),
    "growth": lambda arguments: growth.run(
        bench, growth.TENFOLD, arguments.only, growth.MOST_GROWTH, arguments.plot
    ),
    "breadth": lambda arguments: growth.run(bench, growth.BREADTH, arguments.only, math.inf),
    "floor": _judging(targets.UNDER_A_FLOOR),
    "wide-area": _judging(targets.WIDE_AREA),
    "relay": lambda arguments: relay.run(arguments.only, arguments.repeats),
    "large": _judging(targets.LARGE),
    "in-place": lambda arguments: in_place.run(arguments.only),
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
parser.add_argument("--repeats", type=int, default=3, help="of each work")
parser.add_argument("--only", default="", help="the works whose name has this pattern")
parser.add_argument("--raw", type=Path, help="a file to which to append each result as JSON")
parser.add_argument("--plot", type=Path, help="where to draw the growth")
parser.add_argument("--requests", type=int, default=100_000, help="of the soak")
given = parser.parse_args()
if unknown := set(given.suites) - {"all", *SUITES}:
    parser.error(f"no such suite: {', '.join(unknown)}")
bench = Bench(given.repeats, given.raw)
for suite in SUITES if "all" in given.suites else given.suites or ["targets"]:
    with bench:
        SUITES[suite](given)
    print()
