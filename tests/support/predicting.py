"""Using the model that a `Federation` has trained, through the miner's own code."""

import copy
from pathlib import Path

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Shape
from ppdt_miner import predicting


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


def ask(used, ids):
    return predicting.take_steps(used.run, shape_of(used), list(map(str, ids)), lambda _: None)


def predict(sites, ids, **asked):
    return ask(opened(sites, "predict", **asked), ids)
