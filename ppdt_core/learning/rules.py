"""J48's tolerances and the rules that need only a node's class counts.

With `--class-weight balanced`, the tree is J48's with the instance weights of `class_weights`.
Weka's ClassBalancer gives the same weights if every row has a class and every class has rows.
`min_leaf`, pruning and a leaf's figures then go by weight, so one row of a rare class can fill a
leaf. The floor, the bins and `many_valued` still go by rows. On vertical data only the class owner
knows the weights, and it gives them to the holders as shares.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning.options import Algorithm, TrainingOptions
from ppdt_core.limits import MAX_DEPTH
from ppdt_core.model.counts import EPSILON, errors

_J48_GAP = 1e-5
_ROUNDING_ERROR = 5e-16  # relative to a number. 0.1 + 0.2 differs from 0.3 by less.
AVERAGE_GAIN_SLACK = 1e-3
MAX_SIDE_MINIMUM = 25  # a numeric cut never needs more weight than this on a side


def class_weights(class_rows: NDArray[np.float64], options: TrainingOptions) -> NDArray[np.float64]:
    """What one row of each class weighs at the root. Only classes with rows divide the total."""
    by_class = np.ones(len(class_rows))
    if options.class_weight and class_rows.any():
        present = class_rows > 0
        by_class[present] = class_rows.sum() / np.count_nonzero(present) / class_rows[present]
    return by_class


def may_split(counts: NDArray[np.float64], options: TrainingOptions) -> bool:
    """Whether a node with these class weights is worth searching."""
    return errors(counts) >= EPSILON and is_heavy(float(counts.sum()), options)


def is_shallow(depth: int, options: TrainingOptions) -> bool:
    """Whether a node under `depth` tests may have one of its own."""
    return options.max_depth is None or depth < options.max_depth


def is_heavy(weight: float, options: TrainingOptions) -> bool:
    """Whether a node of this weight could fill two branches."""
    least = options.min_leaf if options.algorithm is Algorithm.C45 else 0
    if options.has_floor and not options.class_weight:
        least = max(least, options.min_branch)
    return 2 * least - weight <= EPSILON


def require_room(depth: int) -> None:
    """Before a node under `depth` tests is given one of its own."""
    if depth >= MAX_DEPTH:
        raise DataError(
            f"The tree is still growing at depth {MAX_DEPTH}, the limit.",
            fix=f"Set --max-depth to {MAX_DEPTH} or less.",
            shareable=True,
        )


def rows_that_count(table_rows: int, trained_rows: float, options: TrainingOptions) -> int:
    """The size of the table for `many_valued`. J48 also counts the rows without a class."""
    return round(trained_rows) if options.has_floor else table_rows


def is_many_valued(categories: int, rows: int) -> bool:
    return not 0.3 * rows - categories > EPSILON


def many_valued(categories: Sequence[int | None], rows: int) -> list[bool]:
    """Which columns stay out of the average gain. A numeric column's entry is None."""
    many = [count is not None and is_many_valued(count, rows) for count in categories]
    return [False] * len(many) if all(many) else many


def least_gap(edges: NDArray[np.float64]) -> float:
    """Without a floor, two values of a column with these bins need more than this for a cut.

    J48's gap would leave no cut in a column that lies wholly within it, such as concentrations in
    moles. There the gap is that part of the column's width.
    """
    finite = edges[np.isfinite(edges)]
    if len(finite) < 2:
        return 0.0
    least, greatest = float(finite[0]), float(finite[-1])
    if least + _J48_GAP < greatest:
        return _J48_GAP
    return max((greatest - least) * _J48_GAP, abs(greatest) * _ROUNDING_ERROR)


def threshold_bin(edges: NDArray[np.float64], below: int, above: int) -> int:
    """The last bin on the `le` side of a cut between two bins that are neighbours at a node."""
    middle = (float(edges[below]) + float(edges[above])) / 2
    position = int(np.searchsorted(edges, middle, side="right")) - 1
    if np.isinf(edges[above]):  # the open-ended bin above the last declared cut
        return above - 1
    return position if below <= position < above else below
