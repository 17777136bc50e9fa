"""Every fold of a validation must keep the floor.

The model without a fold differs from a model of all the rows by just that fold's rows. The other
folds' models give the last one's rows too, so all folds are checked before any is trained.
"""

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import RefusedError
from ppdt_core.learning.floor import floor_terms
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.sampling import Keys
from ppdt_core.limits import MAX_ROWS
from ppdt_core.metrics.folds import fold_keys
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import words
from ppdt_party.site.dataset import Dataset

_MOST_DRAWS = 32
_BITS_AT_ONCE = 1 << 20


def horizontal_fold_keys(
    engine: Engine, dataset: Dataset, options: TrainingOptions, folds: int, seed: int | None
) -> Keys:
    """This owner's keys for folds that keep the floor. Every owner calls this.

    Gives: each owner, its `floor_terms` for each fold.
    Learns: each owner, whether all the folds keep the floor, but not which does not, or why.

    So that chance seldom stops a run, a party draws again while it has too few rows in some fold.
    A rehearsal's seed gives only one draw, which is that of `plain`.
    """
    floor = options.min_branch
    for _ in range(_MOST_DRAWS):
        keys = fold_keys(seed)
        rows = dataset.rows_by_fold(options, keys, folds)
        if rows.min() >= floor or rows.sum() < folds * floor or seed is not None:
            break
    sums = engine.pool(words(floor_terms(rows, floor)))
    all_keep = XorShares.zeros(1, word=np.uint8)
    if engine.computes:
        all_keep = engine.all_set(floor_bits(engine, sums, floor)[0][:, None])
    if not reveal(engine, catalogue.general.STATUS, engine.owners, all_keep)[0].item():
        raise _refusal(
            f"The rows of some fold do not keep the floor of {floor:,}. If several parties have "
            f"some, there must be {2 * floor:,}, of which each party counts for at most {floor:,}."
        )
    return keys


def require_floor_in_shared_folds(engine: Engine, held: XorShares, floor: int) -> None:
    """Vertical data. The holders call this, and `held` is (folds, rows).

    Gives: the holders, whether each row is [held] out by each fold.
    Learns: the holders, whether all the folds keep the floor.

    An empty fold fails too. Otherwise a party could make one record a group of its own, and see
    from the refusal whether that record is common.
    """
    rows, size = Shares.zeros(len(held)), _BITS_AT_ONCE // len(held)
    for block in (slice(first, first + size) for first in range(0, held.shape[1], size)):
        rows += engine.as_numbers(held[:, block]).sum(axis=1)
    keeps = engine.is_negative(engine.constant(floor - 1) - rows, max(MAX_ROWS, floor).bit_length())
    all_keep = engine.all_set(keeps[:, None])
    if not reveal(engine, catalogue.general.STATUS, engine.holders, all_keep)[0].item():
        raise _refusal(
            f"Some fold has fewer than {floor:,} rows with a label and some weight, which is the "
            "floor."
        )


def _refusal(cause: str) -> RefusedError:
    return RefusedError(
        f"{cause} The folds' models would describe those few rows.",
        fix="Use fewer --folds, or more people. Rows with one ID or `group` share a fold.",
        shareable=True,
    )
