"""The round-by-round loop of boosting at a party that follows the trees."""

from collections.abc import Sequence
from typing import Protocol

from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.boosting import GrownNode, GrownTree
from ppdt_core.model.shape import ShapeNode
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Grown

Round = Sequence[GrownTree]


class Booster(Protocol):
    """What differs between partitionings."""

    def grow(self, number: int) -> Round: ...

    def add(self, rounds: Sequence[Round]) -> None:
        """Bring every row's scores up to date."""

    def party_of(self, node: GrownNode) -> str:
        """Who is responsible for it; empty if every party is."""

    def hand_out(self) -> Piece | None:
        """This party's piece of all that was added."""


class Rounds:
    def __init__(self, booster: Booster, rounds: int, journal: Journal) -> None:
        self._booster, self._rounds, self._journal = booster, rounds, journal

    @property
    def remaining(self) -> int:
        return self._rounds - len(self._journal.rounds)

    def replay(self) -> list[ShapeNode]:
        self._booster.add(self._journal.rounds)
        return []

    def advance(self) -> list[ShapeNode]:
        trees = self._booster.grow(len(self._journal.rounds))
        self._booster.add([trees])
        self._journal.record_round(trees)
        return self._shape([trees])

    def finish(self) -> Grown:
        return Grown(self._shape(self._journal.rounds), self._booster.hand_out())

    def _shape(self, rounds: Sequence[Round]) -> list[ShapeNode]:
        nodes = (node for trees in rounds for tree in trees for node in tree)
        return [ShapeNode(2 if node.test else 0, self._booster.party_of(node)) for node in nodes]
