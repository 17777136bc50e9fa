"""Trees and predictions as the commands print them."""

import json
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from ppdt_core.prediction import predicted
from ppdt_core.render import as_json, as_text
from ppdt_core.text import csv_text
from ppdt_core.tree import Tree

PREDICTED = "ok"


class TreeFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def formatted(tree: Tree, form: TreeFormat) -> str:
    return json.dumps(as_json(tree), indent=1) if form is TreeFormat.JSON else as_text(tree)


def predictions_csv(
    ids: Sequence[str], classes: Sequence[str], probabilities: NDArray[np.float64]
) -> str:
    rows = zip(ids, predicted(probabilities).tolist(), probabilities.tolist(), strict=True)
    return csv_text(
        [
            ["id", "predicted", "status", *(f"p_{name}" for name in classes)],
            *([record, classes[best], PREDICTED, *each] for record, best, each in rows),
        ]
    )
