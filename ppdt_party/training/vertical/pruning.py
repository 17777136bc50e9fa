"""The class owner prunes the tree, since only it knows the class counts.

It is not told the tests, nor which rows are where. So it refers to both by number: a test by the
grown node that has it, and a set of rows by the order in which it was shown that set's counts.
"""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.nodes import Node, Split
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.pruning import Branch, prune
from ppdt_core.model.shape import children_of
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.training.vertical.class_counts import ClassCounts
from ppdt_party.training.vertical.dividing import divide_rows
from ppdt_party.training.vertical.node_rows import NodeRows
from ppdt_party.training.vertical.shuffling import AnonymousRows


class GrownTree(NamedTuple):
    """What the holders have of each node when the growth ends, level by level."""

    table: AnonymousRows
    branches: list[int]
    tests: list[Split | None]
    class_counts: list[Shares]
    rows: dict[int, NodeRows]  # by number; only subtree raising needs any


class KeptNode(NamedTuple):
    """What the class owner tells the holders of one node of the pruned tree."""

    test: int | None  # the number of the grown node whose test it has; None for a leaf
    is_empty: bool


class Trial(NamedTuple):
    """Sets of rows that subtree raising sends through tests, all by number."""

    requests: list[tuple[int, int]]  # none, once the pruning is over
    still_needed: list[int]  # the holders may forget any other set of rows


def prune_at_class_owner(
    classes: ClassCounts, options: TrainingOptions, grown: GrownTree | None
) -> tuple[list[KeptNode], list[NDArray[np.float64]]]:
    """Every owner calls this. The holders have the `grown` tree, and get the pruned one's nodes.

    The class owner gets those too, and their class counts.

    Gives: the holders, the grown tree's shape and each node's [class counts].
    Learns: the class owner, those. The holders, the pruned tree. Under subtree raising, which only
    runs without a floor, each also learns of every trial what it learns of a level.

    1. The class owner is shown the shape and the counts.
    2. It prunes as the plain trainer does. For each trial of raising, the holders divide the rows.
    3. It tells the holders which nodes are kept.
    """
    if not classes.takes_part:
        return [], []
    branches = classes.from_holders(grown.branches if grown else [], list[int])
    counts = classes.open(grown.class_counts if grown else [], len(branches))
    trials = _Trials(classes, branches, grown)
    kept: list[Node] = []
    if classes.is_mine:
        nodes = list(map(Node, counts))
        for number, children in enumerate(children_of(branches)):
            if children:
                # Pruning only moves tests about, so the node's number can stand for its test.
                nodes[number].split = Split(column=number)
                nodes[number].children = [nodes[child] for child in children]
        rows = {node: number for number, node in enumerate(nodes)}
        prune(nodes[0], options, rows, partial(trials.ask, rows))
        kept = list(nodes[0].walk())
    if options.raises_subtrees:
        while trials.take(Trial([], [])):  # The class owner ends them, and the holders serve them.
            pass
    own = [KeptNode(node.split.column if node.split else None, node.is_empty) for node in kept]
    told = classes.to_holders(catalogue.training.WINNERS, own, list[KeptNode])
    return told, [node.counts for node in kept]


class _Trials:
    def __init__(self, classes: ClassCounts, branches: list[int], grown: GrownTree | None) -> None:
        self._classes, self._branches, self._grown = classes, branches, grown
        self._next_number = len(branches)

    def ask(
        self, in_use: dict[Node, int], requests: Sequence[tuple[int, Split]]
    ) -> list[list[Branch[int]]]:
        """The `Divide` of the class owner's pruning."""
        numbered = [(rows, split.column) for rows, split in requests]
        children = iter(self.take(Trial(numbered, list(in_use.values()))))
        return [list(islice(children, self._branches[test])) for _, test in numbered]

    def take(self, trial: Trial) -> list[Branch[int]]:
        """Gives: the class owner, the trial. Returns each new set of rows, with its counts."""
        classes = self._classes
        trial = classes.to_holders(catalogue.lowered.DIVIDED_ROWS, trial, Trial)
        if not trial.requests:
            return []
        how_many = sum(self._branches[test] for _, test in trial.requests)
        numbers = range(self._next_number, self._next_number + how_many)
        self._next_number = numbers.stop
        shares = classes.while_dividing(lambda: self._divide(trial, numbers))
        return list(map(Branch, numbers, classes.open(shares or [], how_many)))

    def _divide(self, trial: Trial, numbers: range) -> list[Shares]:
        assert self._grown is not None  # only the holders get here
        table, _, tests, _, rows = self._grown
        requests = [(rows[own], test) for own, number in trial.requests if (test := tests[number])]
        children = [each for own in divide_rows(table, self._classes, requests) for each in own]
        for number in rows.keys() - set(trial.still_needed):
            del rows[number]
        rows.update(zip(numbers, children, strict=True))
        return [child.class_counts(table) for child in children]
