"""TRANSITION: use shuffling.AnonymousRows, shuffling.open_classes and held_out.route_held_rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.nodes import Node
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Octets, Residues
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical import held_out, shuffling


class HeldRows(NamedTuple):
    positions: NDArray[np.intp]
    classes: NDArray[np.uint16]


class AnonymousRows:
    def __init__(
        self,
        engine: Engine,
        layout: Layout,
        bins: list[Residues],
        one_hots: Octets,
        classes: Residues,
        _: int,
    ) -> None:
        self._rows = shuffling.AnonymousRows(engine, layout, bins, one_hots)
        self._classes = shuffling.open_classes(engine, classes)

    def with_class_below(self, classes: int) -> HeldRows:
        positions = np.flatnonzero(self._classes < classes)
        return HeldRows(positions, self._classes[positions])

    def probabilities(self, root: Node, held: HeldRows) -> NDArray[np.float64]:
        return held_out.route_held_rows(self._rows, root, held.positions)
