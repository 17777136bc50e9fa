"""One training on real daemons, beside scikit-learn on the pooled table."""

import json
import re
import statistics
import tempfile
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
from sklearn.tree import DecisionTreeClassifier

from benchmarks.wide_area import wide_area
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.table import NominalColumn, Table
from ppdt_miner import Miner
from ppdt_miner.rehearsal.cutting import cut, party_of_each
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.rehearsal.holdout import same_tree
from ppdt_miner.rehearsal.simulation import Rehearsal

_GROWING = ("compare_gain", "boost_round")


@dataclass(frozen=True)
class Result:
    seconds: float
    scikit_learn: float
    cpu: float  # of all parties
    bytes_sent: int
    rounds: int
    level_rounds: int  # the most in any level
    peaks: list[int]  # each party's resident bytes, since it started
    same_tree: bool

    def __str__(self) -> str:
        peaks = " ".join(f"{peak / 1e9:.2f}" for peak in self.peaks[:4])
        return (
            f"{self.seconds:.2f} s | {self.seconds / self.scikit_learn:.2f} | {self.cpu:.1f} s | "
            f"{self.bytes_sent / 1e6:,.0f} MB | {self.rounds:,} | {self.level_rounds} | {peaks} | "
            f"{'same' if self.same_tree else 'DIFFERS'}"
        )


HEADINGS = "Time | Fits | CPU | Traffic | Rounds | Most in a level | Peak GB by party | Tree"


def measure(
    table: Table,
    partition: Partition,
    options: TrainingOptions,
    *,
    parties: int = 3,
    repeats: int = 1,
    delayed: bool = False,
    dealer: bool = True,
) -> Result:
    """Times are medians. Each training is followed by a fit, so that a busy spell slows both."""
    with tempfile.TemporaryDirectory() as name:
        folder, trainings, cpus, fits = Path(name), [], [], []
        topology = Rehearsal(table, partition, parties, options, folder, dealer=dealer).lay_out()
        with wide_area(folder) if delayed else nullcontext():
            miner = Miner(topology)
            with Daemons(folder, [party.name for party in miner.topology.parties]) as daemons:
                processes = [psutil.Process(each.pid) for each in daemons.processes.values()]
                for _ in range(repeats):
                    before = cpu_seconds(processes)
                    trainings.append(miner.train("m", overwrite=True))
                    cpus.append(cpu_seconds(processes) - before)
                    fits.append(scikit_learn_seconds(table, options))
                peaks, tree = list(map(peak_bytes, processes)), miner.export("m").export("json")
        steps = re.findall(r": (\w+), after (\d+) rounds", daemons.log("party1").read_text())
        # Under a floor the miner is not told what one tree cost, but the parties have recorded it.
        bytes_sent = trainings[-1].bytes_sent or _bytes_in_ledgers(folder) // repeats
        rounds = trainings[-1].rounds or max(int(after) for _, after in steps)
    everything = np.arange(table.rows)
    table = replace(table, parties=party_of_each(cut(table, partition, parties), everything))
    levels = [int(b) - int(a) for (step, a), (_, b) in pairwise(steps) if step in _GROWING]
    return Result(
        statistics.median(each.seconds for each in trainings),
        statistics.median(fits),
        statistics.median(cpus),
        bytes_sent,
        rounds,
        max(levels) // (options.boosted_depth if options.boost else 1),  # a step is then a tree
        peaks,
        _without_parties(json.loads(tree)) == as_json(boost(table, options))
        if options.boost
        else same_tree(json.loads(tree), as_json(plain.train(table, options))),
    )


def _bytes_in_ledgers(folder: Path) -> int:
    ledgers = (path.read_text().splitlines() for path in folder.glob("*/state/ledger.jsonl"))
    entries = (json.loads(line)["entry"] for lines in ledgers for line in lines)
    return sum(message["bytes"] for entry in entries for message in entry.get("messages", ()))


def _without_parties(model: object) -> object:
    if isinstance(model, dict):
        return {key: _without_parties(each) for key, each in model.items() if key != "party"}
    return list(map(_without_parties, model)) if isinstance(model, list) else model


def scikit_learn_seconds(table: Table, options: TrainingOptions) -> float:
    columns = [c.codes if isinstance(c, NominalColumn) else c.numbers for c in table.features]
    rows, depth = np.column_stack(columns).astype(np.float32), options.max_depth
    model = DecisionTreeClassifier(
        criterion="entropy", max_depth=depth, min_samples_leaf=1 if depth else 2
    )
    assert table.label is not None
    started = time.perf_counter()
    model.fit(rows, table.label.codes)
    return time.perf_counter() - started


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def peak_bytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])
