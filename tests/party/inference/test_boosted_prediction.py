"""Predicting with boosted trees: the miner gets the whole model's answers, and no party any."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.joining import joined
from ppdt_core.model.moves import SIZE_SHIFT
from ppdt_core.model.prediction import outputs
from ppdt_core.model.reasons import reasons
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import NumericColumn
from ppdt_miner.answers import sum_of_terms
from ppdt_party.inference import shared_forest
from ppdt_party.mpc.link import Hidden
from ppdt_party.oversight.signoff import SignOff
from tests.support.federation import Federation, by_columns, federation, mixed, with_ids
from tests.support.predicting import ask, opened, predict

SMALL = TrainingOptions(boost=2, max_depth=2)
EVERY_ID = range(150)


def trained(table, parties, class_at, options=SMALL, **settings):
    sites = federation(table, "vertical", parties, class_at, **settings)
    return sites, sites.train(options)


@cache
def _three_parties():
    return trained(mixed(), 3, (2,))


@pytest.fixture
def three(monkeypatch):
    """Three parties with a model, and the whole of it. The dealer has the class."""
    sites, model = _three_parties()
    monkeypatch.setattr(sites, "sites", dict(sites.sites))
    tables = dict(sites.tables)
    yield sites, model
    sites.tables.update(tables)


def forbid_trained_ids(sites, *parties):
    strict = sites.policy.model_copy(update={"predict_training_ids": False})
    for party in parties:
        sites.sites[party] = replace(sites.sites[party], policy=strict)


def without(sites, party, *ids):
    own = sites.tables[party]
    sites.tables[party] = with_ids(own, [f"other{k}" if k in ids else k for k in row_ids(own)])


def opened_to_miner(used, field):
    told = [getattr(reply.prediction, field) for reply in used.replies[-len(used.names) :]]
    return sum_of_terms(filter(None, told))


@pytest.mark.parametrize(
    ("parties", "class_at", "classes", "dealer"),
    [
        (2, (1,), 2, True),
        pytest.param(2, (0,), 3, False, marks=pytest.mark.slow),
        pytest.param(4, (3,), 3, True, marks=pytest.mark.slow),
    ],
)
def test_the_miner_gets_the_scores_and_no_party_is_told_anything(
    parties, class_at, classes, dealer, monkeypatch
):
    table = mixed(classes=classes)
    sites, model = trained(table, parties, class_at, dealer=dealer)
    monkeypatch.setattr(shared_forest, "_NUMBERS_AT_ONCE", 1000)  # several blocks of rows
    found = ask(used := opened(sites, "predict"), ["nobody", *EVERY_ID])

    assert found.classes == model.classes
    assert np.abs(found.probabilities[1:] - outputs(model, table)).max() < 1e-12
    assert found.predicted[0] is None
    assert found.statuses[0].startswith("unknown to p")
    assert set(found.statuses[1:]) == {"ok"}
    for received in used.network.received.values():
        assert {kind for _, kind, _ in received} <= {*Hidden, "status", "work-sizes"}


@pytest.mark.parametrize(
    ("partition", "parties", "scale"),
    [
        ("vertical", 3, 1e6),
        pytest.param("vertical", 2, 1e-5, marks=pytest.mark.slow),
        ("horizontal", 3, 1e6),
    ],
)
def test_a_regression_gives_numbers_and_reasons_in_the_outcomes_unit(partition, parties, scale):
    table = mixed()
    x, _, w = table.features
    outcome = NumericColumn("y", scale * (np.nan_to_num(x.numbers) - 2 * np.nan_to_num(w.numbers)))
    table = replace(table, outcome=outcome)
    if partition == "vertical":
        *others, last = by_columns(table, parties)
        own = NumericColumn("y", outcome.numbers[list(map(int, row_ids(last)))])
        sites = Federation([*others, replace(last, outcome=own)], partition)
    else:
        sites = federation(table, partition, parties)
    model = sites.train(TrainingOptions(boost=2, max_depth=2, objective="regression"))

    found = predict(sites, [*EVERY_ID, "nobody"], explain=True)

    assert found.predicted == [*outputs(model, table)[:, 0], None]
    assert np.corrcoef(found.predicted[:-1], outcome.numbers)[0, 1] > 0.7
    assert found.reasons == [*reasons(model, table), ""]
    assert found.csv().splitlines()[0] == "id,predicted,status,reasons"


@pytest.mark.parametrize(
    ("missing", "statuses"),
    [
        (False, ["unknown to p1", "ok", "unknown to p1 and p2"]),
        (True, ["scored without p1", "ok", "unknown to p1 and p2 and p3"]),
    ],
)
def test_nothing_is_opened_of_a_record_that_gets_no_prediction(three, missing, statuses):
    sites, _ = three
    without(sites, "p1", "4")
    used = opened(sites, "predict", unknown_as_missing=missing, explain=True)

    found = ask(used, [4, 5, "nobody"])

    assert all(map(str.startswith, found.statuses, statuses))
    scores, keys = (opened_to_miner(used, field).reshape(3, -1) for field in ("scores", "moves"))
    assert scores.any(axis=1).tolist() == [missing, True, False]
    assert (keys >> SIZE_SHIFT).any(axis=1).tolist() == [missing, True, False]


def test_the_miner_learns_that_a_party_without_a_test_lacks_a_record_only_if_all_do():
    sites, model = trained(mixed(), 3, (2,), TrainingOptions(boost=1, max_depth=1))
    (tester,) = {test.party for test in model.tests()}
    for party in sites.tables:
        without(sites, party, "5" if party == tester else "4")
    used = opened(sites, "predict", unknown_as_missing=True)

    found = ask(used, [4, 5, "nobody"])

    assert found.statuses == ["ok", f"scored without {tester}", "unknown to p1 and p2 and p3"]
    assert opened_to_miner(used, "absences").tolist() == [0, 1 << sites.names.index(tester), 0b111]


def test_only_the_class_owner_decides_about_records_that_were_trained_on(three):
    sites, _ = three
    forbid_trained_ids(sites, "p1", "p2")
    assert predict(sites, [5]).statuses == ["ok"]

    forbid_trained_ids(sites, "p3")
    assert predict(sites, [5]).statuses == ["refused by p3: policy.predict_training_ids"]


def test_a_refusal_blanks_the_answer_and_the_other_parties_cannot_tell(three):
    sites, _ = three
    without(sites, "p1", "4")
    allowed = opened(sites, "predict", explain=True)
    ask(allowed, [4, 5])
    assert opened_to_miner(allowed, "absences").tolist() == [1, 0]
    forbid_trained_ids(sites, "p3")
    refused = opened(sites, "predict", explain=True)

    assert ask(refused, [4, 5]).statuses == ["refused by p3: policy.predict_training_ids"] * 2

    def traffic(used, party):
        return sorted(
            (sender, kind, len(data)) for sender, kind, data in used.network.received[party]
        )

    told = [refused.steps[party].me.reply.prediction for party in ("p1", "p2")]
    assert not sum_of_terms([*each.scores, *each.absences] for each in told).any()
    assert not (sum_of_terms(each.moves for each in told) >> SIZE_SHIFT).any()
    assert all(traffic(refused, party) == traffic(allowed, party) for party in ("p1", "p2"))


def store_as_745a494(sites, model):
    """Replace each piece by one in that release's layout, with the same tests. Gives the whole."""
    for party, site in sites.sites.items():
        piece = sites.piece(party)
        old = piece.model_dump(mode="json", exclude={"forest", "by_sampling"}) | {"version": 2}
        old |= piece.forest.model_dump(mode="json", include={"label", "classes", "categories"})
        old["baselines"] = [0.25, -0.5, 0.125][: len(piece.forest.classes)]
        old["trees"] = [
            [_old_node(*pair, is_holder=party in site.holders) for pair in zip(*trees, strict=True)]
            for trees in zip(piece.forest.trees, model.trees, strict=True)
        ]
        site.models.newest.path("m").write_text(json.dumps(old))
    return joined([sites.piece(party).forest for party in sites.tables])


def _old_node(own, whole, *, is_holder):
    node = own.model_dump(include={"branches", "party", "column", "threshold", "category"})
    if own.column:
        node["missing_left"] = own.missing == "left"
    if is_holder:
        node["counts"] = (round(whole.cover), 1)
        node["score"] = None if own.branches else round(whole.score * 4096) / 4096
    return node


def test_a_model_whose_holders_know_the_leaves_still_predicts_and_needs_everyones_consent():
    sites, model = trained(table := mixed(), 3, (2,))
    old = store_as_745a494(sites, model)

    found = predict(sites, EVERY_ID, explain=True)

    assert np.abs(found.probabilities - outputs(old, table)).max() < 1e-12
    assert found.reasons == reasons(old, table)
    last = old.classes[-1]
    assert predict(sites, EVERY_ID, explain=last).reasons == reasons(old, table, last)
    with pytest.raises(ConfigError, match="needs its export"):
        opened(sites, "importance")
    forbid_trained_ids(sites, "p1")
    assert predict(sites, [5]).statuses == ["refused by p1: policy.predict_training_ids"]


def test_the_holders_must_stay_the_same(three):
    sites, _ = three
    sites.sites["p1"] = replace(sites.sites["p1"], holders=("p1", "p3"), dealer="p2")
    with pytest.raises(ConfigError, match="other holders"):
        predict(sites, [1])


def test_a_party_that_drops_its_table_does_not_become_a_mere_dealer(three):
    sites, _ = three
    sites.sites["p3"] = replace(sites.sites["p3"], has_table=False)
    with pytest.raises(ConfigError, match="p3 helped to train m, but now has no table"):
        predict(sites, [1])


def test_the_model_is_gone_once_a_holder_deletes_its_piece():
    sites, _ = trained(mixed(classes=2), 2, (0,), TrainingOptions(boost=1, max_depth=1))
    signoff, ledger = SignOff(sites.sites["p2"]), sites.ledgers["p2"]
    signoff.withdraw(ledger, "m", delete=True)
    with pytest.raises(RefusedError, match=r"p2 has withdrawn .* the model is gone"):
        opened(sites, "export")
    signoff.undo_withdrawal(ledger, "m")
    with pytest.raises(ConfigError, match=r"p2 has no piece of m\. .* the model is gone"):
        predict(sites, [1])
