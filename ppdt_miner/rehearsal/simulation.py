"""A whole rehearsal, from one table to the tree and the report.

The folder gets `topology.yaml` and, for each party, `party.yaml`, `data.csv` and `daemon.log`.
`tree.json` is the model. `report.json` has the training's `seconds`, `bytes_sent` and `rounds`, and
any `holdout` comparison. A second rehearsal replaces these files, and nothing else in the folder.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from ppdt_core.learning import plain
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.table import Table
from ppdt_miner.boosted_trees import BoostedTrees
from ppdt_miner.client import Miner
from ppdt_miner.decision_tree import DecisionTree
from ppdt_miner.progress import Progress
from ppdt_miner.rehearsal.cutting import cut
from ppdt_miner.rehearsal.daemons import Daemons
from ppdt_miner.rehearsal.folder import lay_out
from ppdt_miner.rehearsal.holdout import Comparison, Rows, compare_trees, hold_out
from ppdt_miner.training import Training

MODEL = "rehearsal"


@dataclass(frozen=True)
class Outcome:
    training: Training
    tree: DecisionTree | BoostedTrees
    comparison: Comparison | None  # if rows were held out


class Rehearsal:
    """A table cut up among parties. Call `lay_out`, then `run` while its daemons are `running`."""

    def __init__(
        self,
        table: Table,
        partition: Partition,
        parties: int,
        options: TrainingOptions,
        folder: Path,
        holdout: float | None = None,
        seed: int | None = None,
        *,
        dealer: bool = True,
    ) -> None:
        plain.require_learnable(table, options)
        self._table, self._partition, self._options = table, partition, options
        self.folder, self._seed, self._dealer = folder, seed, dealer
        self._held_out: Rows | None = None
        rows = None
        if holdout is not None:
            rows, self._held_out = hold_out(table, holdout)
        self._parts = cut(table, partition, parties, rows)
        self._held_parts = [] if holdout is None else cut(table, partition, parties, self._held_out)

    def lay_out(self) -> Path:
        """Write the parties' tables, keys and configurations. Returns the topology's path."""
        return lay_out(
            self._parts,
            self._partition,
            self._options,
            self.folder,
            self._held_parts,
            self._seed,
            dealer=self._dealer,
        )

    def run(self, miner: Miner, progress: Progress) -> Outcome:
        training, exported = miner.train(MODEL, progress=progress), miner.export(MODEL)
        # The parties have clean copies, but the model is for the table that was cut up.
        tree = exported.with_readings(self._table.readings)
        (self.folder / "tree.json").write_text(tree.export("json") + "\n")
        comparison = None
        if self._held_out is not None:
            progress("Comparing on the held-out rows")
            joint, scored = (
                json.loads(exported.for_clean_table().export("json")),
                miner.evaluate(MODEL),
            )
            comparison = compare_trees(
                self._table, self._parts, self._held_out, self._options, joint, scored, self._seed
            )
        report = {
            "seconds": training.seconds,
            "bytes_sent": training.bytes_sent,
            "rounds": training.rounds,
            "levels": training.levels,
            **asdict(training.shape.sizes),
            **({"holdout": asdict(comparison)} if comparison else {}),
        }
        (self.folder / "report.json").write_text(json.dumps(report, indent=1) + "\n")
        return Outcome(training, tree, comparison)


@contextmanager
def running(topology_file: Path) -> Iterator[Miner]:
    """The miner of a rehearsal's folder, with its daemons running until the block ends."""
    miner = Miner(topology_file)
    with Daemons(topology_file.parent, [party.name for party in miner.topology.parties]):
        yield miner
