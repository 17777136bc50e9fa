"""Matching IDs and training to depth 1 on them, with no dealer. Each party has two columns."""

import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measure import Cost, peak_bytes, read_estimate, scikit_learn_seconds
from benchmarks.tables import synthetic
from benchmarks.targets import wrong_estimates
from ppdt_core.learning.options import Match, Partition, TrainingOptions
from ppdt_miner import Miner
from ppdt_miner.rehearsal.cutting import cut
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.rehearsal.folder import lay_out

MILLION = 1_000_000
# Each party's IDs, and those that all have.
CASES = {
    "100k, two parties": ((100_000,) * 2, 75_000),
    "1M, two parties": ((MILLION,) * 2, 750_000),
    "1M, three parties": ((MILLION,) * 3, 750_000),
    "10k against 5M": ((10_000, 5 * MILLION), 7_500),
}
MOST_FITS, MOST_TRAFFIC, MOST_MEMORY = 40, 4e9, 3e9  # for 1M and two parties


def run(only: str) -> None:
    fit = scikit_learn_seconds(synthetic(MILLION), TrainingOptions(max_depth=6))
    print("| IDs | Match | Counting | In all | Fits | Traffic | Peak GB | Estimate | Missed |")
    for name, (sizes, common) in CASES.items():
        for match in Match:
            if not re.search(only, f"{name}, {match}"):
                continue
            counting, seconds, traffic, peak, estimate = _measure(sizes, common, match)
            over = seconds > MOST_FITS * fit, traffic > MOST_TRAFFIC, peak > MOST_MEMORY
            wrong = wrong_estimates(estimate, Cost(seconds, traffic))
            missed = "; ".join([*np.compress(over, ["time", "traffic", "memory"]), *wrong])
            print(
                f"| {name} | {match} | {counting:.1f} s | {seconds:.1f} s | {seconds / fit:.1f} | "
                f"{traffic / 1e9:.2f} GB | {peak / 1e9:.2f} | {estimate} | "
                f"{(missed or 'none') if name == '1M, two parties' else ''} |",
                flush=True,
            )


def _measure(
    sizes: tuple[int, ...], common: int, match: Match
) -> tuple[float, float, int, int, Cost]:
    ends = np.cumsum([common, *(size - common for size in sizes)])
    parts = cut(synthetic(int(ends[-1]), 2 * len(sizes)), Partition.VERTICAL, len(sizes))
    parts = [
        replace(part, rows=part.rows[(part.rows < common) | (part.rows >= a) & (part.rows < b)])
        for part, a, b in zip(parts, ends[:-1], ends[1:], strict=True)
    ]
    options, began = TrainingOptions(max_depth=1, match=match), dict[str, tuple[float, str]]()
    with tempfile.TemporaryDirectory() as name:
        miner = Miner(lay_out(parts, Partition.VERTICAL, options, Path(name), dealer=False))
        del parts
        with Daemons(Path(name), [party.name for party in miner.topology.parties]) as daemons:
            done = miner.train(
                "m",
                progress=lambda line: began.setdefault(
                    line.split()[0], (time.perf_counter(), line)
                ),
            )
            peak = max(peak_bytes(psutil.Process(each.pid)) for each in daemons.processes.values())
    assert done.shape.sizes.rows == common
    counting = began["Preparing"][0] - began["Aligning"][0]
    return counting, done.seconds, done.bytes_sent, peak, read_estimate(began["Estimated"][1])
