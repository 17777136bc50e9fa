"""Rules, importance, dot and SVG."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from ppdt_core.exports.dot import as_dot
from ppdt_core.exports.rules import as_rules, rules_of
from ppdt_core.exports.wording import percent
from ppdt_core.learning.nodes import Node, Split, finished_tree
from ppdt_core.model.importance import importance
from ppdt_core.model.schema import NumericFeature, Schema
from ppdt_core.output import TreeFormat, formatted
from ppdt_core.reports.svg import as_svg
from tests.support.reference import INDEX, needs_reference
from tests.support.tables import EMPTY_BRANCH, WEATHER, table_from
from tests.support.trees import (
    HOSTILE,
    REFERENCE_CASES,
    dated_tree,
    deepest_tree,
    hostile_tree,
    reference_tree,
    train,
)

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz's dot is not installed")


def texts(svg):
    found = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(text.itertext()) for text in found]


def graphviz(tree):
    done = subprocess.run(
        ["dot", "-Tsvg"], input=as_dot(tree).encode(), capture_output=True, check=True
    )
    return done.stdout.decode()


def test_weather_rules_by_hand():
    assert as_rules(train(WEATHER)).splitlines() == [
        "IF outlook = overcast THEN play = yes  [4 rows, support 28.6%, confidence 100%]",
        "IF outlook = rainy AND windy = FALSE THEN play = yes  "
        "[3 rows, support 21.4%, confidence 100%]",
        "IF outlook = sunny AND humidity > 75 THEN play = no  "
        "[3 rows, support 21.4%, confidence 100%]",
        "IF outlook = rainy AND windy = TRUE THEN play = no  "
        "[2 rows, support 14.3%, confidence 100%]",
        "IF outlook = sunny AND humidity <= 75 THEN play = yes  "
        "[2 rows, support 14.3%, confidence 100%]",
    ]


def test_rules_of_a_single_leaf_and_an_empty_leaf():
    only = "ALWAYS play = yes  [14 rows, support 100%, confidence 64.3%]"
    assert as_rules(train(WEATHER, max_depth=0)) == only
    empty = "IF a = p AND b = w THEN class = yes  [no training rows]"
    assert as_rules(train(EMPTY_BRANCH)).splitlines()[-1] == empty


@pytest.mark.parametrize(("inner", "kept"), [(0, "x <= 1"), (2, "x <= 2")])
def test_a_rule_keeps_the_tighter_of_two_bounds(inner, kept):
    leaves = [Node(np.array([weight])) for weight in (3.0, 2.0, 1.0)]
    below = Node(np.array([5.0]), Split(0, inner), leaves[:2])
    schema = Schema((NumericFeature("x", np.array([1.0, 2.0, 3.0])),), "class", ("k",))
    tree = finished_tree(schema, Node(np.array([6.0]), Split(0, 1), [below, leaves[2]]))

    assert as_rules(tree).startswith(f"IF {kept} THEN")


@needs_reference
@pytest.mark.parametrize(("name", "variant"), REFERENCE_CASES)
def test_rules_add_up_to_wekas_figures(name, variant):
    rules, wekas = rules_of(reference_tree(name, variant)), INDEX[name]["variants"][variant]

    assert len(rules) == wekas["leaves"]
    assert sum(rule.support for rule in rules) == pytest.approx(1)
    if not INDEX[name]["missing_cells"]:
        right = sum(rule.support * (rule.confidence or 0) for rule in rules)
        assert right == pytest.approx(wekas["training_accuracy"], abs=1e-5)


def test_a_share_is_not_rounded_to_all_or_nothing():
    assert list(map(percent, [0, 1e-4, 0.5, 0.9999, 1])) == ["0%", "<0.1%", "50%", ">99.9%", "100%"]


def test_weather_importance_by_hand():
    # Of the root's 0.940 bits, outlook gains 0.247. Each other test gains 0.971 on 5 of 14 rows.
    other = 0.971 * 5 / 14 / 0.940
    expected = {"humidity": other, "windy": other, "outlook": 0.247 / 0.940}

    assert importance(train(WEATHER)) == pytest.approx(expected, abs=1e-3)
    assert list(importance(train(WEATHER)))[-1] == "outlook"
    assert importance(train(WEATHER, max_depth=0)) == {}


@needs_dot
def test_graphviz_draws_the_weather_tree():
    drawn = graphviz(train(WEATHER))

    assert (drawn.count('class="node"'), drawn.count('class="edge"')) == (8, 7)
    assert {"outlook", "14 rows", "sunny", "<= 75", "yes", "4 rows, 100%"} <= set(texts(drawn))


@needs_dot
@needs_reference
@pytest.mark.slow
@pytest.mark.parametrize("name", INDEX)
def test_graphviz_draws_every_node_of_wekas_trees(name):
    drawn = graphviz(reference_tree(name, "pruned"))

    assert drawn.count('class="node"') == INDEX[name]["variants"]["pruned"]["size"]


@needs_dot
@pytest.mark.parametrize("text", HOSTILE)
def test_graphviz_shows_hostile_text(text):
    # As the column, the branch and the class.
    assert texts(graphviz(hostile_tree(text))).count(HOSTILE[text]) == 3


@needs_dot
def test_graphviz_draws_a_very_long_value():
    tree = train(table_from(["a", "class"], [("\\" * 20_000, "no"), ("q", "yes")] * 4))

    assert "no" in texts(graphviz(tree))


def test_picture_of_the_weather_tree():
    shown = texts(as_svg(train(WEATHER)))

    assert shown[shown.index("humidity ≤ 75") + 1] == "yes · 2 rows · 100%"
    assert shown[shown.index("outlook = rainy") + 1] == "5 rows"


def test_picture_puts_the_heaviest_of_many_branches_first():
    rows = [(value, value) for value in "abcdefghi"] * 4 + [("h", "h")]
    shown = texts(as_svg(train(table_from(["x", "class"], rows))))

    assert [text for text in shown if text.startswith("x = ")][:2] == ["x = h", "x = a"]


def test_picture_says_how_many_nodes_it_leaves_out():
    assert texts(as_svg(train(WEATHER), rows=3)).count("+2 nodes") == 2


@pytest.mark.parametrize(("text", "shown"), [*HOSTILE.items(), ("\uffff", r"\uffff")])
def test_picture_shows_hostile_text(text, shown):
    assert f"{shown} = {shown}" in texts(as_svg(hostile_tree(text)))


@pytest.mark.parametrize(("text", "shown"), HOSTILE.items())
def test_rules_and_json_keep_hostile_text(text, shown):
    tree = hostile_tree(text)

    lines = as_rules(tree).splitlines()
    assert len(lines) == 2
    assert any(line.startswith(f"IF {shown} = {shown} THEN {shown} = {shown}  [") for line in lines)
    found = json.loads(formatted(tree, TreeFormat.JSON))
    assert found["label"] == found["column"] == found["branches"][text]["leaf"] == text


ONE_TREE_FORMS = [form for form in TreeFormat if form is not TreeFormat.XGBOOST]


@pytest.mark.parametrize("form", ONE_TREE_FORMS)
def test_no_format_holds_a_character_that_a_terminal_acts_on(form):
    for text in HOSTILE:
        assert formatted(hostile_tree(text), form).replace("\n", "").isprintable()


@pytest.mark.parametrize("form", ONE_TREE_FORMS)
def test_every_format_prints_dates_and_takes_extreme_trees(form):
    assert "2020-02-29" in formatted(dated_tree("2020-02-29"), form)
    assert "yes" in formatted(train(WEATHER, max_depth=0), form)
    assert "c199" in formatted(deepest_tree(), form)
