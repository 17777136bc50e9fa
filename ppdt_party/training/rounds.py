"""The round-by-round loop of boosting, and its checkpoints. It is the phase `Growing`."""

from collections.abc import Callable, Sequence
from typing import Any

from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.learning.boosting.growth import Tests
from ppdt_core.model.shape import ShapeNode
from ppdt_party.training.booster import Booster
from ppdt_party.training.journal import Journal


class Rounds:
    """At a party that follows the trees."""

    def __init__(
        self,
        booster: Booster[Any],
        rounds: int,
        journal: Journal,
        party_of: Callable[[TwoWay | None], str],
    ) -> None:
        """`party_of` says who is responsible for a test or a leaf. It is empty if all are."""
        self.booster, self._rounds, self._journal = booster, rounds, journal
        self._party_of = party_of

    @property
    def done(self) -> int:
        return len(self._journal.rounds)

    @property
    def remaining(self) -> int:
        return self._rounds - self.done

    def replay(self) -> None:
        """A checkpoint has only the tests. The values and scores are worked out again, afresh."""
        for tests in self._journal.rounds:
            self.booster.add_round(tests)

    def advance(self) -> list[ShapeNode]:
        tests = self.booster.add_round()
        self._journal.record_round(tests)
        return self._shape_of(tests)

    def shape(self) -> list[ShapeNode]:
        return self._shape_of(self.booster.trees)

    def _shape_of(self, trees: Sequence[Tests]) -> list[ShapeNode]:
        tests = (test for tree in trees for test in tree)
        return [ShapeNode(2 if test else 0, self._party_of(test)) for test in tests]
