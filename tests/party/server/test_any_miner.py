"""A seeded miner that calls anything anywhere, against a model of what may then happen."""

import json
import threading
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from ppdt_core.errors import PpdtError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.mpc.link import Hidden, Message
from ppdt_party.oversight import agreement
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.runs import participant
from ppdt_party.runs.participant import Participant
from ppdt_party.runs.steps import Steps
from ppdt_party.site.in_memory import LoadedTable
from tests.support.federation import Federation, by_columns, by_rows, with_ids
from tests.support.tables import WEATHER

NAMES = ("p1", "p2", "p3")
STRICT = "p2"
RUN_IDS = [digit * 32 for digit in "0123456789abcdef"]  # few, so that they recur
HARMLESS = {"status", "seed"}  # what the parties need in order to consent
FREE = {
    *HARMLESS,
    "columns",
    "union-overlaps",
    Hidden.CIPHERTEXT,
}  # as a check compares the columns
OPTIONS = TrainingOptions(max_depth=1, pruning="none", match="open")


class CutOffError(Exception):
    pass


class Wires:
    """A run's links. Waiting for a party that is not taking a step ends the run at the waiter."""

    def __init__(self):
        self.queues, self.changed = defaultdict(deque), threading.Condition()
        self.active, self.kinds, self.fuses = set(), set(), {}

    def end(self, me):
        wires = self

        class End:
            def put(self, peer, message):
                with wires.changed:
                    wires.kinds.add(message.step)
                    whole = Message(message.step, message.round, [b"".join(message.parts)])
                    wires.queues[me, peer].append(whole)
                    wires.changed.notify_all()

            def get(self, peer):
                with wires.changed:
                    queue = wires.queues[peer, me]
                    assert wires.changed.wait_for(lambda: queue or peer not in wires.active, 60)
                    wires.fuses[me] = wires.fuses.get(me, np.inf) - 1
                    if not queue or wires.fuses[me] < 0:
                        raise CutOffError
                    return queue.popleft()

            def is_ready(self, peer):
                return bool(wires.queues[peer, me])

            def check_alive(self):
                pass

        return End()


def renamed(table):
    return with_ids(table, [f"held out {each}" for each in row_ids(table)])


class World:
    """Three parties, of which one is strict, and what an honest bookkeeper knows of them."""

    def __init__(self, seed, partition):
        self.random, self.partition, self.seen = Random(seed), partition, Counter()
        self.versions = dict.fromkeys(NAMES, 0)
        self.federation = Federation(list(map(self.table, NAMES)), partition)
        self.sites, self.ledgers = self.federation.sites, self.federation.ledgers
        self.set_policy("p1", predict_training_ids=False)
        self.set_policy(STRICT, release_models=True)
        self.raise_quotas()
        for site in self.sites.values():
            site.tables.holdout = lambda _, name=site.name: LoadedTable(renamed(self.table(name)))
        self.paid_for = set()  # the tables' versions, in trainings that all were charged for
        self.trainings = {}  # each stored piece's bytes, and the number of its training
        self.released, self.withdrawn = set(), set()
        self.miners_run, self.runs = RUN_IDS[0], 0

    def table(self, name):
        """Each version differs from the last."""
        k = NAMES.index(name)
        if self.partition == "vertical":
            part = by_columns(WEATHER, 3)[k]
            first = part.features[0]
            shifted = {"codes": np.roll(first.codes, self.versions[name])} if k != 1 else {}
            shifted = shifted or {"numbers": np.roll(first.numbers, self.versions[name])}
            return replace(part, features=(replace(first, **shifted), *part.features[1:]))
        rows = np.resize(np.arange(k, 14, 3), 5 + self.versions[name])
        return with_ids(by_rows(WEATHER, [rows])[0], [f"{k}{n}" for n in range(len(rows))])

    def set_policy(self, name, **rules):
        site = self.sites[name]
        self.sites[name] = replace(site, policy=site.policy.model_copy(update=rules))

    def raise_quotas(self):
        used = Quotas(self.sites[STRICT]).usage()
        self.set_policy(
            STRICT,
            max_runs=used.runs + 2,
            max_predicted_rows=used.predicted_rows + 20,
            max_evaluations=used.evaluations + 1,
        )

    def usage(self):
        return {name: Quotas(site).usage() for name, site in self.sites.items()}

    def in_use(self, name):
        path = self.sites[name].models.newest.path("m")
        return self.trainings[path.read_bytes()] if path.exists() else 0

    def training_of(self, name, run):
        (piece,) = {each for each in self.stored(name) if json.loads(each)["run"] == run}
        return self.trainings[piece]

    def unused_run_ids(self):
        used = {json.loads(piece)["run"] for name in NAMES for piece in self.stored(name)}
        return [each for each in RUN_IDS if each not in used]

    def stored(self, name):
        folder = self.sites[name].models.newest.path("m").parent
        return [path.read_bytes() for path in (*folder.glob("m.json"), *folder.glob("m.*/*.json"))]

    def steward_acts(self, act):
        name = self.random.choice(NAMES)
        match act:
            case "change":
                self.versions[name] += 1
                self.federation.tables[name] = self.table(name)
            case "release" if self.in_use(STRICT):
                SignOff(self.sites[STRICT]).release(
                    self.ledgers[STRICT], "m", {"predict", "export"}
                )
                self.released.add(self.in_use(STRICT))
                self.withdrawn.discard(STRICT)
            case "quotas":
                self.raise_quotas()
            case "withdraw" if self.in_use(name):
                SignOff(self.sites[name]).withdraw(self.ledgers[name], "m", delete=False)
                self.withdrawn.add(name)
                self.released -= self.released if name == STRICT else set()

    def play(self):
        for name in sorted(self.withdrawn):
            SignOff(self.sites[name]).undo_withdrawal(self.ledgers[name], "m")
        self.withdrawn.clear()
        for act, chance in {
            "change": 0.25,
            "release": 0.5,
            "quotas": 0.4,
            "withdraw": 0.05,
        }.items():
            if self.random.random() < chance:
                self.steward_acts(act)
        purposes = ["train"] * 4 + ["predict", "predict", "evaluate", "export", "overlap"]
        Play(self, self.random.choice(purposes if self.trainings else ["train"])).run()


class Play:
    """One run. Nothing in memory outlives it, as if every daemon had restarted."""

    def __init__(self, world, purpose):
        self.world, self.purpose, chance = world, purpose, world.random
        world.runs += 1
        self.job = Job(
            run=chance.choice(world.unused_run_ids() * 9 + RUN_IDS),
            purpose=purpose,
            partition=world.partition,
            parties=NAMES,
            model="" if purpose == "overlap" else "m",
            model_run=chance.choice([world.miners_run] * 48 + RUN_IDS),
            overwrite=True,
            resume=purpose == "train" and chance.random() < 0.5,
            training=OPTIONS,
        )
        self.wires, self.before = Wires(), world.usage()
        self.steps = {
            name: Steps(
                Participant(site, world.ledgers[name], self.job, "miner", self.wires.end(name))
            )
            for name, site in world.sites.items()
        }
        self.taken, self.open_nodes = dict.fromkeys(NAMES, 0), 0

    def honest_order(self):
        yield Rpc.AGREE
        if self.purpose != "train":
            rpc = Rpc["INTERSECTION_SIZE" if self.purpose == "overlap" else self.purpose.upper()]
            yield from [rpc] * (3 if rpc is Rpc.PREDICT else 1)
            return
        yield Rpc.SECURE_UNION
        yield from [Rpc.INTERSECTION_SIZE] * (self.world.partition == "vertical")
        yield Rpc.LOAD_ROWS
        while self.open_nodes:
            yield Rpc.COMPARE_GAIN
        yield from (Rpc.PRUNE, Rpc.SAVE, Rpc.FINISH)

    def run(self):
        world, chance = self.world, self.world.random
        for rpc in self.honest_order():
            calls = dict.fromkeys(NAMES, rpc)
            tempting = rpc in (Rpc.SAVE, Rpc.FINISH) or self.purpose != "train"
            if chance.random() < (0.25 if tempting else 0.05):
                victim, some = chance.choice(NAMES), chance.sample(NAMES, chance.randint(1, 2))
                match chance.choice(["subset", "subset", "order", "crash", "steward", "stop"]):
                    case "subset":
                        calls = dict.fromkeys(some, rpc)
                    case "order":
                        calls |= dict.fromkeys([victim, *some], chance.choice(list(Rpc)))
                    case "crash":
                        self.wires.fuses[victim] = chance.randint(0, 2)
                    case "steward":
                        world.steward_acts(chance.choice(["withdraw", "change"]))
                    case "stop":
                        return
            if not self.call(calls) and chance.random() < 0.7:
                return

    def call(self, calls):
        """Returns whether every party answered."""
        world, wires = self.world, self.wires
        ids = world.random.choices(["00", "1", "new", "newer"], [1, 1, 4, 4], k=3)
        wires.active, wires.kinds, before = set(calls), set(), world.usage()
        if Rpc.AGREE in calls.values() and not any(self.taken.values()):
            self.versions = tuple(world.versions.values())

        def take(name):
            step = wire.Step(number=self.taken[name], open_nodes=self.open_nodes, ids=ids)
            self.taken[name] += 1
            try:
                return self.steps[name].take(calls[name], step)
            except (PpdtError, CutOffError) as error:
                return error
            finally:
                with wires.changed:
                    wires.active.discard(name)
                    wires.changed.notify_all()

        with ThreadPoolExecutor(3) as pool:
            replies = dict(zip(calls, pool.map(take, calls), strict=True))
        for name in NAMES:
            for piece in world.stored(name):
                world.trainings.setdefault(piece, world.runs)
        self.check_models()
        if self.purpose == "train" and all(
            used.runs > self.before[name].runs for name, used in world.usage().items()
        ):
            world.paid_for = {self.versions}
        if wires.kinds - HARMLESS or any(map(self.tells_something, replies.values())):
            self.check_disclosure(calls, before, len(ids))
        answered = len(calls) == 3 and not any(isinstance(r, Exception) for r in replies.values())
        self.note(calls.get("p1") if answered else None, replies.get("p1"))
        return answered

    def tells_something(self, reply):
        if isinstance(reply, Exception):
            return self.purpose == "predict" and "was trained on" in str(reply)
        return isinstance(reply, bytes) or any(
            f.name != "min_branch" for f, _ in reply.ListFields()
        )

    def note(self, rpc, reply):
        self.world.seen[rpc] += 1
        if rpc in (Rpc.LOAD_ROWS, Rpc.COMPARE_GAIN):
            branches = sum(node.branches for node in reply.nodes)
            self.open_nodes = branches + (1 - len(reply.nodes)) * (rpc is Rpc.LOAD_ROWS)
        elif rpc is Rpc.SAVE:
            self.world.miners_run = self.job.run
        elif rpc is None:
            self.open_nodes = 0

    def check_disclosure(self, calls, before_step, records):
        world, now = self.world, self.world.usage()
        assert set(calls) == set(NAMES), "not all were asked"
        assert len(set(calls.values())) == 1, "not all were asked the same"
        assert not (self.job.model and world.withdrawn), "a party had withdrawn"

        def all_paid(what, since, amount=1):
            return all(getattr(now[n], what) - getattr(since[n], what) == amount for n in NAMES)

        policy = world.sites[STRICT].policy
        assert now[STRICT].runs <= policy.max_runs
        assert now[STRICT].predicted_rows <= policy.max_predicted_rows
        assert now[STRICT].evaluations <= policy.max_evaluations
        if self.purpose == "train":
            only_compares = Rpc.SECURE_UNION in calls.values() and self.wires.kinds <= FREE
            if not (only_compares or all_paid("runs", self.before)):
                assert self.job.resume, "an uncharged training"
                assert self.versions in world.paid_for, "resumed on other tables"
                world.seen["resumed"] += 1
        elif self.purpose == "overlap":
            assert all_paid("runs", self.before), "an uncharged overlap"
        else:
            used = {world.training_of(name, self.job.model_run) for name in NAMES}
            assert len(used) == 1, "pieces of different trainings"
            assert used <= world.released, "not released"
            assert self.purpose != "predict" or all_paid("predicted_rows", before_step, records)
            assert self.purpose != "evaluate" or all_paid("evaluations", self.before)

    def check_models(self):
        """The newest model that any party uses is at all."""
        world = self.world
        held = [{world.trainings[piece] for piece in world.stored(name)} for name in NAMES]
        if newest := max(map(world.in_use, NAMES)):
            assert all(newest in each for each in held), "a model is not whole"


def played(seed, runs):
    world = World(seed, ("horizontal", "vertical")[seed % 2])
    for _ in range(runs):
        world.play()
    # A walk that has not yet got as far as a prediction has tested too little, so it goes on.
    while not world.seen[Rpc.PREDICT] and world.runs < 3 * runs:
        world.play()
    return world.seen


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (0, *range(2, 12)))]
)
def test_nothing_leaves_unless_allowed_and_charged_and_models_stay_whole(seed):
    seen = played(seed, 50)
    assert seen[None], "no step failed"
    assert all(seen[rpc] for rpc in (Rpc.FINISH, Rpc.PREDICT)), "too little succeeded"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "name", "broken"),
    [
        (participant, "consent", lambda *_: None),
        (agreement.secrets, "token_hex", lambda _: "the same nonce"),
    ],
)
def test_the_model_notices_a_missing_defence(monkeypatch, module, name, broken):
    def play_all():
        for seed in range(12):
            played(seed, 50)

    monkeypatch.setattr(module, name, broken)
    with pytest.raises(AssertionError):
        play_all()
