import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from jinja2 import UndefinedError

from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.quality import Band, Scores, Totals
from ppdt_core.model.schema import NominalFeature, NumericFeature
from ppdt_core.model.shape import ShapeNode
from ppdt_core.reports.effect_charts import effect_figure
from ppdt_core.reports.effects import Effect
from ppdt_core.reports.rendering import View, document
from ppdt_core.reports.report import Facts, report
from tests.support.pages import Page
from tests.support.reference import INDEX, needs_reference
from tests.support.tables import WEATHER
from tests.support.trees import HOSTILE, hostile_tree, reference_tree, train

# The weather tree, level by level.
SHAPE = [
    ShapeNode(3, "station"),
    ShapeNode(0, "club"),
    ShapeNode(2, "club"),
    ShapeNode(2, "station"),
    *[ShapeNode(0, "club")] * 4,
]
BANDS = [
    Band(low=0, high=0.2, rows=60, members=3, predicted=0.1),
    Band(low=0.2, high=0.7, rows=30, members=12, predicted=0.5),
    Band(low=0.7, high=1, rows=10, members=9, predicted=0.8),
]


def evaluation_of(classes, bands, aucs):
    """As an earlier release stored it, with bands and no deciles."""
    members = [sum(band.members for band in each) for each in bands]
    totals = Totals(rows=100, correct=80, loss=50, members=members, aucs=aucs)
    confusion = (*[(1,) * len(classes)] * len(classes), (0,) * len(classes))
    return Evaluation(tuple(classes), confusion, scores=Scores(totals=totals, bands=bands))


def facts_of(text, shape=()):
    evaluation = evaluation_of((text, "~second", "~third"), [BANDS] * 3, [0.8] * 3)
    return Facts(text, shape, {text: text}, evaluation, {text: [text]}, [text], 0, [text])


def pictures(html):
    """For each page's ID, its markup."""
    return dict(re.findall(r'<div id="(node-\d+)" class="page">(.*?</svg>)', html))


def assert_every_node_is_reachable(html, nodes):
    pages, reached = pictures(html), ["node-0"]
    for name in reached:
        reached += re.findall(r'href="#(.*?)"', pages[name].partition("<svg")[2])
    assert sorted(reached) == sorted(pages)
    # The root of each page but the first is also drawn, folded, on the page before it.
    assert sum(page.count("<title>") for page in pages.values()) == nodes + len(pages) - 1
    parsed = Page(html)
    assert {link.removeprefix("#") for link in parsed.values("href")} <= set(parsed.values("id"))


def test_report_has_every_section():
    facts = Facts(
        title="Tennis",
        shape=SHAPE,
        options={"pruning": "replace"},
        evaluation=Evaluation(("no", "yes"), ((1, 0), (1, 2), (0, 0))),
        disclosures={"the miner": ["the shape"]},
        notes=["One column was binned."],
        collusion=["Any two of a, b, c"],
    )
    page = Page(report(train(WEATHER), facts))

    assert page.reads("Training rows", "14", "Classes", "2", "Nodes", "8", "Leaves", "5")
    assert page.reads("all rows", "14 rows · split at station")
    assert page.reads("1", "outlook = overcast", "yes", "4", "28.6%", "100%")
    assert page.reads("outlook", "26.2%")
    assert page.reads("Evaluation", "Accuracy 0.7500 on 4 rows.")
    assert page.reads("no", "yes", "precision", "recall", "no", "1", "0")
    assert page.reads("Options", "pruning", "replace")
    assert page.reads("Who learned what", "the miner", "the shape")
    assert "who-must-not-collude" in page.values("id")
    assert {"Tennis", "One column was binned.", "Any two of a, b, c"} <= set(page.texts)


def test_sections_without_facts_are_left_out():
    page = Page(report(train(WEATHER), Facts()))

    assert page.values("id") == ["tree", "node-0", "rules", "column-importance"]
    assert Page(report(None, Facts())).values("id") == []


def test_shape_is_coloured_by_party():
    html = report(None, Facts(shape=SHAPE))
    legend = dict(re.findall(r'style="--colour:(#\w+)">(\w+)', html))
    bars = re.findall(r'height="4" fill="(#\w+)"', html)

    assert sorted(legend[colour] for colour in bars) == ["club"] * 6 + ["station"] * 2
    assert Page(html).reads("Party", "Tests", "Leaves", "club", "1", "5", "station", "2", "0")
    assert "every party" in Page(report(None, Facts(shape=[ShapeNode(0)]))).texts


def test_a_large_shape_is_cut_into_small_linked_pictures():
    html = report(None, Facts(shape=[ShapeNode(2, "a")] * 1023 + [ShapeNode(0, "b")] * 1024))

    assert_every_node_is_reachable(html, 2047)
    assert max(page.count("<title>") for page in pictures(html).values()) < 40


@needs_reference
@pytest.mark.parametrize("name", ["iris", pytest.param("adult", marks=pytest.mark.slow)])
def test_every_node_of_wekas_tree_is_drawn(name):
    html = report(reference_tree(name, "pruned"), Facts())

    assert_every_node_is_reachable(html, INDEX[name]["variants"]["pruned"]["size"])


@pytest.mark.parametrize(("common", "rare"), [("no", "yes"), ("yes", "no")])
def test_of_two_classes_the_rarer_ones_curves_are_drawn(common, rare):
    bands = BANDS if rare == "yes" else [each.mirrored() for each in reversed(BANDS)]
    page = Page(report(None, Facts(evaluation=evaluation_of(["no", "yes"], [bands], [0.8]))))

    assert f"ROC curve: {rare}" in page.texts
    assert f"ROC curve: {common}" not in page.texts
    assert page.reads("Recall", "0.7", "10", "90%", "37.5%", "0.2", "40", "52.5%", "87.5%")


def test_each_of_many_classes_has_the_curves_that_it_can_have():
    absent = Band(low=0, high=1, rows=100, members=0, predicted=0.01)
    bands, aucs = [BANDS, BANDS[1:], [absent], BANDS[:1]], [0.8, 0.7, None, 1.0]
    html = report(None, Facts(evaluation=evaluation_of(["a", "b", "東", "京"], bands, aucs)))
    bare = evaluation_of(["a", "b"], [[]], [None])

    charts = re.findall(r"<svg.*?</svg>", html)
    assert [each.count("<circle") for each in charts] == [4, 3, 3, 2, 0, 1, 0, 1]
    assert len(set(Page(html).values("download"))) == 8
    assert Page(html).texts.count("Too few rows or bands") == 2
    assert "too few held-out rows" in report(None, Facts(evaluation=bare))


def test_report_loads_nothing():
    html = report(train(WEATHER), facts_of("x", SHAPE))

    assert not re.search(r"<script|<link|<img|src=|url\(|@import|//", html)
    assert "default-src 'none'; style-src 'unsafe-inline'" in Page(html).values("content")


@pytest.mark.parametrize("exported", [True, False])
@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_adds_no_markup(text, exported):
    def page_of(name):
        shape = [ShapeNode(2, name), ShapeNode(0, name), ShapeNode(0, name)]
        return Page(report(hostile_tree(name) if exported else None, facts_of(name, shape)))

    def markup(page):
        return sorted((tag.name, *tag.attributes) for tag in page.tags)

    plain = "j" * len(text)  # A long name divides a wide table, whatever its letters.
    found, harmless = page_of(text), page_of(plain)

    assert markup(found) == markup(harmless)
    assert found.texts.count(HOSTILE[text]) == harmless.texts.count(plain)


def test_a_page_is_ascii_whatever_its_text():
    html = report(hostile_tree("東京"), facts_of("東京", SHAPE))

    assert html.isascii()
    assert Page(html).reads("東京 = 東京")


def test_lines_of_a_template_join_into_sentences():
    page = Page(report(train(WEATHER), Facts()))

    assert page.reads("outlook = sunny", " ", "and", " ", "humidity > 75")
    assert any("that meet it, and confidence the share of" in text for text in page.texts)


def test_a_template_that_lacks_a_value_fails():
    with pytest.raises(UndefinedError, match="lead"):
        document(View("sections/grids.html", grids=[]))


def effect_chart(feature, slots):
    effect = Effect(feature, np.linspace(-1, 1, slots).reshape(1, slots))
    return effect_figure(effect, {"yes": "#0072b2"}).chart


@pytest.mark.parametrize(
    ("chart", "text"),
    [
        (effect_chart(NumericFeature("x", np.array([2.5, 7.0])), slots=4), "2.5"),
        (effect_chart(NominalFeature("x", ("<a>", "b\0")), slots=3), r"b\x00"),
    ],
)
def test_a_chart_can_be_a_file_of_its_own(chart, text):
    svg = ElementTree.fromstring(document(chart))

    assert svg.tag == "{http://www.w3.org/2000/svg}svg"
    assert text in svg.itertext()
    # Such a file has no style sheet.
    assert not any("class" in element.attrib for element in svg.iter())


def test_commands_start_without_jinja2():
    imports = "ppdt_core.reports.report, ppdt_miner.cli.commands, ppdt_party.cli.oversight"
    script = f"import sys, {imports}; print('jinja2' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert ran.stdout == "False\n"
