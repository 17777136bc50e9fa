"""Horizontal training on Parquet files that the daemons never load."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import psutil
import yaml

from benchmarks.measure import cpu_seconds, peak_bytes, scikit_learn_seconds
from benchmarks.tables import synthetic
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.table import Table
from ppdt_miner import Miner
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.rehearsal.holdout import same_tree
from ppdt_miner.rehearsal.simulation import Rehearsal

OPTIONS, SITES = TrainingOptions(max_depth=6), ["party1", "party2", "party3"]


def run() -> None:
    print("| Rows | Starting | Training | Fits of 1M | CPU | Traffic | Peak GB by party | Tree |")
    for rows in (6_000_000, 60_000_000):
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {rows:,} | {_measure(synthetic(rows), Path(folder))} |", flush=True)


def _measure(table: Table, folder: Path) -> str:
    miner = Miner(Rehearsal(synthetic(100), Partition.HORIZONTAL, 3, OPTIONS, folder).lay_out())
    for name, rows in zip(SITES, np.array_split(np.arange(table.rows), 3), strict=True):
        _store(table.at(rows), folder / name)
    began = time.perf_counter()
    with Daemons(folder, SITES) as daemons:
        starting = time.perf_counter() - began
        processes = [psutil.Process(each.pid) for each in daemons.processes.values()]
        before, training = cpu_seconds(processes), miner.train("m")
        cpu, peaks = cpu_seconds(processes) - before, list(map(peak_bytes, processes))
        tree = json.loads(miner.export("m").export("json"))
    fit = statistics.median(scikit_learn_seconds(synthetic(1_000_000), OPTIONS) for _ in range(3))
    same = same_tree(tree, as_json(plain.train(table, OPTIONS)))
    return (
        f"{starting:.0f} s | {training.seconds:.0f} s | {training.seconds / fit:.1f} | "
        f"{cpu:.0f} s | {training.bytes_sent / 1e6:.0f} MB | "
        f"{' '.join(f'{each / 1e9:.2f}' for each in peaks)} | {'same' if same else 'DIFFERS'}"
    )


def _store(table: Table, folder: Path) -> None:
    numbers = {column.name: column.numbers.astype(np.int32) for column in table.features}
    with duckdb.connect() as db:
        db.register("cells", numbers | {"code": table.label.codes})
        named = f"SELECT * EXCLUDE code, {list(table.label.values)}[code + 1] AS class FROM cells"
        db.sql(named).write_parquet(str(folder / "data.parquet"))
    config = yaml.safe_load((folder / "party.yaml").read_text())
    config["table"] = {"path": "data.parquet", "label": "class", "in_place": True}
    (folder / "party.yaml").write_text(yaml.safe_dump(config))
