"""Shuffling the shared rows, so that the holders may open which of them are at each node.

Their bins and classes stay shared. While rows stay whole, all that is opened about the shuffled
rows amounts to each node's number of rows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Octets, Residues, Shares, XorShares
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical.columns import SharedColumns

_NUMBERS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class AnonymousRows:
    """The rows at a holder, in an order that no party knows."""

    engine: Engine
    layout: Layout
    # (rows, slots * stride): in each column, 1 at the row's bin and class together, and else 0.
    one_hots: Octets
    is_class: Shares  # (classes - 1, rows), for each class but the first
    trained_on: NDArray[np.intp]  # the rows that have a class and are not held out

    @property
    def stride(self) -> int:
        """A slot's width in `one_hots`. An engine may need more than there are classes."""
        return self.engine.modulus_for(self.layout.classes)


def shuffle_rows(
    engine: Engine, layout: Layout, columns: SharedColumns, held: XorShares | None
) -> AnonymousRows:
    """The holders call this, once for each tree.

    Gives: the holders, [bins] and [classes]. In a validation, also [held].
    Learns: the holders, which of the anonymous rows are trained on, and so their number.

    1. Put [bins], [classes] and [held] in one fresh order, which no party knows.
    2. Expand [classes] to [is_class].
    3. Join each bin with its row's class, and expand those to [one_hots]. A count by bin and class
       is then a sum of rows.
    4. Open whether each row has a class and is not held out, as one bit.
    """
    others = [columns.classes] if held is None else [columns.classes, held.residues()]
    shuffled = engine.shuffle([*columns.bins, *others])
    bins, (classes, *is_held) = shuffled[: len(columns.bins)], shuffled[len(columns.bins) :]

    class_bits = engine.one_hots([classes]).parity().transpose()  # the last is for no class
    is_class = _as_numbers(engine, class_bits[1:-1])
    one_hots = engine.one_hots(_with_classes(engine, bins, is_class))

    is_trained_on = engine.negated(class_bits[-1])
    if is_held:
        is_trained_on ^= is_held[0].bits()  # Only a row with a class is ever held out.
    (opened,) = reveal(engine, catalogue.training.ROUTES, engine.holders, is_trained_on)
    return AnonymousRows(engine, layout, one_hots, is_class, np.flatnonzero(opened))


def _as_numbers(engine: Engine, bits: XorShares) -> Shares:
    numbers = Shares.zeros(*bits.shape)
    if len(bits):
        step = max(1, _NUMBERS_AT_ONCE // len(bits))
        for block in (slice(first, first + step) for first in range(0, bits.shape[1], step)):
            numbers[:, block] = engine.as_numbers(bits[:, block])
    return numbers


def _with_classes(engine: Engine, bins: list[Residues], is_class: Shares) -> list[Residues]:
    """bin * stride + class, for each column. Nothing is sent."""
    stride = engine.modulus_for(len(is_class) + 1)
    classes = Shares.zeros(is_class.shape[1])
    for number, is_it in enumerate(is_class, start=1):
        classes += is_it * number
    widened = [column.times(stride) for column in bins]
    by_modulus = engine.small_residues(classes, {each.modulus for each in widened})
    return [each + by_modulus[each.modulus] for each in widened]
