"""Which of a level's nodes are scored together, and on which columns."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.options import TrainingOptions
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.splitting.few_values import RowWeights, shortest_first
from ppdt_party.splitting.layout import Layout

_WIDE = 100  # categories. Leaving out a narrower column saves less than an extra batch costs.


class Batch(NamedTuple):
    places: Sequence[int]  # of its nodes in the level
    layout: Layout
    slots: NDArray[np.intp] | slice  # those of the whole count table that `layout` keeps


class Batches:
    """Chooses the nodes of one tree that are searched, and divides each level into batches.

    Three short cuts save much of the work, but whoever computes sees the size of the work:

    - A node that cannot be split is not searched.
    - A node with few rows has its logarithms looked up in a table.
    - Once a node has tested a nominal column, no node below it can gain by testing that column
      again. If the column has many categories, it is left out of those nodes' work.

    That is harmless if they all know the tree anyway. Under a floor, a dealer that does not know it
    must learn nothing but its shape, so then every node takes the same work: `is_uniform`. The same
    goes for a miner whose relay sees the length of every message.

    Without a floor, such a dealer must at least not learn the tests. So we leave out only the
    root's column, and only if the root has more branches than any other column could give it, since
    the dealer then knows it already. With a floor no column is left out, because a category that is
    too light at one node may keep the floor further down.

    Bins that a test above has emptied are scored too, although on adult they are three in ten.
    Skipping them would let the traffic show the miner how many bins the tested columns have.
    """

    def __init__(
        self,
        engine: Engine,
        layout: Layout,
        options: TrainingOptions,
        followers: Collection[str],
        report: Callable[[int], None],
    ) -> None:
        """`followers` are the parties that know the tree as it grows."""
        self._engine = engine
        self._layout = layout
        all_follow = engine.computers <= set(followers)
        self.is_uniform = options.has_floor and (engine.link.is_relayed or not all_follow)
        # Progress goes by batches, so it would show the miner how many nodes are searched.
        self._report = report if self.is_uniform or not options.has_floor else lambda _: None
        pairs = zip(layout.bins, layout.numeric, strict=True)
        self._widths = [2 if numeric else bins for bins, numeric in pairs]
        self._wide = {column for column, width in enumerate(self._widths) if width >= _WIDE}
        if options.has_floor:
            self._wide.clear()
        self._skippable = set(self._wide) if all_follow else set()

    def __call__(
        self, paths: Sequence[tuple[int, ...]], weights: Sequence[RowWeights | None]
    ) -> Iterator[Batch]:
        """`paths` has the columns that are tested above each node."""
        if paths and len(paths[0]) == 1:
            self._allow_skipping_root(paths[0][0], nodes_below=len(paths))
        by_skipped: dict[frozenset[int], list[int]] = {}
        for place in shortest_first(self._engine, weights):
            skipped = frozenset(self._skippable.intersection(paths[place]))
            by_skipped.setdefault(skipped, []).append(place)
        done = 0
        for skipped, places in by_skipped.items():
            layout, slots = self._layout.without(skipped)
            for number, batch in enumerate(layout.batches(places)):
                # A report before a group's first batch would show the miner the groups' sizes.
                if number > 0:
                    self._report(10 * (10 * done // len(paths)))
                yield Batch(batch, layout, slots)
                done += len(batch)

    def _allow_skipping_root(self, column: int, nodes_below: int) -> None:
        """If no other column has so many branches, the dealer can already tell the root's."""
        other_widths = [width for other, width in enumerate(self._widths) if other != column]
        if column in self._wide and nodes_below > max(other_widths, default=0):
            self._skippable.add(column)
