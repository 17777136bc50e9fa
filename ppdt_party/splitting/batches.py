"""Which of a level's nodes are scored together, and on which columns."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.splitting.few_values import RowWeights, shortest_first
from ppdt_party.splitting.layout import Layout

_WIDE = 100  # categories; to leave out a narrower column is not worth a batch of its own


class Batch(NamedTuple):
    places: Sequence[int]  # of its nodes in the level
    layout: Layout
    slots: NDArray[np.intp] | slice  # of the whole count table, that this layout has


class Batches:
    """A nominal column cannot split again below its own test, so a wide one is left out there.

    That shows in the size of the work. So if a party computes without following the tree, only
    what it can tell anyway is left out: the root's column, if no other has so many branches.
    """

    def __init__(
        self,
        engine: Engine,
        layout: Layout,
        followers: Collection[str],
        report: Callable[[int], None],
    ) -> None:
        self._engine, self._layout, self._report = engine, layout, report
        pairs = zip(layout.bins, layout.numeric, strict=True)
        self._widths = [2 if numeric else bins for bins, numeric in pairs]
        self._wide = {column for column, width in enumerate(self._widths) if width >= _WIDE}
        self._open = set(self._wide) if engine.computers <= set(followers) else set()

    def __call__(
        self, paths: Sequence[tuple[int, ...]], kinds: Sequence[RowWeights | None]
    ) -> Iterator[Batch]:
        """`paths` has the columns that are tested above each node."""
        if paths and len(paths[0]) == 1:
            others = (width for n, width in enumerate(self._widths) if n not in paths[0])
            if len(paths) > max(others, default=0):
                self._open |= self._wide & {*paths[0]}
        groups: dict[frozenset[int], list[int]] = {}
        for place in shortest_first(self._engine, kinds):
            groups.setdefault(frozenset(self._open.intersection(paths[place])), []).append(place)
        done = 0
        for spent, places in groups.items():
            layout, slots = self._layout.without(spent)
            for number, batch in enumerate(layout.batches(places)):
                if number:  # between groups, it would show their sizes
                    self._report(10 * (10 * done // len(paths)))
                yield Batch(batch, layout, slots)
                done += len(batch)
