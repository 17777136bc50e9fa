"""The phases of a training, whatever its protocol. All owners take each step together.

Each phase gives the next: Binned -> Loaded -> Growing -> Grown. One `Loaded` can grow any number
of models, even at once, so a validation loads its rows only once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from ppdt_core.jobs.stored import Piece
from ppdt_core.model.shape import ShapeNode, Sizes
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.site.dataset import FoldChoice
from ppdt_party.training.journal import Journal

Report = Callable[[int], None]  # tells the miner the progress of a long level, in percent


@dataclass(frozen=True)
class Fold(FoldChoice):
    """One fold of a validation."""


class Grown(NamedTuple):
    shape: Sequence[ShapeNode]  # level by level
    piece: Piece | None  # what this party keeps


class Growing(Protocol):
    """A model that is being grown.

    A party *follows the tree* if it knows the nodes as they are added. Under vertical shares only
    the holders do. Any other party takes the same steps, and returns no nodes from them.
    """

    @property
    def remaining(self) -> int | None:
        """How many nodes are open, or rounds are left. None unless this party follows the tree."""

    def replay(self) -> Sequence[ShapeNode]:
        """Add the levels or rounds that the journal has from an earlier run."""

    def advance(self) -> Sequence[ShapeNode]:
        """Split every open node, if there is any, or make it a leaf; or boost one round."""

    def finish(self) -> Grown:
        """Prune, and give each party its piece."""


class Loaded(Protocol):
    """The rows are ready for counting."""

    def new_model(self, journal: Journal) -> Growing:
        """Start one tree, or boosting. No mask or shuffle is used for two models."""

    def without(self, fold: Fold, engine: Engine, report: Report) -> "Loaded":
        """The same rows, but training ignores those that are in the fold.

        The model uses only this `engine`, since other folds may take turns with it at any message.
        On vertical data, a model that is grown from the result also scores the fold's rows, and
        gives nobody a piece. What it finds for them stays shared.
        """


class Binned(Protocol):
    """The parties have agreed on the rows, the columns and their bins."""

    @property
    def sizes(self) -> Sizes | None:
        """None at a party that does not follow the tree."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes' names. There are none at a party that lacks the class."""

    def trained_ids(self) -> list[str]:
        """The IDs of this party's rows that a model may be trained on."""

    def load(self) -> Loaded:
        """Get the rows ready for counting."""


class NoTable:
    """Every phase, at a party that has nothing to train on."""

    sizes = remaining = None
    classes = ()

    def trained_ids(self) -> list[str]:
        return []

    def load(self) -> Self:
        return self

    def new_model(self, journal: Journal) -> Self:
        return self

    def without(self, fold: Fold, engine: Engine, report: Report) -> Self:
        return self

    def replay(self) -> Sequence[ShapeNode]:
        return ()

    def advance(self) -> Sequence[ShapeNode]:
        return ()

    def finish(self) -> Grown:
        return Grown((), None)
