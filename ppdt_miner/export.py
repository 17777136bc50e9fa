"""Putting the whole tree together from what the parties keep."""

from functools import reduce

from ppdt_core.job import Purpose
from ppdt_core.model import Model, Shape
from ppdt_core.tree import Tree
from ppdt_miner.parties import Parties
from ppdt_miner.run import model_job, opened


def export(parties: Parties, name: str, shape: Shape) -> Tree:
    with opened(parties, model_job(parties, Purpose.EXPORT, name, shape)) as run:
        pieces = map(Model.model_validate_json, run.export().values())
    return reduce(Model.joined, pieces).tree()
