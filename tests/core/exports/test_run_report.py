"""The report of a description, a validation or an evaluation."""

import re
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score, roc_curve

from ppdt_core.jobs.store import Store
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.description import Categories, Description, Group, Numbers
from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.metrics.gain import Gain
from ppdt_core.metrics.origin import Origin
from ppdt_core.metrics.tally import ErrorTally, Sums, Tally
from ppdt_core.reports.curves import calibration_chart, roc_chart
from ppdt_core.reports.plots import Axis
from ppdt_core.reports.rendering import document
from ppdt_core.reports.report import Facts, report
from ppdt_core.reports.run_report import description_report, evaluation_report
from ppdt_core.reports.table_one import TableOne
from tests.support.commands import miner
from tests.support.pages import Page
from tests.support.trees import HOSTILE

SVG = "{http://www.w3.org/2000/svg}"
ORIGIN = Origin(partition="horizontal", sources=("north", "south"), study="one")


def scored(seed=0, shift=0, rows=600):
    rng = np.random.default_rng(seed)
    scores = 1 / (1 + np.exp(-rng.normal(shift - 1, 1.5, rows)))
    return scores, (rng.random(rows) < scores).astype(int)


def sums_of(scores, actual):
    tally = Tally(2, 1024)
    tally.add(np.column_stack([1 - scores, scores]), actual)
    return Sums.of([tally])


SUMS = sums_of(*scored())


def validation(text="yes", sites=("north", "south"), **more):
    totals = SUMS.scores().totals
    stated = {"purpose": text, "outcome": text, "cohort": (text,)}
    fields = {
        "origin": ORIGIN.model_copy(update=stated | {"options": TrainingOptions(boost=4)}),
        "by_site": dict.fromkeys(sites, totals),
        "by_round": {2: totals, 4: totals.model_copy(update={"loss": 2 * totals.loss})},
        "gains": (Gain(added=(text,), is_regression=False, folds=5, difference=300, spread=50),),
    }
    return Validation.of(("~no", text), SUMS, folds=2, **fields | more)


def description(text="ward", sites=("north", "south"), **more):
    columns = {text: Categories(0, {text: 590, "~b": None}), "age": Numbers(0, 51.5, 10, (4, 5, 6))}
    part = Group(300, columns)
    groups = {"by_class": {text: part}, "by_site": dict.fromkeys(sites, part)}
    return Description(Group(600, columns), text, floor=5, **groups | {"origin": ORIGIN} | more)


def drawn(chart):
    """The line, the dots and the error bars, as shares of the frame that the diagonal spans."""
    svg = document(chart)
    ends = re.search(r'"M([\d.]+) ([\d.]+)L([\d.]+) ([\d.]+)"', svg).groups()
    origin, corner = np.array(ends, float).reshape(2, 2)
    line = re.findall(r"([\d.]+),([\d.]+)", re.search(r'points="(.*?)"', svg)[1])
    dots = re.findall(r'cx="([\d.]+)" cy="([\d.]+)"', svg)
    bars = np.array(re.findall(r" ([\d.]+)h6m-3 0V([\d.]+)", svg), float)
    line, dots = ((np.array(each, float) - origin) / (corner - origin) for each in (line, dots))
    return line, dots, (bars - origin[1]) / (corner - origin)[1]


@pytest.mark.parametrize(("seed", "shift"), [(0, 0), (1, -2), (2, 2)])
def test_the_roc_curve_rises_through_true_points_and_has_about_the_auc_under_it(seed, shift):
    scores, actual = scored(seed, shift)
    found = Evaluation.of(("no", "yes"), sums_of(scores, actual))
    exact = np.column_stack(roc_curve(actual, scores, drop_intermediate=False)[:2])

    line, dots, _ = drawn(roc_chart(found, "yes"))

    assert len(line) > len(dots) > 8
    for dot in dots:
        assert np.abs(exact - dot).max(axis=1).min() < 1e-3
        assert np.abs(line - dot).max(axis=1).min() < 1e-3
    assert (np.diff(line, axis=0) >= 0).all()
    area = np.trapezoid(line[:, 1], line[:, 0])
    assert area == pytest.approx(roc_auc_score(actual, scores), abs=0.01)


def test_a_model_with_two_scores_gets_no_flattering_bulge():
    scores, actual = scored()
    scores = np.where(scores > 0.3, 0.6, 0.15)

    line, _, _ = drawn(roc_chart(Evaluation.of(("no", "yes"), sums_of(scores, actual)), "yes"))

    assert line == pytest.approx(np.column_stack(roc_curve(actual, scores)[:2]), abs=1e-3)


def test_calibration_has_wilsons_interval_on_each_dot():
    found = Evaluation.of(("no", "yes"), SUMS)
    groups = found.deciles[::-1]
    wilson = [binomtest(g["events"], g["rows"]).proportion_ci(method="wilson") for g in groups]

    _, dots, bars = drawn(calibration_chart(found, "yes"))

    expected = np.array([[each["predicted"], each["observed"]] for each in groups])
    assert dots == pytest.approx(expected, abs=1e-3)
    assert bars == pytest.approx(np.array(wilson), abs=1e-3)


@pytest.mark.parametrize("values", [[0, 0], [0.69, 0.69], [-0.003, 0.07], [0.5, 1], [3e8, 3.1e8]])
def test_an_axis_covers_its_values_with_a_few_distinct_marks(values):
    axis = Axis.around("", values)

    assert all(-1e-9 <= axis.share(each) <= 1 + 1e-9 for each in values)
    assert 2 <= len(set(axis.texts())) == len(axis.marks) <= 7


def test_a_validation_leads_with_the_auc_and_calibration():
    page = Page(evaluation_report(found := validation()))
    auc = f"{roc_auc_score(*scored()[::-1]):.3f}"

    assert page.reads("Cross-validation", "yes", "AUC", auc)
    assert page.reads("Calibration slope", f"{found.calibration_slope:.2f}")
    assert page.reads("north", "600", str(scored()[1].sum()))
    assert page.reads("Cohort", "Rows that have an outcome, and whose yes")
    assert page.reads("Least after round 2")
    assert page.values("id") == [
        *("roc-and-calibration", "study-and-method", "by-site", "gain-from-joining"),
        *("loss-by-round", "table-1", "deciles", "evaluation"),
    ]


def test_every_warning_of_a_run_is_on_its_page():
    tally = Tally(3, 256)
    tally.add(np.full((43, 3), 1 / 3), np.array([0] * 20 + [1] * 20 + [2, 3, 3]))
    found = Evaluation.of("abc", Sums.of([tally]), notes=("One.", "Two."), origin=ORIGIN)
    withheld = Evaluation(found.classes, found.confusion, withheld="Ask the bank.")
    described = description(notes=["Three."])

    assert len(found.left_out) == 2
    for html in (evaluation_report(found), report(None, Facts(evaluation=found))):
        assert {"One.", "Two.", *found.left_out} <= set(Page(html).texts)
    assert "Ask the bank." in Page(evaluation_report(withheld)).texts
    assert "Three." in Page(description_report(described)).texts
    assert "Table 1: Three." in Page(evaluation_report(validation(), TableOne.of(described))).texts


def test_a_regression_has_its_errors_by_site_and_by_round():
    (tally := ErrorTally()).add(np.array([1.0, 2, 3, 4]), np.array([3.0, 0, 5, 2]))
    found = Validation.of_folds((), Sums.of([tally]), 1, folds=2)
    page = Page(evaluation_report(replace(found, by_site={"north": found.errors})))

    assert page.reads("RMSE", "2", "MAE", "2")
    assert page.reads("north", "4", "2")
    assert page.values("download") == ["sites.svg", "loss-by-round.svg"]


def test_each_chart_is_saved_as_the_page_shows_it():
    html = evaluation_report(validation("../<é>"))
    files = [unquote(each.partition(",")[2]) for each in Page(html).values("href") if "," in each]

    def content(svg):
        return [(each.tag.removeprefix(SVG), each.attrib, each.text) for each in svg.iter()]

    names = ["roc", "calibration", "sites", "gain", "loss-by-round"]
    assert Page(html).values("download") == [f"{name}.svg" for name in names]
    for file, inline in zip(files, re.findall(r"<svg.*?</svg>", html), strict=True):
        saved = ElementTree.fromstring(file)
        assert saved.tag == f"{SVG}svg"
        saved.remove(saved[0])  # its own white background
        assert content(saved) == content(ElementTree.fromstring(inline))
    assert not re.search(r"<script|<link|<img|src=|url\(|@import|//", html)


def test_hostile_text_adds_no_markup_to_the_page_or_its_files():
    def markup(name):
        page = Page(evaluation_report(validation(name, [name]), TableOne.of(description(name))))
        for address in page.values("href"):
            if address.startswith("data:"):
                ElementTree.fromstring(unquote(address.partition(",")[2]))
        assert all(re.fullmatch(r"[a-z0-9-]+\.svg", each) for each in page.values("download"))
        # A long name takes more lines of a chart.
        return [(tag.name, *tag.attributes) for tag in page.tags if tag.name != "text"]

    hostile = "".join(HOSTILE)
    assert markup(hostile) == markup("j" * len(hostile))


def test_table_one_explains_a_suppressed_cell_and_continues_for_many_sites():
    sites = [f"site{k}" for k in range(14)]
    page = Page(description_report(description(sites=sites)))

    assert page.reads("All", "ward = ward", "Rows", "600", "300", "ward", "ward", "590 (98.3%)")
    assert page.reads("~b", "*", "*", "age", "mean (SD)", "51.5 (10.0)")
    assert any(text.startswith("* Suppressed") for text in page.texts)
    for start in (0, 6, 12):
        assert page.reads("By site", *sites[start : start + 6], "Rows")


@pytest.mark.parametrize(
    ("origin", "rows", "expected"),
    [
        ({}, 600, "as they were described on"),
        ({"sources": ("north",)}, 300, "as they were described on"),
        ({"sources": ("north", "west")}, 600, "is of other sites"),
        ({"study": "two"}, 600, "is of another study"),
        ({}, 599, "has 600 rows, but training had 599"),
    ],
)
def test_a_kept_table_one_is_shown_only_for_the_rows_trained_on(tmp_path, origin, rows, expected):
    store = Store(TableOne, tmp_path, "miner")
    store.save("latest", TableOne.of(description()))
    run = ORIGIN.model_copy(update=origin | {"model": "m", "training_rows": rows})

    html = evaluation_report(Evaluation.of("ny", SUMS, origin=run), store.load("latest"))

    assert expected in html
    assert ("590 (98.3%)" in html) == ("described" in expected)


def test_rows_without_an_outcome_do_not_keep_table_one_from_a_models_evaluation():
    kept = TableOne.of(description())
    run = ORIGIN.model_copy(update={"model": "m", "training_rows": 602})

    html = evaluation_report(Evaluation.of("ny", SUMS, origin=run), kept)

    assert "590 (98.3%)" in html
    assert "600 rows here, and had 602 in training" in html
    # A validation counts only the rows with an outcome, so there the table has changed.
    more = Validation.of("ny", sums_of(*scored(rows=602)), folds=2, origin=ORIGIN)
    assert "has 600 rows, but training had 602" in evaluation_report(more, kept)


def test_an_external_validation_says_what_was_scored_and_how_to_get_table_one():
    run = ORIGIN.model_copy(update={"model": "m", "training_rows": 300, "sources": ("north",)})
    found = Evaluation.of("ny", SUMS, origin=run, sites=("south",), external=("south",))

    html = evaluation_report(found, TableOne.of(description(sites=())))

    assert "unchanged, on the whole table of each site that did not train it." in html
    assert "describe --by-site first" in html


def test_a_validation_in_the_clear_carries_what_was_said_of_its_table(tmp_path):
    table = tmp_path / "visits.csv"
    table.write_text("code,x,y\n" + "".join(f"c{k},{k % 7},{'ab'[k % 2]}\n" for k in range(120)))

    ran = miner("plain", table, "--label", "y", "--folds", 2, "--format", "html")

    assert "looks like an ID" in ran.stderr
    assert set(ran.stderr.splitlines()) <= set(Page(ran.stdout).texts)
    assert Page(ran.stdout).reads("Tables", "visits.csv")


def test_a_wide_confusion_matrix_continues_in_further_tables():
    classes = tuple(f"diagnosis number {k}" for k in range(6))
    confusion = (*(tuple(range(10 * k, 10 * k + 6)) for k in range(6)), (0,) * 6)

    page = Page(evaluation_report(Evaluation(classes, confusion)))

    assert page.reads(classes[1], "10", "11", "12", classes[2])
    assert page.reads(classes[1], "13", "14", "15")
