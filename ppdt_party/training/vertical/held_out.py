"""The rows that a validation holds out. Nobody is told which records they are.

They are training rows in the other folds, so to predict them by name would undo those shuffles.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.nodes import Split
from ppdt_core.learning.sampling import Dice
from ppdt_core.metrics.tally import Tally
from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.links import LinkFunction
from ppdt_core.tables.row_ids import in_one_spelling
from ppdt_party.figures.shared_gain import ranked_by_fold
from ppdt_party.figures.shared_tally import SharedSums, SharedTally, sums_of
from ppdt_party.figures.shared_tree import SharedTree, share_tree
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.training.fold_floor import require_floor_in_shared_folds
from ppdt_party.training.vertical.columns import SharedColumns
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.person_draws import is_in_fold
from ppdt_party.training.vertical.pieces import PrunedTree
from ppdt_party.training.vertical.sizes import PooledSizes

_SLOTS_AT_ONCE = 1 << 24  # slots times rows


@dataclass(frozen=True)
class SharedFold:
    number: int
    held: XorShares  # whether each row is in the fold and has a class; empty except at a holder


def draw_folds(owner: Owner, columns: SharedColumns) -> list[SharedFold]:
    """Every owner calls this once, before any model. There are no folds except in a validation.

    Gives: each holder, a hash of each row's ID under a key of its own. Under hidden matching, the
    row's shuffled place stands for its ID.
    Learns: the holders, whether every fold keeps the floor.

    1. A row's fold is the sum of the two hashes, modulo the number of folds. So each holder's
       hash is its share of [sums] from the start.
    2. Expand [sums] and [classes] to one-hots.
    3. [held] is [in_fold] AND the row has a class.

    If some owner states a group, [in_fold] comes from the [draws] of each person instead.
    """
    if not owner.job.kind.has_folds:
        return []
    engine, own, count = owner.engine, owner.own, owner.job.folds

    def draw() -> list[SharedFold]:
        if (draws := columns.draws) is None:
            key = owner.grouping.keys[engine.holders.index(owner.me)]
            dice = Dice([key], own.rows, in_one_spelling(own.ids(), own.table.id_format))
            sums = engine.own_residues(dice.folds(count), 2 * count)
            one_hots = engine.one_hots([sums, columns.classes]).parity().transpose()
            in_fold = list(one_hots[:count] ^ one_hots[count : 2 * count])
        else:
            one_hots = engine.one_hots([columns.classes]).parity().transpose()
            in_fold = [is_in_fold(engine, draws, number, count) for number in range(count)]
        held = [engine.all_of([each, engine.negated(one_hots[-1])]) for each in in_fold]
        if (floor := owner.job.training.min_branch) > 1:
            require_floor_in_shared_folds(engine, XorShares.stack(held), floor)
        return list(map(SharedFold, range(count), held))

    nothing = XorShares.zeros(0, word=np.uint8)
    return engine.among_holders(draw) or [SharedFold(number, nothing) for number in range(count)]


class HeldOutRows:
    """The tally of a validation of one tree. Every owner makes one.

    All the rows go through every fold's tree, and count only in the fold that holds them out.
    """

    def __init__(self, owner: Owner, pooled: PooledSizes, columns: SharedColumns) -> None:
        self._owner, self._pooled, self._columns = owner, pooled, columns
        self._divides = not owner.job.training.has_floor
        self._by_fold: dict[int, SharedTally] = {}

    def add(self, engine: Engine, fold: SharedFold, tree: PrunedTree) -> None:
        """Gives: the class owner, as `share_tree`. The holders, the tests, [bins] and [classes].

        Learns: nobody anything. The `engine` is the fold's own.
        """
        shared = None
        if engine.is_holder or self._owner.me == self._owner.class_owner:
            tally = self._by_fold[fold.number] = SharedTally.like(Tally(self._pooled.classes))
            shared = share_tree(engine, _unnamed(tree), tally, divides=self._divides)
        engine.among_holders(lambda: self._add_rows(engine, shared, tree.tests, fold.held))

    def sums(self, engine: Engine) -> SharedSums | None:
        """After the last fold. The holders get the result."""
        floor = self._owner.job.training.min_branch
        return engine.among_holders(lambda: sums_of(engine, [self._tally()], floor))

    def sums_by_fold(self, engine: Engine) -> Shares:
        """After the last fold, and only at the holders."""
        return ranked_by_fold(engine, self._tally())

    def _tally(self) -> SharedTally:
        """Of all the folds. They end in any order, so each has kept a tally of its own."""
        whole = SharedTally.like(Tally(self._pooled.classes))
        for _, each in sorted(self._by_fold.items()):
            whole.confusion += each.confusion
            whole.loss += each.loss
            whole.bands += each.bands
            whole.folds.append(each.steps)
        return whole

    def _add_rows(
        self,
        engine: Engine,
        tree: SharedTree | None,
        tests: Sequence[Split | None] | None,
        held: XorShares,
    ) -> None:
        """The holders' part of `add`.

        1. Expand [bins] and [classes] to [one_hots]. Leaving out the columns that the tree does
           not test would tell a dealer which those are.
        2. Each of a row's [bits] is the XOR of some of its [one_hots]. That takes no message.
        3. A row keeps its class only if it is [held].
        """
        assert tree is not None  # only the holders get here
        layout = self._pooled.layout
        ends = [each for test in tests or () if test for each in self._ends_of_runs(test)]
        size = max(1, min(tree.rows_at_once, _SLOTS_AT_ONCE // layout.slots))
        for block in (slice(first, first + size) for first in range(0, len(held), size)):
            cells = [each[block] for each in (*self._columns.bins, self._columns.classes)]
            one_hots = engine.one_hots(cells).parity().transpose()
            bits = one_hots.blank(0)
            if ends:
                running = one_hots.running_xors()[np.concatenate(ends)]
                bits = running.group_xors(np.array(list(map(len, ends))))
            has_class = one_hots[layout.slots : -1]
            is_class = engine.all_of([has_class, held[block].broadcast_to(has_class.shape)])
            none_unseen = XorShares.concatenate([is_class, is_class.blank(1)])
            tree.add_rows(bits, none_unseen)
        tree.finish()

    def _ends_of_runs(self, test: Split) -> Iterator[NDArray[np.intp]]:
        """For each of the test's bits, the slots whose running XORs add up to it.

        The XOR of a run of slots is the running XOR at its last, XOR that before its first.
        """
        assert self._divides or test.largest is not None, "a floor keeps rows whole"
        layout = self._pooled.layout
        bins, first_slot = layout.bins[test.column], layout.starts[test.column]
        branch_of, branches = test.branch_of_slot(bins), test.branches(bins)
        for branch in [*range(branches - 1), *([branches] if self._divides else [])]:
            changes = np.flatnonzero(np.diff(branch_of == branch, prepend=False, append=False))
            ends = first_slot + changes - 1
            yield ends[ends >= 0]


def _unnamed(tree: PrunedTree) -> Forest:
    """The tree's shape and, at a party with the class, its counts."""
    counts = [tuple(each.tolist()) for each in tree.counts or ()] or [()] * len(tree.shape)
    nodes = tuple(
        TreeNode(branches=node.branches, party=node.party, counts=own)
        for node, own in zip(tree.shape, counts, strict=True)
    )
    classes = tuple(map(str, range(len(counts[0]))))
    return Forest(link=LinkFunction.PROPORTIONS, classes=classes, trees=(nodes,))
