"""One record at a time from 30 vertical trees on adult: by a session, by HTTP, and at 745a494."""

import asyncio
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.operations import timed
from benchmarks.tables import REFERENCE, reference
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.model.prediction import probabilities
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table
from ppdt_miner import Miner
from ppdt_miner.rehearsal.simulation import Rehearsal, running
from tests.compatibility.release import unpack

RELEASE, FILE, OPTIONS = "745a494", "adult.csv.gz", TrainingOptions(boost=30)
CALLS, CALLERS, CONCURRENT_CALLS = 200, 32, 5_000
MOST_OF_THE_RELEASES_TIME, LEAST_RECORDS_A_SECOND = 1 / 3, 300
_START_SECONDS = 60


class Referee:
    """Hands out IDs, and checks each answer against the plain trainer's model."""

    def __init__(self, table: Table) -> None:
        model, ids = boost(table, OPTIONS), row_ids(table)
        self.classes, self.wrong = model.classes, 0
        self._expected = dict(zip(ids, probabilities(model, table), strict=True))
        self._ids = cycle(ids)

    def next_ids(self, count: int) -> list[str]:
        return list(islice(self._ids, count))

    def check(self, record: str, found: object) -> None:
        self.wrong += not np.abs(self._expected[record] - found).max() < 1e-9


@dataclass(frozen=True)
class Result:
    """Median seconds for one record, and the rate of the concurrent callers."""

    session: float
    with_reasons: float
    http: float
    records_a_second: float


def run(only: str) -> None:
    if (adult := reference(FILE, "income")) is None:
        print("Serving: skipped, since the table is absent.")
        return
    print(
        f"| One record | `Miner.predict` at {RELEASE} | Session | With reasons | HTTP | "
        f"{CALLERS} callers, records a second | Answers | Targets missed |"
    )
    for name, parties in (("with a dealer", 3), ("no dealer", 2)):
        if not re.search(only, name):
            continue
        released, referee = released_seconds(REFERENCE / FILE, parties), Referee(adult)
        with tempfile.TemporaryDirectory() as folder:
            topology = Rehearsal(
                adult, Partition.VERTICAL, parties, OPTIONS, Path(folder), dealer=parties > 2
            ).lay_out()
            with running(topology) as miner:
                miner.train("m")
                found = measure(miner, topology, referee)
        met = {
            "session": found.session <= MOST_OF_THE_RELEASES_TIME * released,
            "HTTP": found.http <= MOST_OF_THE_RELEASES_TIME * released,
            "callers": found.records_a_second >= LEAST_RECORDS_A_SECOND,
        }
        times = (released, found.session, found.with_reasons, found.http)
        cells = [
            name,
            *(f"{1000 * each:.0f} ms" for each in times),
            f"{found.records_a_second:,.0f}",
            f"{referee.wrong:,} WRONG" if referee.wrong else "right",
            ", ".join(target for target, holds in met.items() if not holds) or "none",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def released_seconds(table: Path, parties: int) -> float:
    """The release trains a model of its own, and its daemons answer its miner."""
    script = Path(__file__).with_name("released_prediction.py")
    with tempfile.TemporaryDirectory() as folder:
        unpack(RELEASE, source := Path(folder) / "source")
        printed = subprocess.check_output(
            [sys.executable, "-P", script, table, Path(folder) / "parties", str(parties)],
            env={**os.environ, "PYTHONPATH": str(source)},
        )
    # The first call also reads the tables.
    return statistics.median(json.loads(printed)[1:])


def measure(miner: Miner, topology: Path, referee: Referee) -> Result:
    with miner.session("m") as session:

        def ask(record: str, explain: bool) -> None:
            referee.check(record, session.predict([record], explain=explain).probabilities[0])

        plain, explained = (
            statistics.median(timed(partial(ask, one, explain)) for one in referee.next_ids(CALLS))
            for explain in (False, True)
        )
    with served(topology) as port:
        alone = asyncio.run(_call(port, referee, callers=1, calls=CALLS))
        seconds = timed(lambda: asyncio.run(_call(port, referee, CALLERS, CONCURRENT_CALLS)))
    return Result(plain, explained, statistics.median(alone), CONCURRENT_CALLS / seconds)


@contextmanager
def served(topology: Path) -> Iterator[int]:
    """The port on loopback at which `ppdt-miner serve` listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    arguments = ["serve", topology, "--model", "m", "--listen", f"127.0.0.1:{address[1]}"]
    log = topology.with_name("serve.log")
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "ppdt_miner", *arguments], stdout=errors, stderr=errors
        ) as server,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _listens(address):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start: {log.read_text()}")
                time.sleep(0.1)
            yield address[1]
        finally:
            server.terminate()


def _listens(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


async def _call(port: int, referee: Referee, callers: int, calls: int) -> list[float]:
    """Each request's seconds. A caller keeps its connection, and asks about one record at a time.

    They speak HTTP themselves, since a client library would take much of the cores being measured.
    """
    ids, seconds = iter(referee.next_ids(calls)), []

    async def caller() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for record in ids:
            body, started = json.dumps({"records": [{"id": record}]}), time.perf_counter()
            writer.write(
                f"POST /predict HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
                f"{body}".encode()
            )
            head = await reader.readuntil(b"\r\n\r\n")
            (length,) = re.findall(rb"(?i)content-length: (\d+)", head)
            answer = await reader.readexactly(int(length))
            seconds.append(time.perf_counter() - started)
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"A request failed: {answer.decode()}")
            (found,) = json.loads(answer)["predictions"]
            referee.check(record, [found["probabilities"][each] for each in referee.classes])
        writer.close()

    await asyncio.gather(*(caller() for _ in range(callers)))
    return seconds
