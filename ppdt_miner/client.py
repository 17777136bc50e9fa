"""One topology, and everything that an analyst can ask of its parties."""

from collections.abc import Sequence
from pathlib import Path

from ppdt_core.config import Topology
from ppdt_core.job import checked_name
from ppdt_core.model import Shape
from ppdt_core.options import with_changes
from ppdt_core.output import Predictions
from ppdt_core.settings_file import load_settings
from ppdt_core.store import Store
from ppdt_core.tree import Tree
from ppdt_miner import export, predicting, preflight, sets, training
from ppdt_miner.check import Check
from ppdt_miner.evaluation import Evaluation
from ppdt_miner.parties import Parties


class Miner:
    def __init__(self, topology_file: Path) -> None:
        self.topology = load_settings(Topology, topology_file)
        self._shapes = Store(Shape, topology_file.parent / "models", self.topology.miner.name)

    def check(self, model: str = "", **options: object) -> Check:
        chosen = with_changes(self.topology.training, options)
        with Parties(self.topology) as parties:
            return preflight.check(parties, model and checked_name(model, "model"), chosen)

    def plan(self, model: str = "", **options: object) -> str:
        with Parties(self.topology) as parties:
            return preflight.plan(parties, model, with_changes(self.topology.training, options))

    def union(self, column: str) -> list[str]:
        with Parties(self.topology) as parties:
            return sets.union(parties, column)

    def overlap(self) -> int:
        with Parties(self.topology) as parties:
            return sets.overlap(parties)

    def train(
        self,
        model: str,
        *,
        overwrite: bool = False,
        resume: bool = False,
        progress: training.Progress = lambda _: None,
        **options: object,
    ) -> training.Training:
        chosen = with_changes(self.topology.training, options)
        with Parties(self.topology) as parties:
            return training.train(
                parties, self._shapes, model, chosen, progress, overwrite=overwrite, resume=resume
            )

    def export(self, model: str) -> Tree:
        shape = self._shapes.load(model)
        with Parties(self.topology, shape.parties) as parties:
            return export.export(parties, model, shape)

    def predict(
        self, model: str, ids: Sequence[str], *, progress: training.Progress = lambda _: None
    ) -> Predictions:
        shape = self._shapes.load(model)
        with Parties(self.topology, shape.parties) as parties:
            return predicting.predict(parties, model, shape, ids, progress)

    def evaluate(self, model: str) -> Evaluation:
        shape = self._shapes.load(model)
        with Parties(self.topology, shape.parties) as parties:
            return predicting.evaluate(parties, model, shape)
