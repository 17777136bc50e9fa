"""Boosted models written out by hand, and rows with the scores that they must get."""

import pandas as pd

from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.links import log_odds_link

LEAP_DAY = 18_321.0  # 2020-02-29
COLOURS = ("blue", "green", "grey", "pink", "red", "white")


def leaf(score, others=1, own=1):
    return TreeNode(value=(score,), counts=(others, own))


def fork(column, *, missing_left=False, counts=(2, 2), **condition):
    missing = "left" if missing_left else "right"
    return TreeNode(branches=2, column=column, missing=missing, counts=counts, **condition)


def model_of(*trees, classes=("no", "yes"), baselines=(0.0,), **fields):
    fields = {"link": log_odds_link(len(classes))} | fields
    adds_to = [number % len(baselines) for number in range(len(trees))]
    return Forest(
        label="class", classes=classes, baselines=baselines, trees=trees, adds_to=adds_to, **fields
    )


LOANS = model_of(
    (
        fork("age", threshold=30.0, counts=(4, 4)),
        leaf(-1.0, 2, 0),
        fork("colour", category="red", missing_left=True, counts=(2, 4)),
        leaf(2.0, 0, 4),
        leaf(-0.5, 2, 0),
    ),
    (fork("seen", threshold=LEAP_DAY, missing_left=True), leaf(0.25), leaf(-2.0)),
    (fork("age", missing_left=True), leaf(1.0), leaf(0.0)),
    baselines=(-0.25,),
    categories={"colour": COLOURS},
    dates=("seen",),
)
ROWS = pd.DataFrame(
    [
        (30, "red", "2020-02-29", -1.0),
        (31, "red", "2020-02-29", 2.0),
        (31, "red", "2020-03-01", -0.25),
        (31, "blue", None, -0.5),
        (31, "teal", None, 2.0),
        (31, None, "2019-01-01", 2.0),
        (None, "blue", None, 0.5),
        (None, None, "2021-01-01", 0.75),
    ],
    columns=["age", "colour", "seen", "score"],
)


def hostile_model(text):
    """The text names the column and a class, and is the category that has that class."""
    classes = tuple(sorted([text, "other", "third"]))
    signs = {text: 1.0, "other": -1.0, "third": 0.0}
    trees = [(fork(text, category=text), leaf(signs[c]), leaf(-signs[c])) for c in classes]
    return model_of(
        *trees,
        classes=classes,
        baselines=(0.0,) * 3,
        categories={text: tuple(sorted([text, "plain"]))},
    )


def _covered(value=None, cover=4.0, **test):
    value = None if value is None else (value,)
    return TreeNode(branches=2 if test else 0, value=value, cover=cover, **test)


# A regression, whose nodes have covers and gains in place of a sample's counts.
PRICES = Forest(
    link="identity",
    label="price",
    categories={"a": ("p", "q")},
    baselines=(100.0,),
    adds_to=(0, 0),
    trees=(
        (
            _covered(cover=8.0, column="x", threshold=2.0, missing="left", gain=20.0),
            _covered(-4.0, 3.0),
            _covered(3.0, 5.0, column="a", category="p", missing="right", gain=10.0),
            _covered(8.0, 1.0),
            _covered(1.0, 4.0),
        ),
        (
            _covered(cover=8.0, column="x", missing="left", gain=10.0),
            _covered(-0.25),
            _covered(0.5),
        ),
    ),
)


def as_a_party_has_it(model):
    """A horizontal party knows the tests and the leaves' values, and no other number."""

    def known(node):
        unknown = {"cover": None, "gain": None} | ({"value": None} if node.branches else {})
        return node.model_copy(update=unknown)

    return model.model_copy(update={"trees": tuple(tuple(map(known, t)) for t in model.trees)})
