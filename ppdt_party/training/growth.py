"""The level-by-level loop at a party that follows the tree, whatever the protocol."""

from collections.abc import Sequence
from typing import Generic, Protocol

from ppdt_core.learning.options import Pruning, TrainingOptions
from ppdt_core.learning.pruning import Branch, Rows, attach, prune
from ppdt_core.learning.rules import may_split
from ppdt_core.model.shape import ShapeNode
from ppdt_core.model.stored import Model
from ppdt_core.model.tree import Node, Split
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Grown


class Splitter(Protocol[Rows]):
    """What differs between protocols. Each call covers a whole level, to save round trips."""

    def search(self, nodes: Sequence[Branch[Rows]]) -> list[Split | None]: ...

    def divide(self, requests: Sequence[tuple[Rows, Split]]) -> list[list[Branch[Rows]]]: ...

    def party_of(self, node: Node) -> str:
        """Who is responsible for it; empty if every party is."""

    def hand_out(self, root: Node) -> Model | None:
        """This party's piece of the finished tree, once every owner has its own."""


class Growth(Generic[Rows]):
    def __init__(
        self,
        splitter: Splitter[Rows],
        root: Branch[Rows],
        options: TrainingOptions,
        journal: Journal,
    ) -> None:
        self._splitter, self._options, self._journal = splitter, options, journal
        self._root = Node(root.counts)
        self._rows = {self._root: root.rows}
        self._open_nodes = [self._root]
        self._depth = 0

    @property
    def remaining(self) -> int:
        return len(self._open_nodes)

    def replay(self) -> list[ShapeNode]:
        return [node for splits in self._journal.finished() for node in self._apply(splits)]

    def advance(self) -> list[ShapeNode]:
        searched = [n for n in self._open_nodes if may_split(n.counts, self._depth, self._options)]
        chosen = self._splitter.search([Branch(self._rows[n], n.counts) for n in searched])
        found = dict(zip(searched, chosen, strict=True))
        splits = [found.get(node) for node in self._open_nodes]
        level = self._apply(splits)
        self._journal.record(splits)
        return level

    def finish(self) -> Grown:
        prune(self._root, self._options, self._rows, self._splitter.divide)
        self._rows.clear()
        return Grown(list(map(self._shape, self._root.walk())), self._splitter.hand_out(self._root))

    def _apply(self, chosen: Sequence[Split | None]) -> list[ShapeNode]:
        level = self._open_nodes
        splits = [(node, split) for node, split in zip(level, chosen, strict=True) if split]
        requests = [(self._rows[node], split) for node, split in splits]
        divided = self._splitter.divide(requests) if requests else []
        for (node, split), branches in zip(splits, divided, strict=True):
            attach(node, split, branches, self._rows)
        if self._options.pruning is not Pruning.RAISE:
            for node in level:
                del self._rows[node]
        self._open_nodes = [child for node in level for child in node.children]
        self._depth += 1
        return list(map(self._shape, level))

    def _shape(self, node: Node) -> ShapeNode:
        return ShapeNode(len(node.children), self._splitter.party_of(node))
