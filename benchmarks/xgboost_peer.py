"""XGBoost's federated mode, as a peer. It needs `pip install xgboost` and `unshare`.

Its server listens on every interface, so it runs only in a network namespace that has nothing
but loopback.
"""

import importlib.util
import multiprocessing
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import psutil
from sklearn.metrics import roc_auc_score

from benchmarks.measure import Bench, scikit_learn_seconds
from benchmarks.tables import reference, synthetic
from benchmarks.works import Federation, Work
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.model.prediction import probabilities
from ppdt_core.tables.table import NominalColumn, Table

ROWS, WORKERS, PORT = 1_000_000, 3, 9091
PARAMETERS = {"objective": "binary:logistic", "verbosity": 0, "tree_method": "hist", "nthread": 1}


def run() -> None:
    if importlib.util.find_spec("xgboost") is None:
        print("XGBoost: skipped, since it is not installed.")
        return
    inside = [
        "sh",
        "-c",
        'ip link set lo up && exec "$0" -m benchmarks.xgboost_peer',
        sys.executable,
    ]
    subprocess.run(["unshare", "--map-root-user", "--net", *inside], check=True)


def _serve() -> None:
    from xgboost.federated import run_federated_server

    run_federated_server(WORKERS, PORT)


def _cells(table: Table) -> np.ndarray:
    """Categories are one-hot."""
    return np.column_stack(
        [
            np.eye(len(each.values) + 1)[each.codes, :-1]
            if isinstance(each, NominalColumn)
            else each.numbers
            for each in table.features
        ]
    )


def _work(
    rank: int, by_columns: bool, table: Table, held: Table, settings: dict
) -> tuple[float, np.ndarray]:
    """The time of training, and each held-out row's score."""
    import xgboost

    def own(cells: np.ndarray, classes: np.ndarray | None) -> "xgboost.DMatrix":
        if by_columns:
            cells, classes = np.array_split(cells, WORKERS, 1)[rank], None if rank else classes
        elif classes is not None:
            cells, classes = (np.array_split(each, WORKERS)[rank] for each in (cells, classes))
        mode = xgboost.core.DataSplitMode(int(by_columns))
        return xgboost.DMatrix(cells, classes, data_split_mode=mode)

    with xgboost.collective.CommunicatorContext(
        dmlc_communicator="federated",
        federated_server_address=f"127.0.0.1:{PORT}",
        federated_world_size=WORKERS,
        federated_rank=rank,
    ):
        matrix, started = own(_cells(table), table.label.codes), time.perf_counter()
        model = xgboost.train(PARAMETERS | settings, matrix, settings["rounds"])
        return time.perf_counter() - started, model.predict(own(_cells(held), None))


def _federated(
    by_columns: bool, table: Table, held: Table, **settings: float
) -> tuple[float, int, np.ndarray]:
    spawn = multiprocessing.get_context("spawn")
    server, before = spawn.Process(target=_serve), psutil.net_io_counters().bytes_sent
    server.start()
    try:
        with spawn.Pool(WORKERS) as pool:
            jobs = [(rank, by_columns, table, held, settings) for rank in range(WORKERS)]
            results = pool.starmap_async(_work, jobs, chunksize=1).get(300)
    finally:
        server.kill()
        server.join()
    return max(s for s, _ in results), psutil.net_io_counters().bytes_sent - before, results[0][1]


def _rows(table: Table, rows: np.ndarray) -> Table:
    """Unlike `Table.at`, with every category kept."""
    features = tuple(
        replace(c, codes=c.codes[rows]) if isinstance(c, NominalColumn) else c.at(rows)
        for c in table.features
    )
    return Table(len(rows), features, table.label.at(rows))


def _one_tree() -> None:
    table = synthetic(ROWS)
    fit = scikit_learn_seconds(table, TrainingOptions(max_depth=6))
    for partition in Partition:
        by_columns = partition is Partition.VERTICAL
        seconds, sent, _ = _federated(by_columns, table, synthetic(10), max_depth=6, rounds=1)
        print(
            f"XGBoost federated, synthetic 1M, {partition}: "
            f"{seconds:.2f} s, {seconds / fit:.2f} fits, {sent / 1e6:.0f} MB."
        )


def _boosting() -> None:
    if (adult := reference("adult.csv.gz", "income")) is None:
        print("Boosting on adult: skipped")
        return
    training, testing = np.split(np.random.default_rng(0).permutation(adult.rows), [22_793])
    table, held, options = _rows(adult, training), _rows(adult, testing), TrainingOptions(boost=30)
    print("| 70% of adult | Time | Traffic | Held-out AUC |")

    def show(name: str, seconds: float, sent: int, scores: np.ndarray) -> None:
        auc = roc_auc_score(held.label.codes, scores)
        print(f"| {name} | {seconds:.1f} s | {sent / 1e6:,.0f} MB | {auc:.3f} |", flush=True)

    table_alone = adult.at(training)
    for partition in Partition:
        with Bench() as bench:
            ours = bench.measure("ppdt", Work(Federation(lambda: table_alone, partition), options))
        assert ours.same_tree  # so the plain trainer's scores are its scores
        scores = probabilities(boost(table_alone, options), held)[:, 1]
        show(f"ppdt, {partition}, --boost 30", ours.seconds, ours.bytes_sent, scores)
        for rounds, rate in ((30, 0.3), (100, 0.1)):
            found = _federated(
                partition is Partition.VERTICAL, table, held, max_depth=4, eta=rate, rounds=rounds
            )
            show(f"XGBoost federated, {partition}, {rounds} trees at rate {rate}", *found)


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This network has more than loopback. Run: python -m benchmarks xgboost")
    _one_tree()
    _boosting()
