"""What the relay costs: boosting with every party behind it, against the same without it."""

import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks.measure import cpu_seconds
from benchmarks.rerouting import behind_relay
from benchmarks.works import ADULT, Synthetic
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.table import Table
from ppdt_miner import Miner
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.rehearsal.simulation import Rehearsal

MOST_TIMES_AS_LONG = 1.5
WORKS = {
    "adult, horizontal": ADULT,
    "adult, vertical": ADULT,
    "no dealer: synthetic 10k, vertical": Synthetic(10_000),
}


def run(only: str, repeats: int, rounds: int = 30) -> None:
    print(f"| --boost {rounds} | Direct | CPU | Relayed | CPU | Times as long | Target missed |")
    for name, read in WORKS.items():
        if not re.search(only, name):
            continue
        if (table := read()) is None:
            print(f"| {name} | skipped |")
            continue
        options = TrainingOptions(boost=rounds)
        with (
            _deployed(name, table, options, relayed=False) as direct,
            _deployed(name, table, options, relayed=True) as relayed,
        ):
            # They take turns, so that a busy spell slows both.
            pairs = [(*_train(*direct), *_train(*relayed)) for _ in range(repeats)]
        medians = [statistics.median(each) for each in zip(*pairs, strict=True)]
        ratio = medians[2] / medians[0]
        cells = " | ".join(f"{each:.1f} s" for each in medians)
        missed = "time" if ratio > MOST_TIMES_AS_LONG else "none"
        print(f"| {name} | {cells} | {ratio:.2f} | {missed} |", flush=True)


def _train(miner: Miner, processes: list[psutil.Process]) -> tuple[float, float]:
    """Its seconds, and the CPU seconds of the daemons, their couriers and the relay."""
    before = cpu_seconds(processes)
    return miner.train("m", overwrite=True).seconds, cpu_seconds(processes) - before


@contextmanager
def _deployed(
    name: str, table: Table, options: TrainingOptions, *, relayed: bool
) -> Iterator[tuple[Miner, list[psutil.Process]]]:
    dealer = "no dealer" not in name
    partition = Partition.HORIZONTAL if "horizontal" in name else Partition.VERTICAL
    with ExitStack() as running:
        folder, started = Path(running.enter_context(tempfile.TemporaryDirectory())), []
        topology = Rehearsal(table, partition, 2 + dealer, options, folder, dealer=dealer).lay_out()
        if relayed:
            behind_relay(folder)
            command = [sys.executable, "-P", "-m", "ppdt_miner", "relay", str(topology)]
            relay = running.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
            running.callback(relay.terminate)
            assert relay.stderr is not None
            relay.stderr.readline()  # which says that it is listening
            started.append(relay)
        miner = Miner(topology)
        daemons = running.enter_context(Daemons(folder, [p.name for p in miner.topology.parties]))
        parents = [psutil.Process(each.pid) for each in (*started, *daemons.processes.values())]
        yield miner, [each for parent in parents for each in (parent, *parent.children())]
