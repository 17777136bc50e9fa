"""Trees for the tests of the exports, and their tables as plain rows."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pytest

from ppdt_core.learning import plain
from ppdt_core.learning.nodes import Node, Split, finished_tree
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.limits import MAX_DEPTH
from ppdt_core.model.schema import NumericFeature, Schema
from ppdt_core.tables.table import MISSING, NominalColumn
from tests.support.reference import CASES, FLAGS
from tests.support.tables import reference_table, table_from

# Each text, and how people are shown it.
HOSTILE = {
    "<script>alert(1)</script>": "<script>alert(1)</script>",
    'a"b': 'a"b',
    "x'); DROP TABLE t;--": "x'); DROP TABLE t;--",
    "=1+1": "=1+1",
    "&lt;]]><!--": "&lt;]]><!--",
    "\\N ends in \\": "\\N ends in \\",
    "two\nlines": r"two\nlines",
    "\x1b[2Jclear": r"\x1b[2Jclear",
    "東京\u202e": r"東京\u202e",
}
_QUICK = ("weather.nominal", "weather.numeric", "iris", "labor", "vote")
REFERENCE_CASES = [
    pytest.param(*case, marks=[] if case[0] in _QUICK else pytest.mark.slow) for case in CASES
]


def train(table, **options):
    return plain.train(table, TrainingOptions(**options))


@cache
def reference_tree(name, variant):
    flag, value = FLAGS[variant]
    return train(reference_table(name), max_bins=32_768, **{flag.removeprefix("--"): value})


def hostile_tree(text):
    """The text names the column and the label, and is a category that has itself as its class."""
    return train(table_from([text, text], [(text, text), ("plain", "other")] * 4))


def two_way_tree(low, high, *, dates=False):
    """x <= low is `no`, and above it is `yes`."""
    root = Node(np.array([4.0, 4.0]), Split(0, 0), [Node(4 * row) for row in np.eye(2)])
    feature = NumericFeature("x", np.array([low, high], float), dates=dates)
    return finished_tree(Schema((feature,), "class", ("no", "yes")), root)


def dated_tree(last_no):
    """Trained on four rows at an ISO moment and four a year later."""
    day = (datetime.fromisoformat(last_no) - datetime(1970, 1, 1)) / timedelta(seconds=1) / 86_400
    table = table_from(["x", "class"], [(day, "no"), (day + 365, "yes")] * 4, numeric=["x"])
    return train(replace(table, features=(replace(table.features[0], dates=True),)))


def deepest_tree():
    """Tests c0, c1, ... in turn. The first to be at most 0 gives its position as the class."""
    counts = np.eye(MAX_DEPTH + 1)
    node = Node(counts[-1])
    for column in reversed(range(MAX_DEPTH)):
        node = Node(node.counts + counts[column], Split(column, 0), [Node(counts[column]), node])
    features = tuple(NumericFeature(f"c{k}", np.array([0.0, 1.0])) for k in range(MAX_DEPTH))
    return finished_tree(
        Schema(features, "class", tuple(f"{k:03}" for k in range(len(counts)))), node
    )


def cells_of(table):
    """Each feature's cells by name. None is missing."""
    return {
        column.name: [None if code == MISSING else column.values[code] for code in column.codes]
        if isinstance(column, NominalColumn)
        else [None if np.isnan(number) else number for number in column.numbers.tolist()]
        for column in table.features
    }
