"""How many of a validation's models grow at once: as many as every party has the memory for."""

from collections.abc import Sequence
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.boosting.setup import link_for
from ppdt_core.learning.options import TrainingOptions
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.strands import PARCEL_BYTES, PARCELS_UNDER_WAY
from ppdt_party.training.horizontal.trainer import BinnedRows
from ppdt_party.training.phases import Binned
from ppdt_party.training.vertical import memory
from ppdt_party.training.vertical.protocol import BinnedColumns

_UNREAD_BYTES = 2 * PARCELS_UNDER_WAY * PARCEL_BYTES  # from the other holder and the dealer
# At a horizontal owner whose table is in memory:
_TABLE_BYTES_PER_CELL = 16
_BYTES_PER_ROW = 150  # a model's lists of the rows at its nodes, with their weights
_BYTES_PER_CELL = 2  # its bin numbers
_BYTES_PER_SCORE = 48


class WorkBytes(NamedTuple):
    """The memory of one model's work on shares. It follows from the sizes of that work."""

    each_model: int


class Room(NamedTuple):
    """How many models a party can hold at once, up to the number that the job has."""

    models: int


def models_at_once(
    engine: Engine,
    parties: Sequence[str],
    binned: Binned,
    options: TrainingOptions,
    limit: int,
    wanted: int,
) -> int:
    """Every party calls this, with its memory `limit`. One model is always allowed.

    Gives: each party, its `Room`. Learns: each party, all that; a dealer, `WorkBytes`.

    A party with enough memory shows only that. No estimate depends on a party's own number of rows.
    The further models get half of what the first leaves, since the limit may be the whole machine.
    """
    link = engine.link
    work, own_rows, spare = 0, 0, limit
    if isinstance(binned, BinnedRows):
        work = memory.scoring_bytes(binned.layout, options) + engine.working_bytes(0, 0)
        table, own_rows = _bytes_of_rows(binned, options)
        spare -= table + own_rows + work
    elif isinstance(binned, BinnedColumns) and engine.is_holder:
        work = memory.further_model_bytes(engine, binned.pooled.layout, options)
        spare = binned.spare_bytes
    for dealer in engine.computers - set(engine.holders):
        if engine.is_first:
            link.tell([dealer], catalogue.general.WORK_SIZES, WorkBytes(work))
        elif link.me == dealer:
            (work,) = link.learn(engine.holders[0], catalogue.general.WORK_SIZES, WorkBytes)
            spare = min(spare, limit - work)
    each_model = own_rows + (work + _UNREAD_BYTES if engine.computes else 0)
    further = max(spare, 0) // 2 // each_model if each_model else wanted
    own = Room(min(1 + further, wanted))
    (most,) = min(link.tell_each_other(parties, catalogue.general.STATUS, own, Room).values())
    groups = -(-wanted // most)
    return -(-wanted // groups)  # Even groups take no more rounds, and less memory.


def _bytes_of_rows(binned: BinnedRows, options: TrainingOptions) -> tuple[int, int]:
    """For the table and for each model, as if this party had all the pooled rows."""
    if binned.dataset.in_place:
        return 0, 0
    layout = binned.layout
    scores = link_for(options, layout.classes).score_count(layout.classes) if options.boost else 0
    per_row = _BYTES_PER_ROW + _BYTES_PER_CELL * len(layout.bins) + _BYTES_PER_SCORE * scores
    return layout.rows * _TABLE_BYTES_PER_CELL * len(layout.bins), layout.rows * per_row
