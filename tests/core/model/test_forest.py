"""The links, the shares and the stored forms of a Forest, on models written out by hand."""

import json
import math
import secrets

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.exports.pieces import piece_as_json, piece_as_text
from ppdt_core.exports.render import as_json, as_text
from ppdt_core.jobs.stored import Piece
from ppdt_core.model.forest import Forest, NodeShares, Scales, TreeNode
from ppdt_core.model.importance import importance
from ppdt_core.model.joining import joined
from ppdt_core.model.prediction import predictions, probabilities
from ppdt_core.model.reasons import reasons
from ppdt_core.output import TreeFormat, formatted
from ppdt_miner import load_model
from tests.support.boosted_models import PRICES, fork, leaf, model_of
from tests.support.tables import table_from

TABLE = table_from(
    ["x", "a", "class"], [(1, "p", ""), (3, "p", ""), (3, "q", ""), (None, None, "")], ["x"]
)
SCALES = Scales(value=2**20, cover=2**10, gain=2**4)


def logistic(score):
    return 1 / (1 + math.exp(-score))


@pytest.mark.parametrize(
    ("link", "strength"), [("softmax", math.exp), ("one against the rest", logistic)]
)
def test_links_of_a_score_for_each_class(link, strength):
    trees = [(fork("x", threshold=2.0), leaf(k), leaf(-k)) for k in (0.0, 1.0, 2.0)]
    model = model_of(*trees, classes=("a", "b", "c"), baselines=(0.5, 0.0, 0.0), link=link)
    strengths = np.array([[strength(s) for s in row] for row in ([0.5, 1, 2], [0.5, -1, -2])])
    expected = strengths / strengths.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(probabilities(model, TABLE)[:2], expected, rtol=1e-12)
    assert predictions(model, TABLE).tolist() == ["c", "a", "a", "a"]


def test_a_tree_adds_to_the_score_that_it_names():
    model = Forest(
        link="softmax",
        classes=("a", "b"),
        baselines=(0, 0),
        trees=[[leaf(math.log(3))], [leaf(0.0)]],
        adds_to=(1, 0),
    )
    np.testing.assert_allclose(probabilities(model, TABLE)[0], [0.25, 0.75])


def test_a_regression_predicts_its_number():
    assert predictions(PRICES, TABLE).tolist() == [96.5, 108.5, 101.5, 95.75]
    with pytest.raises(ConfigError, match="predicts a number"):
        probabilities(PRICES, TABLE)


def test_importance_and_reasons_use_gains_covers_and_inner_values():
    assert importance(PRICES) == {"x": 0.75, "a": 0.25}
    # The test of a has its own value, 3. Its root has the mean by cover, (-4 * 3 + 3 * 5) / 8.
    assert reasons(PRICES, TABLE)[1] == "a +5; x +3"


def test_a_regression_survives_a_file(tmp_path):
    (path := tmp_path / "model.json").write_text(formatted(PRICES, TreeFormat.JSON))
    loaded = load_model(path)
    assert json.loads(loaded.export("json")) == as_json(PRICES)
    assert (as_json(PRICES)["version"], as_json(PRICES)["link"]) == (2, "identity")
    assert loaded.predict(pd.DataFrame({"x": [1, 3], "a": ["p", "q"]})).tolist() == [96.5, 101.5]
    assert loaded.importance == importance(PRICES)
    assert "The score of price starts at +100." in as_text(PRICES)
    assert "log odds" not in as_text(PRICES)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"link": "logistic"}, "do not fit the link"),
        ({"link": "proportions"}, "'link'"),
        ({"classes": ["a"]}, "do not fit the link"),
        ({"baselines": {"other": 1.0}}, "not those of its classes"),
    ],
)
def test_a_file_whose_link_does_not_fit_is_refused(tmp_path, change, problem):
    (path := tmp_path / "model.json").write_text(json.dumps(as_json(PRICES) | change))
    with pytest.raises(DataError, match=problem):
        load_model(path)


def two_shares(number, scale):
    if number is None:
        return None, None
    first = secrets.randbits(64)
    return first, (round(number * scale) - first) % 2**64


def pieces_of(model):
    """Two holders, of whom the first has the column x, and an owner with the column a."""

    def versions(node):
        values = two_shares(node.score, SCALES.value)
        covers, gains = two_shares(node.cover, SCALES.cover), two_shares(node.gain, SCALES.gain)
        shares = [
            NodeShares(value=None if value is None else (value,), cover=cover, gain=gain)
            for value, cover, gain in zip(values, covers, gains, strict=True)
        ]
        test = node.model_dump(include={"column", "threshold", "category", "missing"})
        return [
            TreeNode(branches=node.branches, shares=own, **(test if node.column == name else {}))
            for own, name in zip([*shares, None], ["x", "unused", "a"], strict=True)
        ]

    trees = [list(zip(*map(versions, tree), strict=True)) for tree in model.trees]
    baselines = two_shares(model.baselines[0], SCALES.value)
    extras = [{"scales": SCALES, "baseline_shares": (each,)} for each in baselines]
    extras.append({"label": model.label, "categories": model.categories})
    return [
        Forest(link=model.link, adds_to=model.adds_to, trees=[each[k] for each in trees], **extra)
        for k, extra in enumerate(extras)
    ]


def test_joining_adds_up_the_holders_shares_in_any_order():
    first, second, owner = (
        Forest.model_validate_json(piece.model_dump_json()) for piece in pieces_of(PRICES)
    )
    assert joined([first, second, owner]) == joined([second, owner, first]) == PRICES


@pytest.mark.parametrize("use", [predictions, reasons])
def test_a_piece_predicts_nothing_alone(use):
    holder, _, owner = pieces_of(PRICES)
    with pytest.raises(DataError, match="shares of the leaves"):
        use(holder, TABLE)
    with pytest.raises(DataError, match="lacks other parties"):
        use(owner, TABLE)


def test_a_holders_piece_is_shown_without_its_shares():
    holder = pieces_of(PRICES)[0]
    shown = piece_as_text(holder) + json.dumps(piece_as_json(holder))
    assert "x <= 2 (or missing): [a leaf]" in shown
    assert str(holder.trees[0][1].shares.value[0]) not in shown
    assert str(holder.baseline_shares[0]) not in shown


def test_joining_needs_both_holders_and_one_shape():
    holder, other, owner = pieces_of(PRICES)
    with pytest.raises(DataError, match="exactly two holders"):
        joined([holder, owner])
    with pytest.raises(DataError, match="differ in shape"):
        joined([holder, other, owner.first_rounds(1)])


@pytest.mark.parametrize(
    "change",
    [
        {"adds_to": (0,)},
        {"adds_to": (0, 1)},
        {"classes": ("a", "b")},
        {"baselines": (1, 2)},
        {"baseline_shares": (1,)},
        {"baseline_shares": (2**64,), "scales": SCALES},
        {"link": "proportions"},
        {"categories": {"a": ("q",)}},
    ],
    ids=str,
)
def test_an_inconsistent_forest_is_refused(change):
    with pytest.raises(ValidationError):
        Forest.model_validate(PRICES.model_dump() | change)


FACTS = {"run": "r", "partition": "vertical", "parties": ["a", "b"], "categories": {}}
OLD_TREE = FACTS | {
    "training": {},
    "classes": ["no", "yes"],
    "nodes": [
        {"branches": 2, "column": "x", "threshold": 2, "counts": [4, 4]},
        {"counts": [3, 0]},
        {"counts": [1, 4]},
    ],
}
OLD_STUMP = [
    {"branches": 2, "column": "x", "threshold": 2, "missing_left": True},
    {"score": 1},
    {"score": -1},
]
OLD_BOOSTED = FACTS | {"training": {"boost": 2}, "holders": ["a", "b"], "trees": [OLD_STUMP] * 2}


@pytest.mark.parametrize(
    "facts", [{}, {"version": 1}, {"version": 2, "identity": "i", "miner": "m"}]
)
def test_an_old_piece_of_one_tree_opens_as_version_3(facts):
    piece = Piece.model_validate_json(json.dumps(OLD_TREE | facts))
    assert (piece.version, piece.training_identity) == (3, facts.get("identity", "r"))
    assert probabilities(piece.forest, TABLE)[:, 1].tolist() == [0, 0.8, 0.8, 0.5]
    assert Piece.model_validate_json(piece.model_dump_json(exclude_none=True)) == piece


def test_old_boosted_pieces_open_with_or_without_the_class():
    piece = Piece.model_validate(OLD_BOOSTED | {"classes": ["no", "yes"], "baselines": [0.5]})
    expected = list(map(logistic, [2.5, -1.5, -1.5, 2.5]))
    assert probabilities(piece.forest, TABLE)[:, 1] == pytest.approx(expected, abs=1e-15)
    assert piece.holders == ("a", "b")
    of_three_classes = Piece.model_validate(OLD_BOOSTED | {"trees": [OLD_STUMP] * 6}).forest
    assert of_three_classes.adds_to == (0, 1, 2, 0, 1, 2)


@pytest.mark.parametrize(
    "content",
    [
        OLD_TREE | {"version": 3},
        OLD_TREE | {"version": 4},
        OLD_TREE | {"nodes": OLD_TREE["nodes"][:2]},
        OLD_TREE | {"nodes": None},
        OLD_TREE | {"classes": ["only"]},
        OLD_TREE | {"unknown": 1},
        OLD_BOOSTED | {"trees": []},
        OLD_BOOSTED | {"training": None},
        OLD_BOOSTED | {"classes": ["no", "yes"]},
        [],
    ],
)
def test_a_damaged_or_later_piece_is_refused(content):
    with pytest.raises(ValidationError):
        Piece.model_validate_json(json.dumps(content))
