"""Trainings and validations on real daemons, and scikit-learn on the pooled table."""

import json
import re
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import psutil
from rich import filesize
from sklearn.tree import DecisionTreeClassifier

from benchmarks.wide_area import wide_area
from benchmarks.works import Federation, Source, Work, table_of
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.model.shape import Sizes
from ppdt_core.tables.table import NominalColumn, Table
from ppdt_miner import Miner
from ppdt_miner.rehearsal.cutting import party_of_each
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.rehearsal.folder import lay_out
from ppdt_miner.rehearsal.holdout import same_tree

_GROWING = ("compare_gain", "boost_round")
_ESTIMATE = re.compile(
    r"([\d:.]+)(?: s)? on a fast local network, for about ([\d,.]+) (bytes|[kMGT]B)"
)
_BYTES = {"bytes": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}


class Cost(NamedTuple):
    seconds: float
    bytes_sent: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {filesize.decimal(round(self.bytes_sent))}"


class Step(NamedTuple):
    """What a run had cost when it came to this step."""

    name: str
    rounds: int
    bytes_sent: int


@dataclass(frozen=True)
class Result:
    seconds: float
    cpu: float  # of all parties
    bytes_sent: int
    rounds: int
    level_rounds: int  # the most in any level
    peaks: list[int]  # each party's resident bytes
    matching: Cost  # all that comes before the rows are loaded
    estimate: Cost  # the first that the user was shown
    steps: list[Step]
    lines: list[tuple[float, str]]  # of progress, each with its time
    sizes: Sizes | None  # None for a validation, as is the next
    same_tree: bool | None = None

    def __str__(self) -> str:
        peaks = " ".join(f"{peak / 1e9:.2f}" for peak in self.peaks[:4])
        model = {True: "same", False: "DIFFERS", None: ""}[self.same_tree]
        return (
            f"{self.seconds:.2f} s | {self.cpu:.1f} s | {self.bytes_sent / 1e6:,.1f} MB | "
            f"{self.rounds:,} | {self.level_rounds} | {peaks} | {model} | {self.estimate}"
        )

    @property
    def open_nodes(self) -> list[int]:
        """Of each level of one tree."""
        found = (re.search(r"Depth \d+: ([\d,]+) open[^%]*$", line) for _, line in self.lines)
        return [_number(each[1]) for each in found if each]


HEADINGS = "Time | CPU | Traffic | Rounds | Most in a level | Peak GB by party | Model | Estimate"


class Bench:
    """Measures each work once, however many suites ask for it."""

    def __init__(self, repeats: int = 1, raw: Path | None = None) -> None:
        self._repeats, self._raw = repeats, raw
        self._results: dict[Work, Result] = {}
        self._running: _Running | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._running:
            self._running.close()
        self._running = None

    def measure(self, name: str, work: Work) -> Result:
        """The run whose time is the median."""
        if work not in self._results:
            if not self._running or self._running.federation != work.federation:
                self.stop()
                self._running = _Running(work.federation)
            runs = [self._running.run(work) for _ in range(self._repeats)]
            found = sorted(runs, key=lambda each: each.seconds)[len(runs) // 2]
            found = replace(found, peaks=np.max([each.peaks for each in runs], axis=0).tolist())
            if not work.folds:
                found = replace(found, same_tree=self._running.has_plain_model(work.options))
            self._results[work] = found
            self._record(name, work, found)
        return self._results[work]

    def _record(self, name: str, work: Work, found: Result) -> None:
        if not self._raw:
            return
        line = {
            "name": name,
            "partition": work.federation.partition,
            "dealer": work.federation.dealer,
            "delayed": work.federation.delayed,
            "parties": len(found.peaks),
            "options": work.options.model_dump(mode="json", exclude_unset=True),
            "folds": work.folds,
            "open_nodes": found.open_nodes,
            **asdict(found),
        }
        with self._raw.open("a") as file:
            print(json.dumps(line), file=file)


class _Running:
    """A federation whose daemons are up."""

    def __init__(self, federation: Federation) -> None:
        self.federation, self._is_used = federation, False
        parts, rows = federation.parts(), table_of(federation.source).rows
        self._party_of_each = party_of_each(parts, np.arange(rows))
        with ExitStack() as stack:
            self._folder = folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            topology = lay_out(
                parts, federation.partition, TrainingOptions(), folder, dealer=federation.dealer
            )
            if federation.delayed:
                stack.enter_context(wide_area(folder))
            self._miner = Miner(topology)
            names = [party.name for party in self._miner.topology.parties]
            daemons = stack.enter_context(Daemons(folder, names))
            self.close = stack.pop_all().close
        self._logs = list(map(daemons.log, names))
        self._processes = [psutil.Process(each.pid) for each in daemons.processes.values()]

    def run(self, work: Work) -> Result:
        if self._is_used:  # The first run's peak includes starting the daemon.
            for process in self._processes:
                _forget_peak(process)
        self._is_used = True
        lines, options = [], work.options.model_dump(exclude_unset=True)
        cpu_before, bytes_before = cpu_seconds(self._processes), self._bytes_in_ledgers()
        started = time.perf_counter()

        def note(line: str) -> None:
            lines.append((round(time.perf_counter() - started, 3), str(line)))

        if work.folds:
            cost = self._miner.validate(folds=work.folds, progress=note, **options).cost
            seconds, sizes, bytes_sent = time.perf_counter() - started, None, 0
            rounds = _number(re.search(r"([\d,]+) message exchanges", cost)[1])
        else:
            done = self._miner.train("m", overwrite=True, progress=note, **options)
            seconds, sizes = done.seconds, done.shape.sizes
            bytes_sent, rounds = done.bytes_sent, done.rounds
        cpu, steps = cpu_seconds(self._processes) - cpu_before, self._steps_of_last_run()
        levels = [b.rounds - a.rounds for a, b in pairwise(steps) if a.name in _GROWING]
        estimated, estimate = next(each for each in lines if each[1].startswith("Estimated"))
        return Result(
            seconds,
            cpu,
            # Under a floor the miner is not told what one tree cost, but the parties record it.
            bytes_sent or self._bytes_in_ledgers() - bytes_before,
            rounds or steps[-1].rounds,
            # A step of boosting is a whole tree.
            max(levels) // (work.options.boosted_depth if work.options.boost else 1),
            list(map(peak_bytes, self._processes)),
            Cost(estimated, next(step.bytes_sent for step in steps if step.name == "load_rows")),
            read_estimate(estimate),
            steps,
            lines,
            sizes,
        )

    def has_plain_model(self, options: TrainingOptions) -> bool:
        model = json.loads(self._miner.export("m").export("json"))
        # Only a floor looks at which party has a row.
        by_party = options.has_floor and self.federation.partition is Partition.HORIZONTAL
        parties = self._party_of_each.tobytes() if by_party else b""
        expected = _plain_model(self.federation.source, options, parties)
        return _without_parties(model) == expected if options.boost else same_tree(model, expected)

    def _bytes_in_ledgers(self) -> int:
        paths = self._folder.glob("*/state/ledger.jsonl")
        lines = (line for path in paths for line in path.read_text().splitlines())
        entries = (json.loads(line)["entry"] for line in lines)
        return sum(message["bytes"] for entry in entries for message in entry.get("messages", ()))

    def _steps_of_last_run(self) -> list[Step]:
        pattern = r"Run (\w+): (\w+), after (\d+) rounds and (\d+) bytes"
        logged = [re.findall(pattern, log.read_text()) for log in self._logs]
        run, sent = logged[0][-1][0], Counter[int]()
        logged = [[step[1:] for step in steps if step[0] == run] for steps in logged]
        for steps in logged:
            sent.update({place: int(size) for place, (_, _, size) in enumerate(steps)})
        return [Step(name, int(rounds), sent[k]) for k, (name, rounds, _) in enumerate(logged[0])]


def _number(text: str) -> int:
    return int(text.replace(",", ""))


def read_estimate(line: str) -> Cost:
    clock, size, unit = _ESTIMATE.search(line).groups()
    seconds = sum(float(each) * 60**k for k, each in enumerate(reversed(clock.split(":"))))
    return Cost(seconds, float(size.replace(",", "")) * _BYTES[unit])


@cache
def _plain_model(source: Source, options: TrainingOptions, parties: bytes) -> object:
    table = replace(table_of(source), parties=np.frombuffer(parties, np.uint8) if parties else None)
    return as_json(boost(table, options) if options.boost else plain.train(table, options))


def _without_parties(model: object) -> object:
    if isinstance(model, dict):
        return {key: _without_parties(each) for key, each in model.items() if key != "party"}
    return list(map(_without_parties, model)) if isinstance(model, list) else model


def fit_seconds(source: Source, options: TrainingOptions, repeats: int) -> float:
    """A short fit is timed again after each work, so that a busy spell slows both."""
    if table_of(source).rows >= 1_000_000:
        return _lasting_fit(source, options, repeats)
    return _median_fit(source, options, max(repeats, 3))


def _median_fit(source: Source, options: TrainingOptions, repeats: int) -> float:
    table = table_of(source)
    return statistics.median(scikit_learn_seconds(table, options) for _ in range(repeats))


_lasting_fit = cache(_median_fit)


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


def _forget_peak(process: psutil.Process) -> None:
    """Linux then counts the peak from what is resident now."""
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")
