"""Real daemons that die, freeze or dawdle, and the runs that resume afterwards."""

import itertools
import json
import secrets
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmarks.tables import synthetic
from ppdt_core.errors import ConfigError, PartyLostError, RefusedError
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_miner.client import Miner
from ppdt_miner.rehearsal.cutting import cut
from ppdt_miner.rehearsal.daemons import Daemons as FreshDaemons
from ppdt_miner.rehearsal.folder import lay_out
from tests.support.commands import ROOT, Daemons, miner, wait_until
from tests.support.reference import assert_same_tree

pytestmark = pytest.mark.xdist_group("faults")
FAULTY = ROOT / "tests/support/faulty.py"
TABLE = synthetic(120, columns=4, values=4)
OPTIONS = TrainingOptions(pruning="raise", max_depth=3)
PHASES = {
    "union": "SecureUnion 1",
    "alignment": "IntersectionSize 1",
    "sharing": "LoadRows 1",
    "level": "CompareGain 3",
    "pruning": "Prune 1",
    "saving": "Save 1",
}
ROLES = {"first holder": "party1", "second holder": "party2", "dealer": "party3", "owner": "party4"}


class FaultyDaemons(Daemons):
    def program(self, name):
        kind = "miner" if name == "miner" else "party"
        return [sys.executable, "-P", FAULTY, self.folder / f"{name}.fault", kind]

    def order(self, name, phase, fault):
        (self.folder / f"{name}.fault").write_text(f"{PHASES[phase]} {fault}")

    def idle(self):
        logs = [self.log(name).read_text().split("is listening")[-1] for name in self.names]
        return all(log.count(" opened by ") == log.count(" closed; ") for log in logs)

    @property
    def topology(self):
        return self.folder / "topology.yaml"


def started(folder, partition, parties, table=TABLE, options=OPTIONS):
    topology = lay_out(cut(table, partition, parties), partition, options, folder)
    return FaultyDaemons(folder, [party.name for party in Miner(topology).topology.parties])


@pytest.fixture(scope="module")
def vertical(tmp_path_factory):
    with started(tmp_path_factory.mktemp("vertical"), Partition.VERTICAL, 4) as daemons:
        yield daemons


@pytest.fixture(scope="module")
def horizontal(tmp_path_factory):
    with started(tmp_path_factory.mktemp("horizontal"), Partition.HORIZONTAL, 2) as daemons:
        yield daemons


def assert_resumes(daemons, model, phase, **options):
    analyst, said = Miner(daemons.topology), []
    analyst.train(model, resume=True, progress=said.append, **options)
    assert_same_tree(
        json.loads(analyst.export(model).export("json")), as_json(plain.train(TABLE, OPTIONS))
    )
    from_the_start = any(line.startswith("Depth 0") for line in said)
    assert from_the_start == (phase in ("union", "alignment", "sharing"))
    assert not list(daemons.folder.glob(f"*/state/checkpoints/{model}.json"))
    wait_until(daemons.idle)


def assert_survives(daemons, name, phase, fault, **options):
    model, began = secrets.token_hex(4), time.monotonic()
    daemons.order(name, phase, fault)
    try:
        with pytest.raises(PartyLostError, match=rf"lost {name}\b.*--resume") as caught:
            Miner(daemons.topology).train(model, **options)
        assert time.monotonic() - began < 30
        assert caught.value.exit_status == 4
    finally:
        if fault == "freeze":
            daemons.processes[name].send_signal(signal.SIGCONT)
        else:
            daemons.stop(name)
            daemons.start(name)
    assert_resumes(daemons, model, phase, **options)


def cases(roles, phases, quick):
    """Every role in every phase is killed. Each role, and each phase, also gets a freeze."""
    frozen = zip(itertools.cycle(roles), phases)
    listed = [(*pair, "kill") for pair in itertools.product(roles, phases)]
    listed += [(*pair, "freeze") for pair in frozen]
    return [c if c == quick else pytest.param(*c, marks=pytest.mark.slow) for c in listed]


@pytest.mark.parametrize(
    ("role", "phase", "fault"), cases(ROLES, PHASES, ("dealer", "level", "kill"))
)
def test_a_lost_party_is_named_and_the_run_resumes(vertical, role, phase, fault):
    assert_survives(vertical, ROLES[role], phase, fault)


@pytest.mark.slow
@pytest.mark.parametrize("phase", [phase for phase in PHASES if phase != "alignment"])
@pytest.mark.parametrize("name", ["party2", "dealer"])
def test_a_horizontal_run_resumes(horizontal, name, phase):
    assert_survives(horizontal, name, phase, "kill")


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["level", "saving"])
def test_a_commutative_run_resumes(vertical, phase):
    assert_survives(vertical, "party2", phase, "kill", protocol="commutative")


@pytest.mark.parametrize(
    ("phase", "fault"),
    [
        ("level", "interrupt"),
        pytest.param("level", "freeze", marks=pytest.mark.slow),
        *(pytest.param(phase, "kill", marks=pytest.mark.slow) for phase in PHASES),
    ],
)
def test_the_parties_drop_a_lost_miners_run(vertical, phase, fault):
    model = secrets.token_hex(4)
    vertical.order("miner", phase, fault)
    command = [*vertical.program("miner"), "train", vertical.topology, "--model", model]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: not (vertical.folder / "miner.fault").exists())
        wait_until(vertical.idle, seconds=30)
        process.kill() if fault == "freeze" else process.wait()
        assert "Traceback" not in process.stderr.read()
    assert_resumes(vertical, model, phase)


@pytest.mark.slow
def test_resuming_waits_for_parties_that_have_not_noticed_the_loss(vertical):
    vertical.order("miner", "level", "freeze")
    command = [*vertical.program("miner"), "train", vertical.topology, "--model", "early"]
    with subprocess.Popen(command) as frozen:
        try:
            wait_until(lambda: not (vertical.folder / "miner.fault").exists())
            assert not vertical.idle()
            assert_resumes(vertical, "early", "level")
        finally:
            frozen.kill()


@pytest.mark.slow
def test_resuming_leaves_a_live_run_alone(vertical):
    analyst, refusals = Miner(vertical.topology), []

    def resume_meanwhile(line):
        if line.startswith("Depth 1") and not refusals:
            with pytest.raises(RefusedError) as caught:
                analyst.train("live", resume=True)
            refusals.append(caught.value.cause)

    analyst.train("live", progress=resume_meanwhile)
    assert "is training live in another run" in refusals[0]
    assert_same_tree(
        json.loads(analyst.export("live").export("json")), as_json(plain.train(TABLE, OPTIONS))
    )


@pytest.mark.slow
def test_a_slow_party_is_waited_for(vertical):
    vertical.order("party2", "level", "dawdle")
    assert Miner(vertical.topology).train("slow").seconds > 35


def test_resuming_refuses_a_changed_option_or_table(vertical):
    def stop_at_a_level(line):
        if line.startswith("Depth 1"):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        Miner(vertical.topology).train("changed", progress=stop_at_a_level)
    resume = ["train", vertical.topology, "--model", "changed", "--resume"]
    assert "min_leaf changed" in miner(*resume, "--min-leaf", 3, status=3).stderr
    table = vertical.folder / "party4/data.csv"
    before = table.read_text()
    table.write_text(before.replace("c000", "c001", 1))
    assert "party4 cannot resume changed: its table changed" in miner(*resume, status=3).stderr
    table.write_text(before)
    assert_resumes(vertical, "changed", "level")


def test_pieces_from_different_runs_are_refused(vertical):
    analyst, piece = Miner(vertical.topology), vertical.folder / "party2/models/mixed.json"
    analyst.train("mixed")
    earlier = piece.read_bytes()
    analyst.train("mixed", overwrite=True)
    piece.write_bytes(earlier)
    for use in (analyst.export, partial(analyst.predict, ids=["1"])):
        with pytest.raises(ConfigError, match="at party2 is from another run"):
            use("mixed", version=2)
    assert analyst.predict("mixed", ["1"]).version == 1


def footprint(process):
    folder = Path(f"/proc/{process.pid}")
    status = dict(line.split(":") for line in (folder / "status").read_text().splitlines())
    files = len(list((folder / "fd").iterdir()))
    return int(status["VmRSS"].split()[0]) // 1024, int(status["Threads"]), files


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_fifty_trainings_leave_memory_threads_and_files_flat(tmp_path):
    # A run's one-hots take 13 MB, so keeping them would show.
    table, options = synthetic(20_000), TrainingOptions(max_depth=2)
    topology = lay_out(cut(table, Partition.VERTICAL, 3), Partition.VERTICAL, options, tmp_path)
    analyst, readings = Miner(topology), []
    # A fork would inherit its server's many heaps, which cannot be trimmed.
    with FreshDaemons(tmp_path, [party.name for party in analyst.topology.parties]) as daemons:
        for trainings in (10, 50):
            for _ in range(trainings):
                analyst.train("m", overwrite=True)
            time.sleep(2)
            readings.append(np.array(list(map(footprint, daemons.processes.values()))))
    print(*readings)
    assert (readings[1] - readings[0] <= (25, 4, 2)).all(), readings
