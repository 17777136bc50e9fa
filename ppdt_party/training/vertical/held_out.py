"""A fold's held-out rows at the holders. Nobody is told which records they are.

They are training rows of the other folds, so to predict them by name would undo those shuffles.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.learning import boosting
from ppdt_core.metrics.tally import Tally
from ppdt_core.model.ensemble import probabilities_of
from ppdt_party.matching.vertical_schema import OwnColumns
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.mpc.sharing.sums import addend
from ppdt_party.training.phases import Fold

_SCORE_BITS = 24  # the most rounds reach log odds of about 300, and this holds 2,048
_DROPPED_BITS = 8


@dataclass(frozen=True)
class HeldOut:
    fold: Fold
    held: XorShares  # whether each row is in the fold and has a class

    @classmethod
    def draw(cls, engine: Engine, fold: Fold, own: OwnColumns, classes: Residues) -> Self:
        """Gives: each holder, its own secret hash of each row. Their sum gives the row's fold.

        Learns: nobody anything.
        """
        key = fold.keys[engine.holders.index(engine.link.me)]
        folds = engine.own_residues(fold.drawn([key], own.rows, own.ids), 2 * fold.count)
        bits = engine.one_hots([folds, classes]).parity().transpose()
        in_fold = bits[fold.number] ^ bits[fold.number + fold.count]
        return cls(fold, engine.all_of([in_fold, has_class(engine, bits)]))


def has_class(engine: Engine, one_hots: XorShares) -> XorShares:
    """From (values, rows) bits, whose last value stands for no class."""
    return one_hots[-1] ^ engine.constant_xor(np.ones(1, np.uint8))


def tally_scores(
    engine: Engine, tally: Tally, scores: Shares, classes: Residues, held: XorShares, *, exact: bool
) -> None:
    """Gives: the holders, shares of every row's (scored classes, rows) scores.

    Learns: the holders, the held-out rows' scores, in a fresh order that nobody knows. Classes
    stay shared. Exact scores of successive rounds could be matched up, which would give each
    row's leaves. So all but the last are opened in steps of 1/16. A sum of only a few trees
    still gives them.
    """
    columns = [each.low_bits(_SCORE_BITS) for each in scores]
    *columns, classes, shuffled = engine.shuffle([*columns, classes, held.residues()])
    rows = np.flatnonzero(reveal(engine, Disclosure.HELD_OUT, engine.holders, shuffled)[0])
    if not len(rows):
        return
    if exact:
        kept = (each[rows] for each in columns)
        whole = np.stack(reveal(engine, Disclosure.HELD_OUT, engine.holders, *kept))
        opened = (whole << 32 - _SCORE_BITS).view(np.int32) >> 32 - _SCORE_BITS
    else:
        wide = Shares.stack([each[rows].widened() for each in columns])
        steps = engine.bits_of(wide, _DROPPED_BITS, _SCORE_BITS - _DROPPED_BITS)
        (coarse,) = reveal(engine, Disclosure.HELD_OUT, engine.holders, steps)
        opened = (2 * coarse.view(np.int16).astype(np.int32) + 1) << _DROPPED_BITS - 1
    is_class = keep_numbers(engine, engine.one_hots([classes[rows]]).parity(), engine.constant(1))
    probabilities = probabilities_of(opened.T / 2**boosting.SCORE_BITS, tally.classes)
    tally.add_part(probabilities, addend(is_class[0, :, : tally.classes + 1]))
