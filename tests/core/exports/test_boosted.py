import math
import re
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError
from ppdt_core.exports import pieces
from ppdt_core.exports.importance import Importance
from ppdt_core.exports.one_score import one_score_warnings
from ppdt_core.limits import MAX_BOOST, MAX_BOOSTED_DEPTH
from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.importance import importance
from ppdt_core.model.shape import ShapeNode
from ppdt_core.output import TreeFormat, formatted
from ppdt_core.reports.effects import effect_of
from ppdt_core.reports.report import Facts, report
from tests.support.boosted_models import (
    LOANS,
    PRICES,
    ROWS,
    as_a_party_has_it,
    fork,
    hostile_model,
    leaf,
    model_of,
)
from tests.support.pages import Page
from tests.support.scored_cases import regression
from tests.support.tables import WEATHER
from tests.support.trees import HOSTILE, train

slow = pytest.mark.slow


@pytest.fixture(scope="module", params=["duckdb", "sqlite"])
def classes_in_sql(request):
    def run(model, cells):
        if isinstance(db, sqlite3.Connection):
            pd.DataFrame(cells).to_sql("t", db, index=False)
        else:
            db.from_df(pd.DataFrame(cells)).create("t")
        sql = formatted(model, TreeFormat.SQL)
        try:
            query = f"SELECT * FROM (SELECT coalesce({sql}, NULL) FROM t ORDER BY rowid)"
            return [label for (label,) in db.execute(query).fetchall()]
        finally:
            db.execute("DROP TABLE t")

    with closing(duckdb.connect() if request.param == "duckdb" else sqlite3.connect("")) as db:
        yield run


def test_sql_sends_nulls_and_unseen_categories_the_way_of_missing_values(classes_in_sql):
    assert classes_in_sql(LOANS, ROWS) == ["yes" if score > 0 else "no" for score in ROWS.score]


def test_sql_gives_a_tie_to_the_first_class(classes_in_sql):
    assert classes_in_sql(model_of((leaf(0.0),)), {"x": [1]}) == ["no"]
    # The names that the expression uses itself must not hide the table's.
    trees = [(leaf(1.0),), (fork("score", threshold=0.0), leaf(1.0), leaf(20.0))]
    trees.append((fork("place", threshold=0.0), leaf(0.0), leaf(30.0)))
    model = model_of(*trees, classes=("a", "b", "c"), baselines=(0.0,) * 3)
    assert classes_in_sql(model, {"score": [0, 1, 0, 1], "place": [0, 0, 1, 1]}) == list("abcb")
    trees[2] = (fork("s0", threshold=0.0), leaf(0.0), leaf(30.0))
    model = model_of(*trees, classes=("a", "b", "c"), baselines=(0.0,) * 3)
    assert classes_in_sql(model, {"score": [0, 0], "s0": [0, 1]}) == list("ac")


@pytest.mark.parametrize("rounds", [40, pytest.param(MAX_BOOST, marks=slow)])
def test_sql_of_many_rounds_and_the_deepest_tree(classes_in_sql, rounds):
    deepest = [fork("x", threshold=0.0, missing_left=False)]
    for _ in range(MAX_BOOSTED_DEPTH - 1):
        deepest += [fork("x", threshold=0.0), leaf(0.0)]
    deepest += [leaf(0.0), leaf(0.0)]
    # b gains 1/128 for each whole number below x, and passes a after all but one of them.
    steps = [(fork("x", threshold=float(k)), leaf(0.0), leaf(1 / 128)) for k in range(rounds - 1)]
    trees = [
        tree for step in [tuple(deepest), *steps] for tree in ((leaf(0.0),), step, (leaf(-1.0),))
    ]
    model = model_of(*trees, classes=("a", "b", "c"), baselines=(0.0, (2 - rounds) / 128, 0.0))
    assert classes_in_sql(model, {"x": [rounds - 2, rounds - 1, None]}) == ["a", "b", "b"]


@pytest.mark.parametrize("text", HOSTILE)
def test_sql_matches_and_returns_hostile_text(classes_in_sql, text):
    name = HOSTILE[text] if "\x1b" in text or "\u202e" in text else text
    assert classes_in_sql(hostile_model(text), {name: [text, "plain"]}) == [text, "other"]


@pytest.mark.parametrize(("text", "shown"), HOSTILE.items())
def test_hostile_text_stays_text(text, shown):
    page, harmless = (Page(report(hostile_model(each), Facts())) for each in (text, "a"))
    assert sorted(tag.name for tag in page.tags) == sorted(tag.name for tag in harmless.tags)
    assert shown in page.texts
    assert f"\n{shown} = {shown}: +1.000" in formatted(hostile_model(text), TreeFormat.TEXT)


def test_text_leads_with_a_summary_and_importance():
    lines = formatted(LOANS, TreeFormat.TEXT).splitlines()
    assert lines[0] == "Boosted trees that predict class: 3 rounds, 3 trees."
    assert lines[3:7] == [
        "The score of yes starts at -0.250.",
        "",
        "Column importance",
        "  68.9%  colour",
    ]
    assert lines[10:19] == [
        "Tree 1: round 1, score of yes",
        "age <= 30: -1.000 (0 of 2)",
        "age > 30 (or missing)",
        "|   colour = red (or missing): +2.000 (4 of 4)",
        "|   colour != red: -0.500 (0 of 2)",
        "",
        "Tree 2: round 2, score of yes",
        "seen <= 2020-02-29 (or missing): +0.250 (1 of 2)",
        "seen > 2020-02-29: -2.000 (1 of 2)",
    ]


def test_importance_by_hand():
    below = 2 * math.log2(3) + 4 * math.log2(1.5)  # of the root's 8 bits
    assert importance(LOANS) == pytest.approx(
        {"colour": below / 8, "age": 1 - below / 8, "seen": 0}
    )


def test_effects_by_hand():
    features = LOANS.features()
    # The first tree's mean is 5/8, and 7/6 on its right. The third's is 1/2.
    age = [-1 - 9 / 8, 7 / 6 - 9 / 8, 7 / 6 + 1 - 9 / 8]
    red, other = -1 / 4 + 2 * 3 / 4 - 5 / 8, -1 / 4 - 0.5 * 3 / 4 - 5 / 8
    assert effect_of(LOANS, features["age"]).scores[0] == pytest.approx(age)
    assert effect_of(LOANS, features["colour"]).scores[0] == pytest.approx(
        [*[other] * 4, red, other, red]
    )


def test_report_leads_with_importance_and_effects():
    page = Page(formatted(LOANS, TreeFormat.HTML))
    assert page.values("id") == ["column-importance", "column-effects", "first-trees"]
    assert [tag.name for tag in page.tags].count("svg") == 3
    assert page.reads("2020-02-29")
    assert Page(report(model_of((leaf(0.0),)), Facts())).values("id") == ["first-trees"]


def owned(model, parties):
    """The model as an export from vertical parties gives it."""
    trees = tuple(
        tuple(node.model_copy(update={"party": parties.get(node.column, "bank")}) for node in tree)
        for tree in model.trees
    )
    return model.model_copy(update={"trees": trees})


def test_importance_names_each_columns_party():
    model = owned(PRICES, {"x": "shop", "a": "bank"})
    found = Importance.of(model)
    assert found.as_json() == {
        "columns": [
            {"column": "x", "party": "shop", "gain": 30.0, "share": 0.75},
            {"column": "a", "party": "bank", "gain": 10.0, "share": 0.25},
        ],
        "parties": {"shop": 0.75, "bank": 0.25},
    }
    assert str(found).splitlines()[:2] == ["Column importance", "    75%  x (shop)"]
    assert str(Importance(parties={"a\x1b": 1.0})) == "Party importance\n   100%  a\\x1b"
    assert Page(report(model, Facts())).reads("x", "shop", "75%", "a", "bank", "25%")
    assert Importance.of(owned(PRICES, {"x": "bank"})).parties == {"bank": 1}
    assert Importance.of(PRICES).parties == {}


@pytest.mark.parametrize("form", [TreeFormat.TEXT, TreeFormat.JSON, TreeFormat.XGBOOST])
def test_a_vertical_models_file_equals_the_pooled_ones(form):
    assert formatted(owned(PRICES, {"x": "shop"}), form) == formatted(PRICES, form)


@pytest.mark.parametrize("form", [TreeFormat.TEXT, TreeFormat.HTML])
def test_only_an_old_model_speaks_of_samples(form):
    assert "sample" in formatted(LOANS, form)
    for model in (PRICES, as_a_party_has_it(PRICES)):
        shown = formatted(model, form)
        assert not any(words in shown for words in ("sample", "log odds", "Classes"))
        assert ("Column importance" in shown) == (model is PRICES)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e12])
def test_a_regression_is_legible_in_any_unit(unit):
    model = regression(unit)[0]
    start = re.search(r"starts at (\S+)\.\n", formatted(model, TreeFormat.TEXT))[1]
    assert float(start) == pytest.approx(model.baselines[0], rel=1e-5)
    page = formatted(model, TreeFormat.HTML)
    effects = effect_of(model, model.features()["size"]).scores[0]
    shown = re.search(r"price, if missing: ([^<]+)", page)[1]
    assert float(shown) == pytest.approx(effects[-1], rel=0.01)


def test_report_of_a_shape_counts_all_its_trees():
    stump = [ShapeNode(2, "bank"), ShapeNode(0, "shop"), ShapeNode(0, "shop")]
    page = Page(report(None, Facts(shape=[*stump, ShapeNode(0, "shop"), *stump], rounds=3)))
    assert page.reads("Rounds", "3", "Trees", "3", "Nodes", "7", "Leaves", "5", "Depth", "1")
    assert page.reads("bank", "2", "0", "shop", "0", "5")


@pytest.mark.parametrize("form", [TreeFormat.RULES, TreeFormat.DOT])
def test_forms_of_one_tree_are_refused(form):
    with pytest.raises(ConfigError, match=f"no {form} form"):
        formatted(LOANS, form)


def test_a_piece_shows_only_what_its_party_has():
    own, end = fork("x", threshold=1.0, counts=None, party="me"), TreeNode(party="them")
    theirs = TreeNode(branches=2, party="them")
    piece = Forest(link="logistic", trees=((own, end, theirs, end, end),))
    assert pieces.piece_as_text(piece).splitlines() == [
        "A piece of 1 boosted tree. This party has 1 of 2 tests.",
        "",
        "Tree 1",
        "x <= 1: [a leaf]",
        "x > 1 (or missing)",
        "|   [them's node 2, branch 1]: [a leaf]",
        "|   [them's node 2, branch 2]: [a leaf]",
    ]
    assert pieces.constraint_sets(piece)["tree 1, node 4"] == ("x > 1 (or missing)",)
    assert pieces.piece_as_json(piece)["trees"][0][2]["children"] == [3, 4]


@pytest.mark.parametrize(
    ("leaves", "share"),
    [
        ([(950, 43), (0, 7)], "99.3%"),
        ([(475, 20), (475, 20), (0, 10), (0, 0)], "99%"),
        ([(9, 5)], "100%"),
        ([(950, 5), (0, 45)], None),  # the rare class is found
        ([(60, 20), (5, 15)], None),
        ([(7,)], None),
        ([(), ()], None),  # a piece without counts
    ],
)
def test_warning_of_one_score(leaves, share):
    warnings = one_score_warnings(leaves)
    assert len(warnings) == bool(share)
    for warning in warnings:
        assert all(part in warning for part in (share, "--boost 30", "--class-weight balanced"))


def test_a_trees_report_warns_of_one_score():
    assert "--boost 30" in report(train(WEATHER, max_depth=0), Facts())
    assert "--boost 30" not in report(train(WEATHER), Facts())
