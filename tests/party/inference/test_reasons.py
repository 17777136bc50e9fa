"""Reasons, and records that a party lacks."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model import moves
from ppdt_core.model.aims import AS_PREDICTED
from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import probabilities
from ppdt_core.model.reasons import NO_REASON, reasons
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.table import MISSING, NumericColumn
from ppdt_miner.answers import read_reasons, sum_of_terms
from tests.support.commands import WEATHER_CSV
from tests.support.federation import federation, mixed, with_ids
from tests.support.predicting import predict
from tests.support.tables import table_from

BOOSTED = TrainingOptions(boost=3, max_depth=3)
FLOORED = TrainingOptions(min_branch=5, max_depth=3)


def test_a_trees_reason_is_the_rule_that_applied():
    tree = plain.train(read_table(TableSettings(path=WEATHER_CSV, label="Play")), TrainingOptions())
    rows = [("sunny", "high", "weak"), ("overcast", None, None), (None, "normal", "strong")]
    days = table_from(["Outlook", "Humidity", "Wind", "class"], [(*row, "") for row in rows])
    assert reasons(tree, days) == [
        "Outlook = sunny AND Humidity = high",
        "Outlook = overcast",
        "Outlook is missing or unseen AND Wind = strong AND Humidity = normal",
    ]


def test_only_the_tightest_bounds_are_given():
    table = table_from(["x", "class"], [(x, "abcd"[x // 5]) for x in range(20)], ["x"])
    found = reasons(plain.train(table, TrainingOptions()), table)
    assert found[::5] == ["x <= 4", "x > 4 AND x <= 9", "x > 9 AND x <= 14", "x > 14"]
    assert reasons(plain.train(table, TrainingOptions(max_depth=0)), table)[0] == NO_REASON


def test_moves_worked_out_by_hand():
    def test(column, rows):
        return {
            "branches": 2,
            "column": column,
            "threshold": 0,
            "missing": "right",
            "counts": (rows, 0),
        }

    def leaf(score, rows):
        return {"value": (score,), "counts": (0, rows)}

    # The test of w has the mean 1.5, and the root 0.25.
    tree = [test("x", 8), leaf(-1, 4), test("w", 4), leaf(0, 1), leaf(2, 3)]
    model = Forest(link="logistic", classes=("no", "yes"), baselines=(-0.5,), trees=[tree])
    rows = [(1, 1, ""), (1, 0, ""), (0, 1, "")]
    assert reasons(model, table_from(["x", "w", "class"], rows, ["x", "w"])) == [
        "x +1.250; w +0.500",  # predicted yes
        "w +1.500; x -1.250",  # predicted no, which w spoke for and x against
        "x +1.250",
    ]


def test_a_records_moves_add_up_to_its_score_less_a_constant():
    model = boost(table := mixed(classes=2), BOOSTED, 1)
    moved = moves.moves(model, table, np.zeros(table.rows, np.intp)).sum(axis=0) * moves.unit_of(
        model
    )
    scores = np.diff(np.log(probabilities(model, table)))[:, 0]
    assert np.ptp(scores - moved) < 1e-9 < np.ptp(scores)


def wide(classes):
    """More columns than are shown."""
    table, rng = mixed(classes=classes), np.random.default_rng(1)
    hints = (table.label.codes + rng.integers(0, 9, table.rows) for _ in range(5))
    more = (NumericColumn(f"v{k}", each.astype(float)) for k, each in enumerate(hints))
    return replace(table, features=(*table.features, *more))


@pytest.mark.parametrize(
    ("options", "partition", "parties", "classes", "dealer"),
    [
        (TrainingOptions(), "horizontal", 3, 3, True),
        (BOOSTED, "horizontal", 3, 3, True),
        pytest.param(BOOSTED, "horizontal", 2, 2, True, marks=pytest.mark.slow),
        (TrainingOptions(), "vertical", 3, 3, True),
        (FLOORED, "vertical", 3, 3, True),
        (BOOSTED, "vertical", 2, 2, True),
        pytest.param(BOOSTED, "vertical", 2, 2, False, marks=pytest.mark.slow),
        pytest.param(BOOSTED, "vertical", 4, 3, True, marks=pytest.mark.slow),
    ],
)
def test_the_parties_give_the_whole_models_reasons(options, partition, parties, classes, dealer):
    table = wide(classes)
    model = (sites := federation(table, partition, parties, seed=1, dealer=dealer)).train(options)
    found = predict(sites, range(table.rows), explain=True)
    pairs = zip(found.reasons, reasons(model, table), strict=True)
    # Equal moves may come in either order.
    assert all(sorted(ours.split("; ")) == sorted(whole.split("; ")) for ours, whole in pairs)
    if options.boost:
        terms = [reply.prediction.moves for reply in sites.replies if reply.prediction.moves]
        assert min(map(min, terms)) > 2**32
        assert list(map(len, terms)) == [4 * table.rows] * 2
        assert len(model.features()) > 4


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_boosted_trees_without_a_test_give_no_reason(partition):
    sites = federation(table := mixed(classes=2), partition)
    model = sites.train(TrainingOptions(boost=1, min_child_weight=1000))
    found = predict(sites, [0], explain=True)
    assert found.reasons == [NO_REASON]
    assert found.probabilities[0] == pytest.approx(probabilities(model, table)[0])


def test_horizontal_reasons_are_opened_only_for_a_record_that_one_party_has():
    sites = federation(mixed(classes=2), "horizontal")
    sites.train(TrainingOptions(boost=1, max_depth=2))
    sites.tables["p2"] = sites.tables["p1"]
    found = predict(sites, [0, 149, "nobody"], explain=True)
    assert found.statuses == ["held by several parties", "ok", "unknown to every party"]
    keys = sum_of_terms(filter(None, (reply.prediction.moves for reply in sites.replies)))
    assert (keys.reshape(3, -1) >> moves.SIZE_SHIFT).any(axis=1).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "options", [TrainingOptions(), pytest.param(FLOORED, marks=pytest.mark.slow), BOOSTED]
)
@pytest.mark.parametrize("lacking", [pytest.param("p1", marks=pytest.mark.slow), "p3"])
def test_a_party_that_lacks_a_record_has_missing_values_if_asked(options, lacking):
    table = wide(3)
    model = (sites := federation(table, "vertical", seed=1)).train(options)
    own = sites.tables[lacking]
    sites.tables[lacking] = with_ids(own, [f"other{k}" for k in range(own.rows)])
    ids, names = list(map(str, range(table.rows))), {column.name for column in own.features}
    blanked = replace(
        table, features=tuple(blank(c) if c.name in names else c for c in table.features)
    )
    expected = probabilities(model, blanked)

    found = predict(sites, ids, unknown_as_missing=True, explain=True)
    assert np.abs(found.probabilities - expected).max() < 1e-9
    assert set(found.statuses) == {f"scored without {lacking}"}
    assert found.reasons == reasons(model, blanked)

    found = predict(sites, ids, explain=True)
    assert np.isnan(found.probabilities).all()
    assert set(found.statuses) == {f"unknown to {lacking}"}
    told = [reply.prediction for reply in sites.replies[-len(sites.names) :]]
    assert not any(read_reasons(told, found.probabilities, np.full(len(ids), AS_PREDICTED)))


def blank(column):
    if isinstance(column, NumericColumn):
        return replace(column, numbers=np.full_like(column.numbers, np.nan))
    return replace(column, codes=np.full_like(column.codes, MISSING))
