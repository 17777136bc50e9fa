"""Evaluating a stored boosted model: scikit-learn's figures, and nothing else opened."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import DataError
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.prediction import predictions, probabilities
from ppdt_core.tables.table import MISSING
from ppdt_party.inference import own_figures
from ppdt_party.mpc.link import Link
from tests.support.evaluating import evaluate
from tests.support.federation import federation
from tests.support.metrics import assert_errors, assert_figures
from tests.support.noisy import noisy

slow = pytest.mark.slow


def trained(partition, classes, parties=2, dealer=True, **options):
    options = {"boost": 2, "max_depth": 2} | options
    options |= {} if classes else {"objective": "regression"}
    sites = federation(noisy(0, 120, classes), partition, parties, dealer=dealer)
    return sites, sites.train(TrainingOptions(**options))


def hold_out(sites, table):
    sites.tables = federation(table, sites.partition, len(sites.tables)).tables


def with_first_outcome(table, outcome):
    numbers = table.outcome.numbers.copy()
    numbers[np.flatnonzero(~np.isnan(numbers))[0]] = outcome
    return replace(table, outcome=replace(table.outcome, numbers=numbers))


@pytest.mark.parametrize(
    ("partition", "match", "classes", "parties", "dealer"),
    [
        ("vertical", "open", 2, 2, True),
        ("horizontal", "open", 0, 3, True),
        pytest.param("vertical", "hidden", 0, 4, True, marks=slow),
        pytest.param("vertical", "open", 0, 2, False, marks=slow),
        pytest.param("vertical", "open", 3, 3, False, marks=slow),
        pytest.param("horizontal", "open", 3, 2, False, marks=slow),
    ],
)
def test_the_figures_are_scikit_learns(partition, match, classes, parties, dealer, monkeypatch):
    sites, model = trained(partition, classes, parties, dealer, match=match)
    table, opened = noisy(1, 90, classes), set()
    hold_out(sites, table)
    monkeypatch.setattr(Link, "observe", lambda link, row, _: opened.add((link.me, row)))
    found, known = evaluate(sites), table.label.codes != MISSING
    if classes:
        assert_figures(found, table.label.codes[known], probabilities(model, table)[known])
    else:
        assert_errors(found, table.outcome.numbers[known], predictions(model, table)[known])
        assert list(found.as_json()) == ["rows", "rmse", "mae", "r2", "notes"]

    last = f"p{parties}"
    topics = {row.topic for _, row in opened}
    assert topics <= {"status", "id-sets", "common-ids", "work-sizes", "figures"}
    shown = {name for name, row in opened if row is catalogue.uses.OWNERS_FIGURES}
    assert shown == ({last} if partition == "vertical" else set())
    if shown:
        assert found.headline() in own_figures.latest(sites.sites[last], "m")


@pytest.mark.parametrize("partition", ["vertical", pytest.param("horizontal", marks=slow)])
def test_an_outcome_far_beyond_those_of_training_counts_in_full(partition):
    sites, model = trained(partition, 0, parties=3, boost=1, max_depth=1)
    table = noisy(1, 40, 0)
    known = table.label.codes != MISSING
    hold_out(sites, table := with_first_outcome(table, -3e10))
    assert_errors(evaluate(sites), table.outcome.numbers[known], predictions(model, table)[known])
    if partition == "vertical":
        hold_out(sites, with_first_outcome(table, 1e15))
        with pytest.raises(DataError, match="500 million times as large"):
            evaluate(sites)
    hold_out(sites, replace(table, outcome=None))
    with pytest.raises(DataError, match=r"the label in p\d's held-out table has other values"):
        evaluate(sites)


@slow
def test_no_length_depends_on_the_held_out_rows():
    sites, _ = trained("vertical", 2, match="hidden")

    def lengths(table):
        hold_out(sites, table)
        evaluate(sites)
        received = sites.network.received
        return {
            (to, sender): [(kind, len(data)) for by, kind, data in received[to] if by == sender]
            for to in sites.names
            for sender in sites.names
        }

    one, other = noisy(1, 60), noisy(2, 60)
    fewer = replace(other.label, codes=np.where(np.arange(60) < 40, MISSING, other.label.codes))
    assert lengths(one) == lengths(replace(other, label=fewer))
