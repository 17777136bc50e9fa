"""J48's tolerances and the rules that need only a node's class counts. See docs/tree-rules.md."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning.options import Algorithm, TrainingOptions
from ppdt_core.limits import MAX_DEPTH
from ppdt_core.model.counts import EPSILON, errors

MIN_GAP = 1e-5  # numeric neighbours closer than this have no cut between them
AVERAGE_GAIN_SLACK = 1e-3
MAX_SIDE_MINIMUM = 25  # a numeric cut never needs more weight than this on a side


class Weighting(NamedTuple):
    """What --class-weight makes of a table's rows."""

    by_class: NDArray[np.float64]  # the weight of one row at the root
    floor: float  # the weight that is sure to hold --min-branch rows; 1 is no floor


def weighting(class_rows: NDArray[np.float64], options: TrainingOptions) -> Weighting:
    """From each class's number of rows. Only the classes that have rows divide the total."""
    by_class = np.ones(len(class_rows))
    if not options.class_weight or not class_rows.any():
        return Weighting(by_class, options.min_branch)
    total, present = float(class_rows.sum()), class_rows > 0
    by_class[present] = total / np.count_nonzero(present) / class_rows[present]
    if options.min_branch == 1:
        return Weighting(by_class, 1)
    # Any floor above the total forbids every split, and a small one fits in fixed point.
    return Weighting(by_class, min(options.min_branch * float(by_class.max()), total + 1))


def may_split(counts: NDArray[np.float64], depth: int, options: TrainingOptions) -> bool:
    """Whether a node with these class weights, under `depth` tests, is worth searching."""
    if options.max_depth is not None and depth >= options.max_depth:
        return False
    if errors(counts) < EPSILON:
        return False
    if options.algorithm is Algorithm.C45 and 2 * options.min_leaf - counts.sum() > EPSILON:
        return False
    if depth >= MAX_DEPTH:
        raise DataError(
            f"The tree is still growing at depth {MAX_DEPTH}, the limit.",
            fix=f"Set --max-depth to {MAX_DEPTH} or less.",
            shareable=True,
        )
    return True


def is_many_valued(categories: int, rows: int) -> bool:
    return not 0.3 * rows - categories > EPSILON


def many_valued(categories: Sequence[int | None], rows: int) -> list[bool]:
    """Which columns stay out of the average gain. A numeric column's entry is None."""
    many = [count is not None and is_many_valued(count, rows) for count in categories]
    return [False] * len(many) if all(many) else many


def threshold_bin(edges: NDArray[np.float64], below: int, above: int) -> int:
    """The last bin on the `le` side of a cut between two bins that are neighbours at a node."""
    middle = (float(edges[below]) + float(edges[above])) / 2
    position = int(np.searchsorted(edges, middle, side="right")) - 1
    if np.isinf(edges[above]):  # the open-ended bin above the last declared cut
        return above - 1
    return position if below <= position < above else below
