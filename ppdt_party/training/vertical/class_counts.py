"""The class owner's side of one tree. It alone is shown class counts, and so knows class weights.

The holders and the class owner take each step here together. The class owner may be a holder, and
the other owners do nothing. Every count that is opened is that of a grown node or, without a floor,
of the rows that have a tested value or that subtree raising tries.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_core.learning.rules import class_weights
from ppdt_party.mpc.sharing.engine import UNIT_BITS
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.words import Words, fixed
from ppdt_party.splitting.best_split import INVERSE_BITS
from ppdt_party.splitting.gains import node_units
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical.owner import Owner

Fact = TypeVar("Fact")
Result = TypeVar("Result")
Floats = NDArray[np.float64]


class NodeFactors(NamedTuple):
    """Under class weights, what turns one node's counts of rows into what `best_splits` takes.

    The first two are (parts, classes), with a line for each different part that its rows have.
    """

    to_weights: Shares
    to_cells: Shares
    inverse_weight: Shares  # (1,)


class ClassCounts:
    def __init__(self, owner: Owner, rows: int, classes: int) -> None:
        self._owner = owner
        self.options = owner.job.training
        self._engine = owner.engine
        self._classes = classes
        self._fraction_bits = Layout(rows, classes, (), ()).fraction_bits
        self._by_class = np.ones(classes)  # known only at the class owner
        self.is_mine = owner.me == owner.class_owner
        self.takes_part = self.is_mine or owner.engine.is_holder
        self.are_weighted = owner.job.training.class_weight is not None

    def from_holders(self, fact: Fact, kind: type[Fact]) -> Fact:
        """Gives: the holders, a fact. Learns: the class owner, that. It passes any value itself."""
        engine, row = self._engine, catalogue.training.CLASS_COUNTS
        if not engine.is_holder:
            return engine.link.learn(engine.holders[0], row, kind)
        if engine.is_first and self._owner.class_owner not in engine.holders:
            engine.link.tell([self._owner.class_owner], row, fact)
        return fact

    def to_holders(self, row: Disclosure, fact: Fact, kind: type[Fact]) -> Fact:
        """Gives: the class owner, a fact. Learns: the holders, that."""
        if not self.is_mine:
            return self._engine.link.learn(self._owner.class_owner, row, kind)
        self._engine.link.tell(self._engine.holders, row, fact)
        return fact

    def open(self, counts: Sequence[Shares], how_many: int) -> Floats:
        """Gives: the holders, the [class counts] of so many sets of rows.

        Learns: the class owner, those. It gets them as (sets, classes) weights, and a holder zeros.
        """
        shares = Shares.stack(counts) if counts else Shares.zeros(how_many, self._classes)
        to = [self._owner.class_owner]
        (opened,) = reveal(self._engine, catalogue.training.CLASS_COUNTS, to, shares)
        return np.asarray(opened / 2**self._fraction_bits * self._by_class)

    def weigh_classes(self, root: Sequence[Shares]) -> None:
        """Under class weights, the class owner works them out from the root's [class counts]."""
        if self.takes_part and self.are_weighted:
            (class_rows,) = self.open(root, 1)
            self._by_class = class_weights(class_rows, self.options)

    def factors(self, counts: Sequence[Shares], parts: list[list[int]]) -> list[NodeFactors]:
        """Under class weights, once for each level. The holders must not learn what a node weighs.

        Gives: the holders, each searched node's [class counts] and the different `parts` of its
        rows. The class owner, the weights of the classes.
        Learns: the class owner, those counts and parts. The holders get [factors].
        """
        if not self.takes_part:
            return []
        parts = self.from_holders(parts, list[list[int]])
        weights = self.open(counts, len(parts))
        sizes = [size for each in parts for size in (*[len(each) * self._classes] * 2, 1)]
        if not sizes:
            return []
        own = np.zeros(sum(sizes), np.uint64)
        if self.is_mine:
            own = np.concatenate(list(map(self._own_factors, weights, parts)))
        shared = self._engine.pool(own, [self._owner.class_owner]).split(sizes)
        shape = -1, self._classes
        return [
            NodeFactors(shared[k].reshape(*shape), shared[k + 1].reshape(*shape), shared[k + 2])
            for k in range(0, len(shared), 3)
        ]

    def _own_factors(self, weights: Floats, parts: list[int]) -> Words:
        weight = weights.sum()
        (unit,) = node_units(np.array([(weights / self._by_class).sum()]))
        row_weights = np.outer(np.ldexp(parts, -self._fraction_bits), self._by_class).ravel()
        # A class that the node lacks could have a factor too large for a word, and needs none.
        fractions = np.minimum(row_weights / weight, 1) * unit
        return np.concatenate(
            [
                np.maximum(fixed(row_weights, self._fraction_bits), 1),
                fixed(fractions, UNIT_BITS),
                fixed([unit / max(weight, 2)], INVERSE_BITS),  # No lighter node can be split.
            ]
        )

    def while_dividing(self, work: Callable[[], Result]) -> Result | None:
        """Every owner calls this. The holders run `work`, which may ask for `proportions`."""
        may_ask = self.takes_part and self.are_weighted and not self.options.has_floor
        if self._engine.is_holder:
            result = work()
            if may_ask:
                self.from_holders([], list[int])  # This says that they have no more to ask.
            return result
        # A class owner that is no holder cannot tell how often they will ask, so it serves them.
        while may_ask and (branches := self.from_holders([], list[int])):
            self._tell_proportions([], branches)
        return None

    def proportions(self, counts: Sequence[Shares], branches: list[int]) -> list[list[float]]:
        """Under class weights and without a floor: how tests divide the rows that lack the value.

        Gives: the holders, for tests with so many `branches`, each branch's [class counts] of the
        rows that have the value.
        Learns: the class owner, those. The holders, each branch's part of their weight.
        """
        return self._tell_proportions(counts, self.from_holders(branches, list[int]))

    def _tell_proportions(self, counts: Sequence[Shares], branches: list[int]) -> list[list[float]]:
        known = np.split(self.open(counts, sum(branches)).sum(axis=1), np.cumsum(branches)[:-1])
        own = [(each / (each.sum() or 1)).tolist() for each in known]
        return self.to_holders(catalogue.lowered.DIVIDED_ROWS, own, list[list[float]])
