"""What a run asks of a back end, and the tree growth that the back ends share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol

from ppdt_core.model import Model
from ppdt_core.options import Pruning, TrainingOptions
from ppdt_core.pruning import Divide, Rows, attach, prune
from ppdt_core.rules import may_split
from ppdt_core.shape import ShapeNode, Sizes
from ppdt_core.tree import Node, Split


class Backend(Protocol):
    """One party's side of a training. Every party takes each step at the same time."""

    knows_tree: bool  # if not, it gives the miner no sizes and no nodes

    def unite(self) -> Sizes | None:
        """Agree on the columns and, for horizontal data, on the bins and classes."""

    def align(self) -> Sizes | None:
        """For vertical data: match the rows, and bin them."""

    def load_rows(self) -> None:
        """Make the rows ready for counting, and open the root."""

    def grow_level(self) -> list[ShapeNode]:
        """Split every open node or make it a leaf. Their children are then the open nodes."""

    def prune(self) -> list[ShapeNode]:
        """Finish the tree, and give its shape level by level."""

    def model(self) -> Model | None:
        """What this party keeps."""


@dataclass
class Growth(Generic[Rows]):
    """A growing tree at a party that knows its nodes' class counts."""

    options: TrainingOptions
    root: Node
    rows: dict[Node, Rows]
    divide: Divide[Rows]

    def __post_init__(self) -> None:
        self.open_nodes = [self.root]
        self.depth = 0

    def grow_level(self, search: Callable[[Sequence[Node]], list[Split | None]]) -> list[Node]:
        """Split the open nodes for which `search` finds a split. Returns those that were open."""
        level = self.open_nodes
        searched = [node for node in level if may_split(node.counts, self.depth, self.options)]
        found = zip(searched, search(searched), strict=True)
        splits = [(node, split) for node, split in found if split]
        divided = (
            self.divide([(self.rows[node], split) for node, split in splits]) if splits else []
        )
        for (node, split), branches in zip(splits, divided, strict=True):
            attach(node, split, branches, self.rows)
        if self.options.pruning is not Pruning.RAISE:
            for node in level:
                del self.rows[node]
        self.open_nodes = [child for node in level for child in node.children]
        self.depth += 1
        return level

    def prune(self) -> None:
        prune(self.root, self.options, self.rows, self.divide)
        self.rows.clear()
