"""Prediction and the commutative protocol, on real daemons."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.tables import reference, synthetic
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import Partition, Protocol, TrainingOptions
from ppdt_core.tables.row_ids import row_ids
from ppdt_miner import Miner
from ppdt_miner.rehearsal.cutting import Part, cut
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.rehearsal.folder import lay_out
from ppdt_miner.rehearsal.holdout import same_tree


@contextmanager
def running(parts: list[Part], options: TrainingOptions) -> Iterator[Miner]:
    with tempfile.TemporaryDirectory() as folder:
        miner = Miner(lay_out(parts, Partition.VERTICAL, options, Path(folder)))
        with Daemons(Path(folder), [party.name for party in miner.topology.parties]):
            yield miner


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def prediction(rows: int = 100_000) -> None:
    ids = list(map(str, range(1, rows + 1)))
    with running(
        cut(synthetic(rows), Partition.VERTICAL, 3), TrainingOptions(max_depth=6)
    ) as miner:
        miner.train("m")
        first, again = (timed(lambda: miner.predict("m", ids)) for _ in range(2))
    print(
        f"Predicting {rows:,} vertical records: {rows / first:,.0f} a second with the tables "
        f"still to read, then {rows / again:,.0f}."
    )


def boosted_prediction() -> None:
    if (adult := reference("adult.csv.gz", "income")) is None:
        print("Boosted prediction: skipped, since the table is absent.")
        return
    ids = row_ids(adult)
    with running(cut(adult, Partition.VERTICAL, 3), TrainingOptions(boost=30)) as miner:
        miner.train("m")
        miner.predict("m", ids[:1])  # The parties read their tables.
        whole = timed(lambda: miner.predict("m", ids))
    print(f"Predicting with 30 vertical trees on adult: {len(ids) / whole:,.0f} records a second.")


def commutative() -> None:
    if (car := reference("car.csv", "class")) is None:
        print("The commutative protocol: skipped, since the table is absent.")
        return
    options = TrainingOptions(protocol=Protocol.COMMUTATIVE)
    with running(cut(car, Partition.VERTICAL, 3), options) as miner:
        done = miner.train("m")
        same = same_tree(
            json.loads(miner.export("m").export("json")), as_json(plain.train(car, options))
        )
    print(
        f"car, commutative: {done.seconds:.0f} s, {done.bytes_sent / 1e6:.0f} MB. "
        f"Tree: {'same' if same else 'DIFFERS'}."
    )
