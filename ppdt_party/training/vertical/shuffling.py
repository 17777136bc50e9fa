"""Shuffling the shared rows, so that the holders may open facts about rows that nobody can name."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Octets, Residues, XorShares
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical.columns import SharedColumns


@dataclass(frozen=True)
class AnonymousRows:
    """The rows at a holder, in an order that no party knows. Their values stay shared."""

    engine: Engine
    layout: Layout
    bins: list[Residues]  # of each column
    one_hots: Octets  # (rows, slots): in each column, 1 at the row's bin and 0 at the others


class ShuffledTable(NamedTuple):
    rows: AnonymousRows
    classes: NDArray[np.uint16]  # of each row, in the clear; `layout.classes` if it has none
    is_held: NDArray[np.bool_]  # whether a validation holds the row out


def shuffle_rows(
    engine: Engine, layout: Layout, columns: SharedColumns, held: XorShares | None
) -> ShuffledTable:
    """The holders call this, once for each tree.

    Gives: the holders, [bins] and [classes]. In a validation, also [held].
    Learns: the holders, each anonymous row's class, and whether it is held out.

    1. Put [bins], [classes] and [held] in one fresh order, which no party knows.
    2. Expand [bins] to [one_hots], so that a count becomes a sum of rows.
    3. Open the classes.
    4. In a validation, open `held`.
    """
    others = [columns.classes] if held is None else [columns.classes, held.residues()]
    bins, others, one_hots = _anonymise(engine, columns.bins, others)
    classes = open_classes(engine, others[0])
    is_held = np.zeros(len(classes), np.bool_)
    if held is not None:
        (opened,) = reveal(engine, catalogue.evaluation.FOLD_ROWS, engine.holders, others[1])
        is_held = opened == 1
    return ShuffledTable(AnonymousRows(engine, layout, bins, one_hots), classes, is_held)


def open_classes(engine: Engine, classes: Residues) -> NDArray[np.uint16]:
    """Gives: the holders, [classes] of rows that are already shuffled.

    Learns: the holders, each anonymous row's class.
    """
    row = engine.link.applicable(catalogue.vertical.ROUTES, catalogue.evaluation.HIDDEN_CLASSES)
    (opened,) = reveal(engine, row, engine.holders, classes)
    return opened.astype(np.uint16)


@computation
def _anonymise(
    engine: Engine, bins: list[Residues], others: list[Residues]
) -> tuple[list[Residues], list[Residues], Octets]:
    """Shuffle all the columns alike, and expand the bins to one-hots."""
    shuffled = engine.shuffle([*bins, *others])
    bins, others = shuffled[: len(bins)], shuffled[len(bins) :]
    return bins, others, engine.one_hots(bins)
