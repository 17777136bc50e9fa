"""A smooth ROC curve through the points that an evaluation opened.

Between two such points the true curve is unknown, but it cannot fall or turn back. Each piece here
is a cubic Bézier curve whose handles stay in the rectangle between its ends, so it cannot either.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Pieces = NDArray[np.float64]  # (pieces, 4, 2): the start, two handles and the end of each

# At 0 the pieces are straight, as they truly are for a model with a few distinct scores.
_ROUNDNESS = np.linspace(0, 2, 21)
_WORTH_OF_USUAL_ROUNDNESS = 0.01  # in area, so that a negligible gain does not distort the curve
# The integral of y dx over a cubic Bézier curve is (its four y) @ this @ (its four x).
_AREA = np.array([[-10, 6, 3, 1], [-6, 0, 3, 3], [-3, -3, 0, 6], [-1, -3, -6, 10]]) / 20


def smooth_roc(points: Sequence[tuple[float, float]], auc: float | None) -> Pieces:
    """`points` rise from (0, 0) to (1, 1). The AUC only chooses how round the pieces are."""
    corners = np.array(list(dict.fromkeys(points)), np.float64)
    tangents = _tangents(corners)

    def misfit(roundness: float) -> float:
        off = 0 if auc is None else abs(area_under(_pieces(corners, roundness * tangents)) - auc)
        return off + _WORTH_OF_USUAL_ROUNDNESS * abs(roundness - 1)

    return _pieces(corners, min(_ROUNDNESS, key=misfit) * tangents)


def area_under(pieces: Pieces) -> float:
    return float(np.einsum("pi,ij,pj->", pieces[:, :, 1], _AREA, pieces[:, :, 0]))


def _tangents(corners: NDArray[np.float64]) -> NDArray[np.float64]:
    """(corners, 2) directions, whose two parts add up to 1 unless the curve has a right angle."""
    steps = np.diff(corners, axis=0)
    chords = steps / steps.sum(axis=1, keepdims=True)
    # A geometric mean is level or upright wherever one of the two chords is.
    inner = np.sqrt(chords[:-1] * chords[1:])
    inner /= inner.sum(axis=1, keepdims=True).clip(min=1e-12)
    neighbours = inner[[0, -1]] if len(inner) else chords[[0, -1]]
    first, last = (2 * chords[[0, -1]] - neighbours).clip(0, 1)
    return np.vstack([first, inner, last])


def _pieces(corners: NDArray[np.float64], tangents: NDArray[np.float64]) -> Pieces:
    starts, ends = corners[:-1], corners[1:]
    steps = ends - starts

    def handles(directions: NDArray[np.float64]) -> NDArray[np.float64]:
        wanted = directions * steps.sum(axis=1, keepdims=True) / 3
        room = np.divide(steps, wanted, out=np.ones_like(steps), where=wanted > steps)
        return np.asarray(wanted * room.min(axis=1, keepdims=True))

    leaving, arriving = starts + handles(tangents[:-1]), ends - handles(tangents[1:])
    return np.stack([starts, leaving, arriving, ends], axis=1)
