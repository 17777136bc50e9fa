"""Facts about a party's own columns that every back end needs."""

import logging

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.rules import MIN_GAP
from ppdt_core.schema import Feature, NumericFeature
from ppdt_core.table import MISSING, NumericColumn, Table

log = logging.getLogger(__name__)


def reach_of_bins(feature: Feature) -> NDArray[np.uint16]:
    """For each slot, the last bin that is too close to it to have a cut in between."""
    reach = np.zeros(feature.bins + 1, np.uint16)
    if isinstance(feature, NumericFeature):
        reach[:-1] = np.searchsorted(feature.edges, feature.edges + MIN_GAP, side="right") - 1
    return reach


def branch_of_bin(bins: int, cut: int | None) -> tuple[NDArray[np.uint16], int]:
    """Each slot's branch, and the number of branches, which is also the branch of missing."""
    slots = np.arange(bins + 1, dtype=np.uint16)
    if cut is None:
        return slots, bins
    return (slots > cut).astype(np.uint16) + (slots == bins), 2


def require_fit_for_id3(me: str, table: Table) -> None:
    for column in table.features:
        if isinstance(column, NumericColumn) or (column.codes == MISSING).any():
            problem = "a numeric column" if isinstance(column, NumericColumn) else "missing values"
            log.error("ID3 cannot use column %r.", column.name)
            raise DataError(
                f"{me} has {problem}, which ID3 cannot use.",
                fix="Use C4.5 instead: --algorithm c45.",
                shareable=True,
            )
