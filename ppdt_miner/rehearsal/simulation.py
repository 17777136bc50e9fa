"""A whole rehearsal, from the laid-out folder to the tree and the report."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from ppdt_core.output import TreeFormat, formatted
from ppdt_core.tree import Tree
from ppdt_miner.client import Miner
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.training import Progress, Training

MODEL = "rehearsal"


@contextmanager
def running(topology_file: Path) -> Iterator[Miner]:
    miner = Miner(topology_file)
    with Daemons(topology_file.parent, [party.name for party in miner.topology.parties]):
        yield miner


def rehearse(miner: Miner, folder: Path, progress: Progress) -> tuple[Training, Tree]:
    training = miner.train(MODEL, progress=progress)
    tree = miner.export(MODEL)
    report = {
        "seconds": training.seconds,
        "bytes_sent": training.bytes_sent,
        "rounds": training.rounds,
        "levels": training.levels,
        **asdict(training.shape.sizes),
    }
    (folder / "tree.json").write_text(formatted(tree, TreeFormat.JSON) + "\n")
    (folder / "report.json").write_text(json.dumps(report, indent=1) + "\n")
    return training, tree
