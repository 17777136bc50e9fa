"""Requests of one record to `ppdt-miner serve`, while each party in turn is killed and restarted.

A caller rests after an error, or a short outage would use up most of the requests.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil

from benchmarks.tables import reference, synthetic
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.model.prediction import probabilities
from ppdt_core.net.config import PartyConfig
from ppdt_core.settings import load_settings
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table
from ppdt_miner import Miner
from ppdt_miner.rehearsal.cutting import cut
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.rehearsal.folder import free_addresses, lay_out
from ppdt_party.oversight.ledger import BATCH, Ledger

CALLERS = 8
ALONE = 0.1  # the part of the requests that a lone caller makes, so that each is a batch
MOST_LEDGER_BYTES = 500  # for each record
MOST_GROWTH = 0.1  # of a process's memory
_TOLERANCE = 1e-6
_REST_SECONDS = 0.05  # after an error
_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Soak:
    outcomes: Counter[str]  # right, clear error, WRONG or UNCLEAR
    memory: dict[str, tuple[int, int]]  # resident bytes, before and after the calm requests
    threads: dict[str, tuple[int, int]]
    ledger_bytes: float  # for each answered record, at the party with the most
    ledger_bytes_alone: float  # the same, for the lone caller
    recorded: list[int]  # the records in each ledger, which has been verified
    seconds: float

    @property
    def missed(self) -> list[str]:
        met = {
            "answers": set(self.outcomes) <= {"right", "clear error"},
            "memory": all(new <= old * (1 + MOST_GROWTH) for old, new in self.memory.values()),
            "ledger": max(self.ledger_bytes, self.ledger_bytes_alone) < MOST_LEDGER_BYTES,
            "records": all(
                self.outcomes["right"] <= each <= self.outcomes.total() for each in self.recorded
            ),
        }
        return [target for target, holds in met.items() if not holds]


class _Callers:
    def __init__(self, port: int, table: Table, options: TrainingOptions) -> None:
        model = boost(table, options)
        self._port, self._ids, self._classes = port, row_ids(table), model.classes
        self._expected = probabilities(model, table)
        self._lock = threading.Lock()
        self._sent = 0
        self.outcomes: Counter[str] = Counter()

    def send(self, requests: int, callers: int) -> None:
        end = self._sent + requests
        with ThreadPoolExecutor(callers) as pool:
            list(pool.map(self._call_until, [end] * callers))

    def await_answers(self) -> None:
        before, deadline = self.outcomes["right"], time.monotonic() + _PATIENCE_SECONDS
        while self.outcomes["right"] == before:
            if time.monotonic() > deadline:
                raise TimeoutError("The server did not recover.")
            self.send(1, 1)

    def _call_until(self, end: int) -> None:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=_PATIENCE_SECONDS)
        with closing(connection):
            while (number := self._take_number(end)) is not None:
                outcome = self._call(connection, number % len(self._ids))
                with self._lock:
                    self.outcomes[outcome] += 1
                if outcome != "right":
                    time.sleep(_REST_SECONDS)

    def _take_number(self, end: int) -> int | None:
        with self._lock:
            if self._sent >= end:
                return None
            self._sent += 1
            return self._sent

    def _call(self, connection: HTTPConnection, row: int) -> str:
        body = json.dumps({"records": [{"id": self._ids[row]}]})
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        reply = json.loads(response.read())
        if response.status != HTTPStatus.OK:
            is_outage = response.status in (
                HTTPStatus.SERVICE_UNAVAILABLE,
                HTTPStatus.GATEWAY_TIMEOUT,
            )
            if is_outage and reply.get("cause") and reply.get("fix"):
                return "clear error"
            return f"UNCLEAR ({response.status} {reply})"
        (found,) = reply["predictions"]
        if (found["id"], found["status"]) != (self._ids[row], "ok"):
            return "WRONG"
        answer = [found["probabilities"][name] for name in self._classes]
        return "right" if np.allclose(answer, self._expected[row], 0, _TOLERANCE) else "WRONG"


def soak(table: Table, options: TrainingOptions, requests: int, kills: int = 3) -> Soak:
    """The kills come first, so that every process then lives through most of the requests."""
    with tempfile.TemporaryDirectory() as name:
        folder, parts = Path(name), cut(table, Partition.VERTICAL, 3)
        topology = lay_out(parts, Partition.VERTICAL, options, folder)
        miner = Miner(topology)
        names = [party.name for party in miner.topology.parties]
        ledgers = [Ledger.of(load_settings(PartyConfig, folder / n / "party.yaml")) for n in names]
        with Daemons(folder, names) as daemons:
            miner.train("m")
            with _serving(topology) as (server, port):
                callers, started = _Callers(port, table, options), time.perf_counter()
                at_first, stretch = _sizes(ledgers), requests // (10 * kills)
                for party in names[:kills]:
                    _kill_under_load(daemons, party, callers, stretch)
                callers.send(requests // 10, CALLERS)  # to warm up
                pids = {"server": server, **{n: each.pid for n, each in daemons.processes.items()}}
                before, earlier, alone = _use(pids), _sizes(ledgers), int(requests * ALONE)
                callers.send(alone, 1)
                by_lone_caller = int(max(_sizes(ledgers) - earlier)) / alone
                callers.send(requests - callers.outcomes.total(), CALLERS)
                after, seconds = _use(pids), time.perf_counter() - started
        for ledger in ledgers:
            ledger.verify()
        return Soak(
            callers.outcomes,
            {name: (before[name][0], after[name][0]) for name in pids},
            {name: (before[name][1], after[name][1]) for name in pids},
            int(max(_sizes(ledgers) - at_first)) / callers.outcomes["right"],
            by_lone_caller,
            [sum(e["records"] for e in each.entries() if e["event"] == BATCH) for each in ledgers],
            seconds,
        )


def run(requests: int) -> None:
    adult = reference("adult.csv.gz", "income")
    found = soak(adult or synthetic(10_000), TrainingOptions(boost=30), requests)
    outcomes = ", ".join(f"{count:,} {name}" for name, count in found.outcomes.most_common())
    print(
        f"30 vertical trees on {'adult' if adult else 'a synthetic table'}, with each party killed "
        f"once: {outcomes}, in {found.seconds:,.0f} s.\n"
        f"The ledgers verify. One grew by at most {found.ledger_bytes:.0f} bytes a record, and by "
        f"{found.ledger_bytes_alone:.0f} for a lone caller.\n"
        f"Targets missed: {', '.join(found.missed) or 'none'}.\n\n"
        "| Process | MB before | MB after | Threads before | Threads after |\n" + "| --- " * 5 + "|"
    )
    for name, (before, after) in found.memory.items():
        threads = " | ".join(map(str, found.threads[name]))
        print(f"| {name} | {before / 1e6:.0f} | {after / 1e6:.0f} | {threads} |")


def _kill_under_load(daemons: Daemons, party: str, callers: _Callers, requests: int) -> None:
    callers.await_answers()
    halfway = callers.outcomes.total() + requests // 2
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(callers.send, requests, CALLERS)
        while callers.outcomes.total() < halfway and not load.done():
            time.sleep(0.001)
        with daemons.processes.pop(party) as process:
            process.kill()
        callers_hear = callers.outcomes.total() + CALLERS
        while callers.outcomes.total() < callers_hear and not load.done():
            time.sleep(0.01)
        daemons.start(party)
        load.result()
    callers.await_answers()


@contextmanager
def _serving(topology: Path) -> Iterator[tuple[int, int]]:
    """The server's process ID and port."""
    log = topology.with_name("serve.log")
    (address,) = free_addresses(1)
    arguments = ["serve", str(topology), "--model", "m", "--listen", address]
    with (
        log.open("wb") as output,
        subprocess.Popen([sys.executable, "-m", "ppdt_miner", *arguments], stderr=output) as server,
    ):
        try:
            while "Listening on" not in log.read_text():
                if server.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.05)
            yield server.pid, int(address.rpartition(":")[2])
        finally:
            server.terminate()


def _sizes(ledgers: list[Ledger]) -> np.ndarray:
    return np.array([each.path.stat().st_size for each in ledgers])


def _use(pids: dict[str, int]) -> dict[str, tuple[int, int]]:
    processes = {name: psutil.Process(pid) for name, pid in pids.items()}
    return {name: (each.memory_info().rss, each.num_threads()) for name, each in processes.items()}
