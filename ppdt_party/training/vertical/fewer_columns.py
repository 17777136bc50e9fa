"""The rows and folds of a validation, with only some parties' columns. Nothing here is opened."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ppdt_party.training.vertical.boosting import BoostingColumns, SharedTable
from ppdt_party.training.vertical.held_out import HeldOutRows
from ppdt_party.training.vertical.out_of_fold import OutOfFold
from ppdt_party.training.vertical.protocol import LoadedColumns
from ppdt_party.training.vertical.shared_bins import SharedBins

LoadedVertically = LoadedColumns | BoostingColumns


def with_columns_of(parties: Collection[str], loaded: LoadedVertically) -> LoadedVertically:
    """Every owner calls this. The columns that remain are numbered anew, in the same order.

    Gives: the holders, their shares and point functions of those columns. Learns: nobody anything.

    If the parties have nothing but the class, one column of zeros remains, on which no test passes.
    """
    owner, every = loaded.owner, loaded.pooled.columns
    kept = [number for number, column in enumerate(every) if column.party in parties]
    bins = [loaded.columns.bins[number] for number in kept]
    has_columns = bool(kept)
    if not has_columns and owner.engine.is_holder:
        zeros = np.zeros(loaded.pooled.rows, np.uint8)
        kept, bins = [0], [owner.engine.own_residues(zeros, every[0].bins + 1)]
    pooled = replace(loaded.pooled, columns=[every[number] for number in kept])
    columns = loaded.columns._replace(bins=bins)

    if isinstance(loaded, LoadedColumns):
        is_kept = np.repeat(np.isin(range(len(every)), kept), [each.bins + 1 for each in every])
        reach = None if loaded.reach is None else loaded.reach[np.flatnonzero(is_kept)]
        held_out = HeldOutRows(owner, pooled, columns)
        return replace(loaded, pooled=pooled, columns=columns, reach=reach, held_out=held_out)

    def prepare() -> SharedTable:
        assert loaded.table is not None  # only the holders get here
        engine, (arithmetic, joint_bins, targets, _) = owner.engine, loaded.table
        out_of_fold = OutOfFold(arithmetic, targets, loaded.folds, [arithmetic.rounds])
        functions = joint_bins.of_columns(kept) if has_columns else SharedBins(engine, bins, 0)
        return SharedTable(arithmetic, functions, targets, out_of_fold)

    directions = None if loaded.directions is None else loaded.directions[:, kept]
    table = owner.engine.among_holders(prepare)
    return replace(loaded, pooled=pooled, columns=columns, directions=directions, table=table)
