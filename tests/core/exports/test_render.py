import json

import numpy as np
import pytest

from ppdt_core.exports import render
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.text import csv_text, printable
from tests.support.tables import EMPTY_BRANCH, WEATHER, table_from


def train(table):
    return plain.train(table, TrainingOptions())


def test_text_reads_like_j48():
    assert render.as_text(train(WEATHER)).splitlines() == [
        "outlook = overcast: yes (4.0)",
        "outlook = rainy",
        "|   windy = FALSE: yes (3.0)",
        "|   windy = TRUE: no (2.0)",
        "outlook = sunny",
        "|   humidity <= 75: yes (2.0)",
        "|   humidity > 75: no (3.0)",
    ]


@pytest.mark.parametrize("threshold", ["100", "-2.5", "0.30000000000000004", "1e-07", "1e+22"])
def test_threshold_is_exact_and_short(threshold):
    rows = [(threshold, "no"), (1e30, "yes")] * 4
    tree = train(table_from(["x", "class"], rows, numeric=["x"]))

    assert render.as_text(tree).startswith(f"x <= {threshold}: no")
    assert render.as_json(tree)["threshold"] == float(threshold)


def test_json_has_counts_and_labels_an_empty_leaf():
    found = json.loads(json.dumps(render.as_json(train(EMPTY_BRANCH))))

    assert found["branches"]["p"] == {
        "column": "b",
        "branches": {
            "u": {"leaf": "no", "weight": 3, "counts": {"no": 3, "yes": 0}},
            "v": {"leaf": "yes", "weight": 4, "counts": {"no": 0, "yes": 4}},
            "w": {"leaf": "yes", "weight": 0, "counts": {"no": 0, "yes": 0}},
        },
    }


def test_text_escapes_names_values_and_classes():
    header, rows = ["a\x1b[2J", "class"], [("p\n", "no\u202e"), ("q", "yes")] * 4

    assert render.as_text(train(table_from(header, rows))).splitlines() == [
        r"a\x1b[2J = p\n: no\u202e (4.0)",
        r"a\x1b[2J = q: yes (4.0)",
    ]
    assert render.as_text(train(table_from(header, rows[:1]))) == r": no\u202e (1.0)"


def test_printable_escapes_only_what_a_terminal_would_act_on():
    assert printable("\0\t\x7f\x9b\u2028\u2066\udc80") == r"\x00\t\x7f\x9b\u2028\u2066\udc80"
    ordinary = "Zoë 東京 می\u200cروم C:\\data"
    assert printable(ordinary) == ordinary


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("=1+1", "'=1+1"),
        ("+A1", "'+A1"),
        ("-1+2", "'-1+2"),
        ("-inf", "'-inf"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("\t=1", r"'\t=1"),
        ("\r=1", r"'\r=1"),
        ("-1\n", r"'-1\n"),
        ("-1", "-1"),
        ("+3.5", "+3.5"),
        ("-.5e-3", "-.5e-3"),
        ("a=b", "a=b"),
        ("\x1b[0m", r"\x1b[0m"),
        ('a,"b"', '"a,""b"""'),
        (-0.25, "-0.25"),
        (np.float64(0.5), "0.5"),
    ],
)
def test_csv_cell(cell, written):
    assert csv_text([["id", "cell"], ["r1", cell]]) == f"id,cell\nr1,{written}\n"
