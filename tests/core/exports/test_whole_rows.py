"""One tree whose tests keep rows whole. Its SQL and PMML are scored with the other models'."""

import html
import json
import re
import warnings

import pandas as pd
import pytest
from pydantic import ValidationError

from ppdt_core.errors import DataError
from ppdt_core.exports.pieces import piece_as_json, piece_as_text
from ppdt_core.exports.render import as_json
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.nodes import Split, finished_tree
from ppdt_core.model.forest import Forest, Missing
from ppdt_core.model.joining import joined
from ppdt_core.model.prediction import predictions
from ppdt_core.model.schema import NominalFeature, Schema
from ppdt_core.output import TreeFormat, formatted
from ppdt_core.tables.reading import TableSettings
from ppdt_miner import DecisionTree
from ppdt_party.site.files import open_for
from tests.support import whole_rows
from tests.support.boosted_models import PRICES
from tests.support.tables import WEATHER
from tests.support.trees import train
from tests.support.whole_rows import CLINIC, PATIENTS, long_stay, pieces

TREE = DecisionTree(CLINIC)
FORMS = [form for form in TreeFormat if form is not TreeFormat.XGBOOST]


def loaded(folder, content):
    (path := folder / "tree.json").write_text(json.dumps(content))
    return DecisionTree.load(path)


def test_other_and_missing_values_take_the_named_branch():
    with pytest.warns(UserWarning, match="8 cells with a category that the model does not name"):
        found = TREE.predict_proba(pd.DataFrame(PATIENTS))
    assert found[:, 0].tolist() == list(map(long_stay, *PATIENTS.values()))


def test_text():
    assert TREE.export().splitlines() == [
        "dx = cold: short (10.0/1.0)",
        "dx = flu (or other or missing)",
        "|   age <= 40 (or missing)",
        "|   |   age <= 20: short (5.0)",
        "|   |   age > 20 (or missing): long (20.0/8.0)",
        "|   age > 40",
        "|   |   dx = flu (or other or missing): long (10.0/3.0)",
        "|   |   dx = gout: short (5.0/1.0)",
        "dx = mumps: long (5.0)",
    ]


def test_each_rule_says_alone_which_rows_meet_it():
    flu = "dx = flu (or missing, or anything but cold, mumps)"
    assert [line.split(" THEN")[0] for line in TREE.export("rules").splitlines()] == [
        f"IF {flu} AND age > 20 (or missing) AND age <= 40 (or missing)",
        "IF dx = cold",
        f"IF {flu} AND dx = flu (or missing, or anything but gout) AND age > 40",
        "IF dx = mumps",
        f"IF {flu} AND age <= 20",  # a missing age passes the first test, but not the second
        "IF dx = gout AND age > 40",
    ]


def test_a_reason_does_not_tell_a_missing_value_from_its_branchs_own():
    frame = pd.DataFrame({"dx": ["flu", "gout", None, "gout"], "age": [30, 30, None, 50]})
    assert TREE.explain(frame) == [
        *["dx = flu (or other or missing) AND age > 20 (or missing) AND age <= 40 (or missing)"]
        * 3,
        "dx = gout AND age > 40",
    ]


def test_pictures_mark_the_branch():
    dot, page = TREE.export("dot"), TREE.export("html")
    assert r'n0 -> n2 [label="flu\n(or other or missing)"]' in dot
    assert r'n2 -> n4 [label="<= 40\n(or missing)"]' in dot
    assert 'n2 -> n5 [label="> 40"]' in dot
    for picture in map(html.unescape, (page, TREE._repr_svg_())):
        assert ">dx = flu (or other or missing)</text>" in picture
        assert ">age ≤ 40 (or missing)</text>" in picture
    assert "anything but cold, mumps" in page


def test_sql_is_a_plain_case_once_the_cells_are_read():
    first_item = " ".join(TREE.export("sql", dialect="sqlite").split(" AS `predicted`")[0].split())
    assert re.sub(r"v\d+", "x", first_item.rpartition("SELECT ")[2]).startswith(
        "CASE WHEN x = 'cold' THEN 'short' WHEN x = 'mumps' THEN 'long' "
        "WHEN x > 40 THEN CASE WHEN x = 'gout' THEN 'short' ELSE 'long' END "
        "WHEN x <= 20 THEN 'short' ELSE 'long' END FROM"
    )


def test_a_category_that_no_test_lists_is_nowhere():
    assert CLINIC.categories == {"dx": ("cold", "flu", "gout", "mumps")}
    for text in (CLINIC.model_dump_json(), *(formatted(CLINIC, form) for form in FORMS)):
        assert "gout" in text
        assert "rare" not in text


@pytest.mark.parametrize(("unlisted", "expected"), [("A", "yes"), ("c", "no")])
def test_a_spelling_that_training_told_apart_stays_apart(tmp_path, unlisted, expected):
    values = tuple(sorted([unlisted, "a", "b"]))
    split = Split(0, categories=(values.index("a"), values.index("b")), largest=1)
    root = whole_rows.fork(split, whole_rows.leaf(5, 0), whole_rows.leaf(0, 9))
    tree = finished_tree(Schema((NominalFeature("x", values),), "class", ("no", "yes")), root)
    (path := tmp_path / "rows.csv").write_text("x,class\nA,no\nb,yes\n")
    facts = {"run": "r", "partition": "horizontal", "parties": ["p"], "training": {}}

    at_a_party = open_for(TableSettings(path=path), Piece(**facts, forest=joined([tree])))
    with warnings.catch_warnings(action="ignore"):
        in_python = loaded(tmp_path, as_json(tree)).predict(pd.DataFrame({"x": ["A"]}))

    assert predictions(tree, at_a_party.table())[0] == in_python[0] == expected
    assert '"A"' not in tree.model_dump_json()


@pytest.mark.parametrize(("cells", "warns"), [("a\nc", False), ("1\n2", True)])
def test_a_party_is_warned_only_if_a_column_has_no_listed_category(tmp_path, cells, warns):
    split = Split(0, categories=(0, 1), largest=1)
    root = whole_rows.fork(split, whole_rows.leaf(5, 0), whole_rows.leaf(0, 9))
    tree = finished_tree(Schema((NominalFeature("x", tuple("abc")),), "class", ("no", "yes")), root)
    (path := tmp_path / "rows.csv").write_text(f"x\n{cells}\n")
    piece = Piece(run="r", partition="horizontal", parties=["p"], training={}, forest=tree)
    assert bool(open_for(TableSettings(path=path), piece).outline.warnings) == warns


def test_json_has_a_later_version_only_for_such_trees():
    content = as_json(CLINIC)
    assert (content["version"], content["others"]) == (2, "flu")
    assert content["branches"]["flu"]["missing"] == "le"
    assert content["branches"]["flu"]["le"]["missing"] == "gt"
    assert as_json(train(WEATHER))["version"] == 1


@pytest.mark.parametrize(
    "tree",
    [
        CLINIC,
        whole_rows.dated(1)[0],
        whole_rows.hostile_whole_rows("others"),
        *(whole_rows.random_tree(seed)[0] for seed in range(3)),
    ],
)
def test_a_tree_survives_a_file(tmp_path, tree):
    assert loaded(tmp_path, as_json(tree))._model == tree


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (lambda root, _: root.pop("others"), "the root, 'others' must name one"),
        (lambda root, _: root.update(others="rare"), "'others' must name one"),
        (lambda root, _: root.update(others=1), "'others': input should be a valid string"),
        (lambda root, _: root.update(missing="le"), "no 'missing' in version 2"),
        (lambda root, _: root.update(version=1), "no 'others' in version 1"),
        (lambda root, _: root.pop("version"), "no 'others' in version 1"),
        (lambda root, _: root.update(version=4), "reads 1 to 3"),
        (lambda root, _: root.update(case_sensitive=["age"]), "'case_sensitive' has 'age'"),
        (lambda _, age: age.pop("missing"), "node 'flu', 'missing' must name one"),
        (lambda _, age: age.update(missing="left"), "'missing': input should be 'le' or 'gt'"),
        (lambda _, age: age["gt"]["branches"].pop("gout"), "only one branch"),
        (lambda _, age: age["gt"].update(column="DX"), "differ in its spelling"),
        (lambda _, age: age.update(column="dx"), "differ in its spelling, type"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, edit, problem):
    content = as_json(CLINIC)
    edit(content, content["branches"]["flu"])
    with pytest.raises(DataError, match=problem):
        loaded(tmp_path, content)


def changed(forest, number, **fields):
    content = forest.model_dump()
    content["trees"][0][number].update(fields)
    return content


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (changed(CLINIC, 2, missing="every branch"), "others divide them"),
        (changed(CLINIC, 2, missing="with others"), "all or none"),
        (changed(CLINIC, 2, missing=None), "kind of model"),
        (changed(CLINIC, 2, others=0), "all or none"),
        (changed(CLINIC, 2, threshold=None), "kind of model"),
        (changed(CLINIC, 2, column="dx"), "which has categories"),
        (changed(CLINIC, 2, column="dx", threshold=None, category="flu"), "kind of model"),
        (changed(CLINIC, 2, weights=(1, 1)), "no weights"),
        (changed(CLINIC, 0, others=None), "all or none"),
        (changed(CLINIC, 0, others=3), "branches do not fit"),
        (changed(CLINIC, 0, missing="every branch"), "all or none"),
        (changed(CLINIC, 0, threshold=1), "more than one"),
        (changed(CLINIC, 0, column=None), "needs a column"),
        (changed(CLINIC, 0, listed=("cold", "flu", "flu")), "branches do not fit"),
        (changed(CLINIC, 0, listed=("cold", "flu")), "branches do not fit"),
        (changed(CLINIC, 0, listed=("cold", "flu", "rare")), "lacks one of its categories"),
        (changed(CLINIC, 0, listed=("cold", "flu", "gout")), "not exactly those"),
        (changed(CLINIC, 1, others=0), "needs a column"),
        (CLINIC.model_dump() | {"dates": ("dx",)}, "which has categories"),
        (CLINIC.model_dump() | {"case_sensitive": ("age",)}, "needs categories"),
        (changed(PRICES, 0, missing="with others"), "kind of model"),
        (changed(train(WEATHER), 0, weights=(1, 1)), "weights do not fit"),
    ],
)
def test_a_test_that_does_not_fit_is_refused(content, problem):
    with pytest.raises(ValidationError, match=problem):
        Forest.model_validate(content)


def test_pieces_are_shown_and_joined():
    clinic, registry = pieces()
    assert "dx = flu (or other or missing)" in piece_as_text(clinic)
    assert "|   age <= 40 (or missing)" in piece_as_text(registry)
    root = piece_as_json(clinic)[0]
    assert (root["listed"], root["others"]) == (("cold", "flu", "mumps"), 1)
    assert "flu" not in registry.model_dump_json()
    assert as_json(joined([registry, clinic])) == as_json(CLINIC)


def test_pieces_with_different_rules_are_not_joined():
    clinic, registry = pieces()
    nodes = [
        node.model_copy(update={"missing": Missing.EVERY_BRANCH}) if node.column else node
        for node in registry.trees[0]
    ]
    with pytest.raises(DataError, match="not of one model: some of a tree's tests keep rows whole"):
        joined([clinic, registry.model_copy(update={"trees": (tuple(nodes),)})])
