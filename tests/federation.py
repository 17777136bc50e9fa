"""Whole runs over queues: the parties' real steps, without gRPC or processes."""

import secrets
import tempfile
from pathlib import Path

import numpy as np

from ppdt_core.job import Job
from ppdt_core.model import Model
from ppdt_core.options import TrainingOptions
from ppdt_core.store import Store
from ppdt_core.table import MISSING, NominalColumn, NumericColumn, Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.steps import Steps
from ppdt_party.workplace import Workplace
from tests.memory import Endpoint, Network


class Federation:
    """Parties p1, p2, ... with these tables. Two tables get a dealer without one."""

    def __init__(self, tables, partition="horizontal"):
        self.tables = {f"p{n}": table for n, table in enumerate(tables, start=1)}
        self.names = [*self.tables, *(["dealer"] if len(tables) == 2 else [])]
        self.partition = partition
        self._folder = tempfile.TemporaryDirectory()
        self.places = {name: self._place(name) for name in self.names}
        self.replies = []  # all that the miner received

    def _place(self, name):
        models = Store(Model, Path(self._folder.name) / name, name)
        table = self.tables.get(name)
        return Workplace(name, ("p1", "p2"), self.names[2], lambda: table, models)

    def open(self, purpose, **fields):
        self.job = Job(
            run=secrets.token_hex(16),
            purpose=purpose,
            partition=self.partition,
            parties=self.names,
            **fields,
        )
        self.network, self._taken = Network(self.names), 0
        self.steps = {
            name: Steps(place, self.job, "miner", Endpoint(self.network, name))
            for name, place in self.places.items()
        }
        self.step(Steps.agree)

    def step(self, handler, **fields):
        request = wire.Step(run=self.job.run, number=self._taken, **fields)
        self._taken += 1
        replies = self.network.run(lambda name: self.steps[name].take(handler, request))
        self.replies += replies.values()
        return replies["p1"]

    def train(self, options=None, **fields):
        self.open("train", model="m", training=options or TrainingOptions(), **fields)
        self.step(Steps.secure_union)
        self.step(Steps.load_rows)
        open_nodes = 1
        while open_nodes:
            level = self.step(Steps.compare_gain, open_nodes=open_nodes).nodes
            open_nodes = sum(node.branches for node in level)
        self.step(Steps.prune)
        self.step(Steps.save)
        return self.places["p1"].models.load("m").tree()

    def union(self, column):
        self.open("union", column=column)
        return list(self.step(Steps.secure_union).values)


def column_at(column, rows):
    """The column as a reader would give it for only these rows."""
    if isinstance(column, NumericColumn):
        return NumericColumn(column.name, column.numbers[rows])
    codes = column.codes[rows]
    present = np.unique(codes[codes != MISSING])
    renumbered = np.where(codes == MISSING, MISSING, np.searchsorted(present, codes))
    values = tuple(column.values[code] for code in present)
    return NominalColumn(column.name, values, renumbered.astype(np.int32))


def by_rows(table, blocks):
    """`blocks` is a number of equal parts, or each party's rows."""
    if isinstance(blocks, int):
        blocks = np.array_split(np.arange(table.rows), blocks)
    return [
        Table(
            len(rows),
            tuple(column_at(column, rows) for column in table.features),
            column_at(table.label, rows),
        )
        for rows in blocks
    ]
