"""The phases of a training, each of which gives the next. All owners take each step together.

Binned -> Loaded -> Growing -> Grown. One `Loaded` can grow any number of trees.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.sampling import Dice
from ppdt_core.metrics.tally import Tally
from ppdt_core.model.shape import ShapeNode, Sizes
from ppdt_core.model.stored import Piece
from ppdt_party.site.dataset import HeldOut
from ppdt_party.training.journal import Journal


@dataclass(frozen=True)
class Fold(HeldOut):
    """One fold of a validation, as this party has it."""

    tallies: Sequence[Tally]  # of all folds: this party's part

    def drawn(
        self, keys: Sequence[bytes], rows: int, ids: Callable[[], list[str]]
    ) -> NDArray[np.uint8]:
        return Dice(keys, rows, ids() if self.by_id else ()).folds(self.count)


class Grown(NamedTuple):
    shape: Sequence[ShapeNode]  # level by level
    piece: Piece | None  # what this party keeps


class Growing(Protocol):
    """A party that does not follow the tree gives no nodes."""

    @property
    def remaining(self) -> int | None:
        """The open nodes, or the rounds that are left. None at such a party."""

    def replay(self) -> Sequence[ShapeNode]:
        """Repeat the levels or rounds that the journal has."""

    def advance(self) -> Sequence[ShapeNode]:
        """Split every open node or make it a leaf; or boost one round."""

    def finish(self) -> Grown:
        """Prune, and give each party its piece."""


class Loaded(Protocol):
    """The rows are ready for counting."""

    def new_tree(self, journal: Journal) -> Growing:
        """Open a root. No mask or shuffle serves two trees."""

    def new_ensemble(self, journal: Journal) -> Growing:
        """Start boosting."""

    def without(self, fold: Fold) -> "Loaded":
        """The same rows, with the classes of that fold's hidden from training.

        What grows on vertical rows then ends by scoring those into the fold's tallies, and gives
        nobody a piece.
        """


class Binned(Protocol):
    """The parties have agreed on the rows, the columns and their bins."""

    @property
    def sizes(self) -> Sizes | None:
        """None at a party that does not follow the tree."""

    @property
    def classes(self) -> tuple[str, ...]:
        """Empty at a party that lacks them."""

    def trained_ids(self) -> list[str]: ...

    def load(self) -> Loaded: ...


class NoTable:
    """Every phase, at a party that has nothing to train on."""

    sizes = remaining = None
    classes = ()

    def trained_ids(self) -> list[str]:
        return []

    def load(self) -> Self:
        return self

    def new_tree(self, journal: Journal) -> Self:
        return self

    new_ensemble = new_tree

    def without(self, fold: Fold) -> Self:
        return self

    def replay(self) -> Sequence[ShapeNode]:
        return ()

    def advance(self) -> Sequence[ShapeNode]:
        return ()

    def finish(self) -> Grown:
        return Grown((), None)
