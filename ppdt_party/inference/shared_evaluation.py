"""Evaluating a vertical model on shares. No row's branch, score, class or outcome is opened.

Every owner calls each function, and the holders get the sums. The two kinds of matching differ only
in how the rows reach the holders, and the two kinds of model in what the holders then do.
"""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ppdt_party.figures.shared_tally import SharedSums
from ppdt_party.inference.branch_bits import BranchBits, Columns, InBlocks
from ppdt_party.matching.slots import Slots
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Residues


class Scoring(Protocol):
    """One owner's part in scoring its held-out table with one kind of model."""

    class_owner: str
    bits: BranchBits
    labels: Columns  # of every row of the class owner's table. Any other party has none.
    label_sizes: list[int]  # a bound for the numbers in each of those columns

    def sums(self, in_blocks: InBlocks, labels: Sequence[Residues]) -> SharedSums | None:
        """From the common rows' [bits] and [labels]. Learns: nobody anything."""


def of_aligned(engine: Engine, scoring: Scoring, rows: NDArray[np.intp]) -> SharedSums | None:
    """After an open matching.

    Gives: each owner, the branches that its `rows` take. The class owner, their labels.
    Learns: nobody anything.
    """
    labels = []
    for place, size in enumerate(scoring.label_sizes):
        own = scoring.labels[place][rows] if scoring.labels else None
        labels.append(engine.share_column(scoring.class_owner, size, len(rows), own))
    return scoring.sums(partial(scoring.bits.of_rows, rows), labels)


def columns_to_match(scoring: Scoring, rows: int) -> Columns:
    """What goes through a hidden matching with the IDs, in place of the tested columns."""
    return scoring.bits.own_columns(rows) + scoring.labels


def of_anonymous(scoring: Scoring, slots: Slots) -> SharedSums | None:
    """After a hidden matching of each owner's `columns_to_match`.

    Gives: each owner, its parts of those columns. Learns: nobody anything.
    """
    owner, sizes = scoring.class_owner, scoring.bits.column_sizes()
    shared = slots.anonymous(sizes | {owner: sizes[owner] + scoring.label_sizes})
    packed = {party: shared[party][: len(own)] for party, own in sizes.items()}
    labels = shared[owner][len(sizes[owner]) :]
    return scoring.sums(partial(scoring.bits.of_columns, packed, slots.size), labels)
