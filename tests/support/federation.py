"""Whole runs over queues: the miner's and the parties' real steps, without gRPC or processes."""

import secrets
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from cryptography.hazmat.primitives.asymmetric import ec

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.model_versions import VersionStore
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Shape
from ppdt_core.learning.options import Match, TrainingOptions
from ppdt_core.model.joining import joined
from ppdt_core.model.shape import Sizes
from ppdt_core.tables.table import MISSING, NominalColumn, Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner import describing, training, validation
from ppdt_miner.run import Run
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.runs.participant import Participant
from ppdt_party.runs.steps import Steps
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.models import Models
from ppdt_party.site.site import Leniency, Site
from tests.support.memory import Endpoint, Network
from tests.support.tables import table_from


def _quiet(message):
    pass


class _Stub:
    """Stands in for a party's gRPC stub: each RPC takes that step directly."""

    def __init__(self, steps):
        self._steps = steps

    def Export(self, step):
        return [wire.Chunk(data=self._steps.take(Rpc.EXPORT, step))]

    def __getattr__(self, name):
        return partial(self._steps.take, Rpc(name))


class Federation:
    """Parties p1, p2, ... with these tables. Two tables get a dealer without one, if wanted."""

    match = Match.OPEN  # What a vertical job states if the test does not. None leaves it unstated.

    def __init__(
        self, tables, partition="horizontal", *, dealer=True, policy=None, leniency=None, seed=None
    ):
        self.tables = {f"p{n}": table for n, table in enumerate(tables, start=1)}
        self.names = [*self.tables, *(["dealer"] if len(tables) == 2 and dealer else [])]
        self.roles = ("p1", "p2"), self.names[2] if dealer else None
        self.policy = policy or Policy.allowing_everything("miner")
        self.partition, self.seed = partition, seed
        # As in a rehearsal: a table that was cut up may look as if it were coded in two ways.
        names = tuple(c.name for c in (*tables[0].features, tables[0].label) if c)
        self.leniency = leniency or Leniency(local_values=names)
        self._folder = tempfile.TemporaryDirectory()
        self.ledgers = {}
        self.sites = {name: self._site(name) for name in self.names}
        self.replies = []  # all that the miner received

    def _site(self, name):
        tables = SimpleNamespace(
            training=lambda: LoadedTable(self.tables[name]) if name in self.tables else None,
            prediction=lambda *_: self.tables[name],
            holdout=lambda _: LoadedTable(self.tables[name]),
            whole=lambda _: LoadedTable(self.tables[name]),
        )
        state = Path(self._folder.name) / name / "state"
        models = Models(state.parent, state, name)
        self.ledgers[name] = Ledger(state, ec.generate_private_key(ec.SECP256R1()))
        return Site(
            name,
            *self.roles,
            self.policy,
            tables,
            models,
            state,
            2**40,
            (),
            self.leniency,
            name in self.tables,
            self.seed,
            parties=tuple(self.names),
        )

    def open(self, purpose, **fields):
        options = fields.get("training", TrainingOptions())
        if self.partition == "vertical" and not options.match:
            fields["training"] = options.model_copy(update={"match": self.match})
        absent = set(options.without_party or ()) - set(fields.get("new_sites", ()))
        self.present = [name for name in self.names if name not in absent]
        self.job = Job(
            run=secrets.token_hex(16),
            purpose=purpose,
            partition=self.partition,
            parties=self.present,
            **fields,
        )
        self.network = Network(self.present)
        self.steps = {
            name: Steps(
                Participant(
                    site,
                    self.ledgers[name],
                    self.job,
                    "miner",
                    Endpoint(self.network, name),
                    lambda _: setattr(self.run, "has_progressed", True),
                )
            )
            for name, site in self.sites.items()
            if name in self.present
        }
        holders, dealer = self.roles
        described = {
            name: wire.Profile(has_table=name in self.tables, holders=holders, dealer=dealer)
            for name in self.present
        }
        self.run = Run(self, self.job, described, warnings=())
        self.run.agree()

    def begin(self, purpose, **fields):
        """Open a job on the training table, and go as far as the step in which it is charged."""
        self.open(purpose, **fields)
        if purpose != "overlap":
            self.run.step(Rpc.SECURE_UNION)
        if purpose == "overlap" or (self.job.grows_trees and self.partition == "vertical"):
            self.run.step(Rpc.INTERSECTION_SIZE)

    def ask(self, call):
        """Stands in for the miner's `Parties.ask`."""
        replies = self.network.run(lambda name: call(_Stub(self.steps[name]), name))
        self.replies += replies.values()
        return replies

    def step(self, rpc, **fields):
        return self.run.step(rpc, **fields)[self.run.owners[0]]

    def train(self, options=None, **fields):
        self.open("train", model="m", training=options or TrainingOptions(), **fields)
        shapes = VersionStore(Shape, Path(self._folder.name) / "miner", "miner")
        training.take_steps(self.run, shapes, _quiet, time.perf_counter())
        return joined([self.piece(name).forest for name in self.run.owners])

    def validate(self, options=None, **fields):
        self.open("validate", training=options or TrainingOptions(), **fields)
        return validation.take_steps(self.run, _quiet, time.perf_counter())

    def describe(self, **fields):
        self.open("describe", **fields)
        return describing.take_steps(self.run)

    def _grow(self):
        """The steps from `LoadRows` to the end of one model. The sizes are only for progress."""
        training.grow(self.run, Sizes(0, 0, 0, 0, 0), _quiet)

    def piece(self, name):
        return self.sites[name].models.load("m")

    def received(self, party, step):
        return [payload for _, kind, payload in self.network.received[party] if kind == step]

    def union(self, column):
        self.open("union", column=column)
        return list(self.step(Rpc.SECURE_UNION).values)


def by_rows(table, blocks):
    """`blocks` is a number of equal parts, or each party's rows."""
    if isinstance(blocks, int):
        blocks = np.array_split(np.arange(table.rows), blocks)
    return [table.at(rows) for rows in blocks]


def with_ids(table, ids):
    values = tuple(sorted({each for each in ids if each}))
    positions = {value: code for code, value in enumerate(values)}
    codes = np.array([positions.get(each, MISSING) for each in ids], np.int32)
    return replace(table, ids=(NominalColumn("id", values, codes),))


def by_columns(table, parties, class_at=(-1,), seed=0):
    """Consecutive blocks of columns, each party's rows in its own order. IDs count from 0."""
    rng, tables = np.random.default_rng(seed), []
    for party, block in enumerate(np.array_split(np.arange(len(table.features)), parties)):
        label = table.label if {party, party - parties} & set(class_at) else None
        part = Table(table.rows, tuple(table.features[k] for k in block), label)
        if label:
            part = replace(part, outcome=table.outcome, weights=table.weights)
        order = rng.permutation(table.rows)
        tables.append(with_ids(part.at(order), list(map(str, order))))
    return tables


def mixed(rows=150, classes=3, seed=0):
    """Numbers and categories with gaps, and some rows without a class."""
    rng = np.random.default_rng(seed)
    x, w, a = rng.integers(0, 12, rows), rng.integers(0, 5, rows), rng.integers(0, 4, rows)
    label = (x // 4 + (a == 1) + (rng.random(rows) < 0.2)) % classes
    columns = [x.tolist(), [f"a{k}" for k in a], w.tolist(), [f"k{k}" for k in label]]
    cells = [[None if rng.random() < 0.1 else cell for cell in column] for column in columns]
    table = table_from(["x", "a", "w", "class"], list(zip(*cells, strict=True)), ["x", "w"])
    return with_ids(table, list(map(str, range(rows))))


def federation(table, partition, parties=3, class_at=(-1,), **settings):
    if partition == "vertical":
        return Federation(by_columns(table, parties, class_at), partition, **settings)
    blocks = np.array_split(np.arange(table.rows), parties)
    tables = map(with_ids, by_rows(table, blocks), [list(map(str, each)) for each in blocks])
    return Federation(list(tables), **settings)
