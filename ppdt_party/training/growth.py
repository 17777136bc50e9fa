"""The level-by-level loop at a party that follows the tree, whatever the protocol."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, Protocol

from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.nodes import Node, Split
from ppdt_core.learning.options import Pruning, TrainingOptions
from ppdt_core.learning.pruning import Branch, Rows, attach, prune
from ppdt_core.learning.rules import is_shallow, require_room
from ppdt_core.model.shape import ShapeNode
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Grown


class DivideRows(Protocol[Rows]):
    def __call__(
        self, requests: Sequence[tuple[Rows, Split]], *, raising: bool = False
    ) -> list[list[Branch[Rows]]]:
        """For each set of rows, its branches under its test.

        `raising` is for the tests that subtree raising tries, which are a disclosure of their own.
        """


class GrowingTree(Generic[Rows]):
    """The nodes so far, and the rows at those that may still be divided.

    Whoever grows it finds tests for `nodes_to_search` and passes them to `add_level`, until no
    open node remains. It sends no message itself, though `divide` may.
    """

    def __init__(
        self,
        root: Branch[Rows],
        options: TrainingOptions,
        journal: Journal,
        divide: DivideRows[Rows],
        party_of: Callable[[Node], str],
        is_worth_searching: Callable[[Branch[Rows]], bool],
    ) -> None:
        self._options = options
        self._is_worth_searching = is_worth_searching
        self._journal = journal
        self._divide = divide
        self._party_of = party_of
        self.root = Node(root.counts)
        # The rows at the open nodes. Only raising needs those of the others again.
        self.rows = {self.root: root.rows}
        self._open_nodes = [self.root]
        self._depth = 0

    @property
    def remaining(self) -> int:
        return len(self._open_nodes)

    def replay(self) -> list[ShapeNode]:
        """Add the levels that an earlier run finished, without searching them again."""
        return [node for splits in self._journal.finished() for node in self._apply(splits)]

    def nodes_to_search(self) -> list[Branch[Rows]]:
        """The open nodes, less those that are already known to be leaves."""
        return [Branch(self.rows[node], node.counts) for node in self._searched()]

    def add_level(self, tests: Sequence[Split | None]) -> list[ShapeNode]:
        """Split each of `nodes_to_search` by its test. Every other open node becomes a leaf."""
        found = dict(zip(self._searched(), tests, strict=True))
        splits = [found.get(node) for node in self._open_nodes]
        level = self._apply(splits)
        self._journal.record(splits)
        return level

    def _searched(self) -> list[Node]:
        if not is_shallow(self._depth, self._options):
            return []
        branches = {node: Branch(self.rows[node], node.counts) for node in self._open_nodes}
        return [node for node, branch in branches.items() if self._is_worth_searching(branch)]

    def _apply(self, chosen: Sequence[Split | None]) -> list[ShapeNode]:
        level = self._open_nodes
        splits = [(node, split) for node, split in zip(level, chosen, strict=True) if split]
        requests = [(self.rows[node], split) for node, split in splits]
        divided = []
        if requests:
            require_room(self._depth)
            divided = self._divide(requests)
        for (node, split), branches in zip(splits, divided, strict=True):
            attach(node, split, branches, self.rows)
        if self._options.pruning is not Pruning.RAISE:
            for node in level:
                del self.rows[node]
        self._open_nodes = [child for node in level for child in node.children]
        self._depth += 1
        return [self._shape_of(node) for node in level]

    def _shape_of(self, node: Node) -> ShapeNode:
        return ShapeNode(len(node.children), self._party_of(node))


class Splitter(Protocol[Rows]):
    """The steps of a protocol. Each call covers a whole level, to save round trips."""

    def is_worth_searching(self, node: Branch[Rows]) -> bool:
        """False only if the node is sure to stay a leaf."""

    def search(self, nodes: Sequence[Branch[Rows]]) -> list[Split | None]:
        """Each node's best test, or None if it should stay a leaf."""

    def divide(
        self, requests: Sequence[tuple[Rows, Split]], *, raising: bool = False
    ) -> list[list[Branch[Rows]]]:
        """As `DivideRows`."""

    def party_of(self, node: Node) -> str:
        """The party that is responsible for the node, or "" if every party is."""

    def hand_out(self, root: Node) -> Piece | None:
        """This party's piece of the finished tree, once every owner has its own."""


class Growth(GrowingTree[Rows]):
    """The phase `Growing`, for a protocol in which every owner follows the tree."""

    def __init__(
        self,
        splitter: Splitter[Rows],
        root: Branch[Rows],
        options: TrainingOptions,
        journal: Journal,
    ) -> None:
        super().__init__(
            root, options, journal, splitter.divide, splitter.party_of, splitter.is_worth_searching
        )
        self._splitter = splitter

    def advance(self) -> list[ShapeNode]:
        return self.add_level(self._splitter.search(self.nodes_to_search()))

    def finish(self) -> Grown:
        prune(self.root, self._options, self.rows, partial(self._divide, raising=True))
        self.rows.clear()
        shape = [self._shape_of(node) for node in self.root.walk()]
        return Grown(shape, self._splitter.hand_out(self.root))
