"""Using the model that a `Federation` has trained, through the miner's own code."""

import copy
from pathlib import Path

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Shape
from ppdt_core.model.aims import aim_of
from ppdt_core.tables.table import MISSING, NominalColumn
from ppdt_miner import Record, predicting


def cells_of(table, row):
    """A row's features, as the values of a `Record`."""

    def cell(column):
        if isinstance(column, NominalColumn):
            return None if column.codes[row] == MISSING else column.values[column.codes[row]]
        return column.numbers[row]

    return {each.name: cell(each) for each in table.features}


def shape_of(sites):
    return Store(Shape, Path(sites._folder.name) / "miner", "miner").load("m")


def opened(sites, purpose, **asked):
    """A copy of the federation with a run open. It has a dealer without a table only if needed."""
    shape, used = shape_of(sites), copy.copy(sites)
    fields = {"model": "m", "model_run": shape.run, "training": shape.training, **asked}
    used.names = [name for name in sites.names if name not in (shape.training.without_party or ())]
    job = Job(
        run=shape.run, purpose=purpose, partition=sites.partition, parties=used.names, **fields
    )
    if not job.predicts_on_shares:
        used.names = [name for name in used.names if name in sites.tables]
        used.sites = {name: sites.sites[name] for name in used.names}
    used.open(purpose, **fields)
    return used


def ask(used, ids, explain=None):
    """`explain` is one for all the records, or a list. By default it is as the run's job says."""
    ids, explain = list(map(Record.of, ids)), used.run.job.explain if explain is None else explain
    asked = explain if isinstance(explain, list) else [explain] * len(ids)
    aims = [aim_of(each, used.run.classes) for each in asked]
    return predicting.take_steps(used.run, shape_of(used), ids, lambda _: None, aims)


def predict(sites, ids, explain=False, **asked):
    return ask(opened(sites, "predict", explain=explain is not False, **asked), ids, explain)
