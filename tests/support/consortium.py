"""Three daemons that many tests share, and a miner that calls their steps as it likes."""

import json
import shutil
from contextlib import contextmanager

import yaml

from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.net.identity import create_identity
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner import Miner
from ppdt_miner.parties import Parties
from ppdt_miner.rehearsal.cutting import cut
from ppdt_miner.rehearsal.folder import lay_out
from tests.support.commands import WEATHER_CSV, Daemons, edit_yaml, wait_until

NAMES = ("party1", "party2", "party3")
# Only the first release's rules, so that its daemons can read the same files.
OPEN = {
    **{
        rule: ["miner", "rival"]
        for rule in ("train", "predict", "evaluate", "union", "overlap", "export")
    },
    "columns": "all",
    "protocols": ["shares", "commutative"],
    "values": "union",
    "predict_training_ids": True,
    "min_bin_size": 1,
    "min_branch": 1,
    "min_overlap": 1,
    "approve_jobs": False,
    "release_models": False,
    "max_runs": "unlimited",
    "max_predicted_rows": "unlimited",
}
OPEN_TODAY = OPEN | {
    "common_ids": "open",
    "min_holdout": 1,
    "max_bins": None,
    "max_evaluations": "unlimited",
}
FORMALITIES = {"status"}  # the kinds of message that hold nothing from a table


class Consortium(Daemons):
    """The weather table, with IDs 1 to 14 and the same rows held out as h1 to h14.

    Horizontally, Temperature is numeric. The parties also know a second miner, `rival`.
    """

    def __init__(self, folder, partition):
        super().__init__(folder, NAMES)
        partition, text = Partition(partition), WEATHER_CSV.read_text()
        if partition is Partition.HORIZONTAL:
            text = text.replace("hot", "30").replace("mild", "20").replace("cool", "10")
        (pooled := folder / "pooled.csv").write_text(text)
        table = read_table(TableSettings(path=pooled, label="Play", id=("id",)))
        self.topology = lay_out(cut(table, partition, 3), partition, TrainingOptions(), folder)
        create_identity("rival", folder / "rival")
        rival = {"name": "rival", "key": "rival/rival.key", "certificate": "rival/rival.crt"}
        self.miner = Miner(self.topology)
        self.rival = Miner(edit_yaml(self.topology, lambda c: c.update(miner=rival), "rival.yaml"))
        self._tables = {name: self.table(name).read_text() for name in NAMES}
        self._configs = {name: yaml.safe_load(self.config(name).read_text()) for name in NAMES}
        for config in self._configs.values():
            config["miners"].append({"name": "rival", "certificate": "../rival/rival.crt"})
            del config["table"]["id_format"]  # which the first release does not know
            config["holdout_table"] = "holdout.csv"
        self._programs, self._releases, self._running = {}, {}, {}
        self._marks = dict.fromkeys(NAMES, 0)

    def __enter__(self):
        return self  # `afresh` starts them

    def program(self, name):
        return self._programs.get(name) or super().program(name)

    def server(self, name):
        return self._releases[name].server if name in self._releases else super().server(name)

    def afresh(self, **arguments):
        """As `serve`, with the first tables, nothing stored and nothing charged."""
        self.await_idle()
        for name, text in self._tables.items():
            header, *rows = text.splitlines(keepends=True)
            _restore(self.table(name), text)
            _restore(self.holdout(name), "h".join([header, *rows]))
        for path in [*self.folder.glob("**/models"), *self.folder.glob("*/state/*")]:
            if path.is_dir():
                shutil.rmtree(path)
        self.serve(**arguments)
        self.mark()
        return self

    def serve(self, programs=None, releases=None, settings=None, **rules):
        """Every argument goes by party. Only a daemon for which something changes is restarted."""
        self._programs, self._releases, wanted = programs or {}, releases or {}, {}
        for name in NAMES:
            policy = OPEN if name in self._releases else OPEN_TODAY
            config = self._configs[name] | {"policy": policy | rules.get(name, {})}
            config |= (settings or {}).get(name, {})
            self.config(name).write_text(yaml.safe_dump(config))
            wanted[name] = config, self.program(name), self._releases.get(name)
        self.restart(*(name for name in NAMES if wanted[name] != self._running.get(name)))
        self._running = wanted

    def restart(self, *names):
        self._running = {name: each for name, each in self._running.items() if name not in names}
        self.stop(*(name for name in names if name in self.processes))
        self.start(*names)

    def await_idle(self, names=None):
        def idle(name):
            log = self.log(name).read_text().split("is listening")[-1]
            return log.count(" opened by ") == log.count(" closed; ")

        wait_until(lambda: all(map(idle, names or self.processes)))

    def config(self, name):
        return self.folder / name / "party.yaml"

    def table(self, name):
        return self.folder / name / "data.csv"

    def holdout(self, name):
        return self.folder / name / "holdout.csv"

    def used(self, quota):
        """What each party has been charged."""
        files = (self.folder / name / "state/quotas/usage.json" for name in NAMES)
        return [
            json.loads(file.read_text()).get(quota, 0) if file.exists() else 0 for file in files
        ]

    def mark(self):
        self._marks = {name: len(self._ledger(name)) for name in NAMES}

    def sent(self):
        """Each kind of message in the ledgers since `mark`, with its receivers."""
        self.await_idle()
        found = {}
        for name in NAMES:
            for entry in self._ledger(name)[self._marks[name] :]:
                for message in entry.get("messages", ()):
                    found.setdefault(message["kind"], set()).add(message["to"])
        return found

    def _ledger(self, name):
        lines = (self.folder / name / "state/ledger.jsonl").read_text().split("\n")[:-1]
        return [json.loads(line)["entry"] for line in lines]

    def job(self, **fields):
        return self.miner.topology.job(**fields)

    def use_of(self, trained, purpose):
        return self.job(purpose=Purpose(purpose), model=trained.model, model_run=trained.run)

    @contextmanager
    def opened(self, job, at=NAMES):
        """A run that has taken no step yet, and that no miner has checked."""
        self.await_idle()
        with Parties(self.miner.topology, at) as parties:
            yield RawRun(self, parties, job)
        self.await_idle()

    def train(self, model="m", **fields):
        """With the RPCs alone, so the miner keeps no shape. Gives the job."""
        with self.opened(job := self.job(model=model, **fields)) as run:
            run.train_and_save()
            run.step("Finish")
        return job


class RawRun:
    def __init__(self, consortium, parties, job):
        self._consortium, self._parties, self._job = consortium, parties, job
        self._present, self._taken = parties.names, 0

        def attend(stub, _):
            next(attendance := stub.Attend(job.to_wire()))
            return attendance

        self._attendances = parties.ask(attend)

    def step(self, name, **fields):
        return self._parties.ask(self._call(name, fields), self._present)

    def outcomes(self, name, **fields):
        """Each party's reply or failure."""
        return self._parties.survey(self._call(name, fields), self._present)

    def keep_only(self, name):
        """End the run at the others, so that a step which waits for them fails at once."""
        others = [each for each in self._present if each != name]
        for each in others:
            self._attendances[each].cancel()
        self._consortium.await_idle(others)
        self._present = [name]

    def train_and_save(self):
        self.step("Agree")
        self.step("SecureUnion")
        if self._job.partition is Partition.VERTICAL:
            self.step("IntersectionSize")
        nodes = self._nodes("LoadRows")
        open_nodes = 1 + sum(nodes) - len(nodes)
        while open_nodes:
            open_nodes = sum(self._nodes("CompareGain", open_nodes=open_nodes))
        self.step("Prune")
        self.step("Save")

    def _nodes(self, name, **fields):
        told = (reply.nodes for reply in self.step(name, **fields).values())
        return [node.branches for node in max(told, key=len)]

    def _call(self, name, fields):
        request = wire.Step(run=self._job.run, number=self._taken, **fields)
        self._taken += 1
        if name == "Export":
            return lambda stub, _: b"".join(chunk.data for chunk in stub.Export(request))
        return lambda stub, _: getattr(stub, name)(request)


def shared(tmp_path_factory, partition):
    """The body of a fixture: a function that gives the daemons afresh."""
    with Consortium(tmp_path_factory.mktemp(partition), partition) as consortium:
        yield consortium.afresh


def _restore(path, text):
    """A daemon would read the file again even if the same text were written to it."""
    if not path.is_file() or path.read_bytes() != text.encode():
        path.write_text(text)


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def drop_row(path, row_id):
    lines = path.read_text().splitlines(keepends=True)
    lines.remove(next(line for line in lines if line.startswith(f"{row_id},")))
    path.write_text("".join(lines))
