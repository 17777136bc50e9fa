"""Horizontal training on tables that the daemons never load."""

import json
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import psutil
import yaml

from benchmarks.engines import ENGINES, AbsentError, Store
from benchmarks.measure import fit_seconds, peak_bytes
from benchmarks.tables import synthetic
from benchmarks.works import DEPTH_6, MILLION, Synthetic, table_of
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.table import Table
from ppdt_miner import Miner
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.rehearsal.holdout import same_tree
from ppdt_miner.rehearsal.simulation import Rehearsal


class Work(NamedTuple):
    engine: str
    rows: int  # at all sites together
    sites: int
    boost: int | None = None

    @property
    def options(self) -> dict[str, Any]:
        return {"boost": self.boost, "max_depth": 2} if self.boost else {"max_depth": 6}

    def __str__(self) -> str:
        model = f"boost {self.boost}" if self.boost else "one tree"
        return f"{self.engine}, {self.sites} sites, {self.rows:,} rows, {model}"


BOOSTED_ROWS = {"DuckDB": 1_000_000, "PostgreSQL": 100_000, "Spark": 100_000}
WORKS = [
    *(Work("DuckDB", rows, 3) for rows in (6_000_000, 60_000_000)),
    *(Work(engine, 10_000_000, 2) for engine in ENGINES),
    *(Work(engine, rows, 2, n) for engine, rows in BOOSTED_ROWS.items() for n in (3, 30)),
]
HEADINGS = "Loading | Starting | Training | Fits of 1M | CPU | Traffic | Peak GB by party | Model"


def run(only: str) -> None:
    """CPU is the whole machine's, so that it includes a server's."""
    print(f"| Work | {HEADINGS} |")
    for engine, started in ENGINES.items():
        works = [each for each in WORKS if each.engine == engine and re.search(only, str(each))]
        if not works:
            continue
        try:
            with tempfile.TemporaryDirectory() as folder, started(Path(folder)) as store:
                for _, alike in groupby(works, lambda each: (each.rows, each.sites)):
                    _measure(list(alike), store, Path(tempfile.mkdtemp(dir=folder)))
        except AbsentError as error:
            print(f"| {engine} | skipped: {error} |", flush=True)


def _measure(works: list[Work], store: Store, folder: Path) -> None:
    """They have the same table, and take turns on the same daemons."""
    began, rows, sites = time.perf_counter(), works[0].rows, works[0].sites
    rehearsal = Rehearsal(synthetic(100), Partition.HORIZONTAL, sites, TrainingOptions(), folder)
    miner = Miner(rehearsal.lay_out())
    names, table = [party.name for party in miner.topology.parties], table_of(Synthetic(rows))

    def place(name: str, own: np.ndarray) -> None:
        _place(table.at(own), store, folder / name)

    with ThreadPoolExecutor() as pool:
        list(pool.map(place, names, np.array_split(np.arange(rows), sites)))
    loaded = time.perf_counter()
    with Daemons(folder, names) as daemons:
        preparing = f"{loaded - began:.0f} s | {time.perf_counter() - loaded:.0f} s"
        processes = [psutil.Process(each.pid) for each in daemons.processes.values()]
        for work in works:
            before = _busy_seconds()
            training = miner.train("m", overwrite=True, **work.options)
            cpu, peaks = _busy_seconds() - before, list(map(peak_bytes, processes))
            same = _is_plain(json.loads(miner.export("m").export("json")), work)
            print(
                f"| {work} | {preparing} | {training.seconds:.1f} s | "
                f"{training.seconds / fit_seconds(MILLION, DEPTH_6, 1):.1f} | {cpu:.0f} s | "
                f"{training.bytes_sent / 1e6:.0f} MB | "
                f"{' '.join(f'{each / 1e9:.2f}' for each in peaks)} | "
                f"{'same' if same else 'DIFFERS'} |",
                flush=True,
            )


def _place(table: Table, store: Store, folder: Path) -> None:
    numbers = {column.name: column.numbers.astype(np.int32) for column in table.features}
    with duckdb.connect() as db:
        db.register("cells", numbers | {"code": table.label.codes})
        named = f"SELECT * EXCLUDE code, {list(table.label.values)}[code + 1] AS class FROM cells"
        db.sql(named).write_parquet(str(folder / "data.parquet"))
    config = yaml.safe_load((folder / "party.yaml").read_text())
    config["table"] = store(folder / "data.parquet") | {"label": "class"}
    (folder / "party.yaml").write_text(yaml.safe_dump(config))


def _is_plain(model: Any, work: Work) -> bool:
    expected = _plain_model(work.rows, **work.options)
    return model == expected if work.boost else same_tree(model, expected)


@cache
def _plain_model(rows: int, **given: Any) -> Any:
    options = TrainingOptions(**given)
    return as_json((boost if options.boost else plain.train)(table_of(Synthetic(rows)), options))


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system
