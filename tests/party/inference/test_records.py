"""Values that come with a record, and problems that affect one record alone."""

import logging
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.study import Study
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.moves import SIZE_SHIFT
from ppdt_core.model.prediction import outputs
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner import Record
from ppdt_party.oversight import rules
from ppdt_party.oversight.ledger_summary import summarise
from ppdt_party.oversight.narrowing import objection_of
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.rules import values_are_allowed
from tests.support.federation import Federation, federation, mixed, with_ids
from tests.support.predicting import ask, cells_of, opened, predict

TABLE = mixed(90, classes=2)
KINDS = [(part, boost) for part in ("vertical", "horizontal") for boost in (None, 2)]
each_kind = pytest.mark.parametrize(("partition", "boost"), KINDS)


@cache
def _trained(partition, boost):
    sites = federation(TABLE, partition, 2)
    options = {"boost": boost} if boost else {"pruning": "none"}
    model = sites.train(TrainingOptions(max_depth=3, **options))
    return sites, model, dict(sites.sites), dict(sites.tables)


def trained(partition, boost):
    sites, model, as_trained, tables = _trained(partition, boost)
    sites.sites, sites.tables = dict(as_trained), dict(tables)
    return sites, model


def set_policy(sites, party, **changes):
    site = sites.sites[party]
    sites.sites[party] = replace(site, policy=site.policy.model_copy(update=changes))


def cells(row, names):
    return cells_of(TABLE.with_features(names), row)


@each_kind
def test_values_stand_in_for_one_partys_row_beside_records_without(partition, boost):
    sites, model = trained(partition, boost)
    own = [column.name for column in sites.tables["p1"].features]
    given = [Record(k, "p1", cells(k + 40, own)) for k in range(30)]
    rows = np.arange(30)
    columns = tuple(each.at(rows + 40 * (each.name in own)) for each in TABLE.features)
    expected = outputs(model, replace(TABLE.at(rows), features=columns))
    plain = outputs(model, TABLE)

    found = predict(sites, [5, *given, 80, 5], explain=True)

    assert set(found.statuses) == {"ok"}
    assert np.abs(expected - plain[:30]).max() > 0.01
    assert np.allclose(found.probabilities, [plain[5], *expected, plain[80], plain[5]], atol=1e-6)
    assert all(found.reasons)


@each_kind
def test_the_party_with_the_values_needs_no_row(partition, boost):
    sites, model = trained(partition, boost)
    table = sites.tables["p1"]
    sites.tables["p1"] = with_ids(table, [f"other{k}" for k in range(table.rows)])
    values = cells(7, [column.name for column in table.features])

    found = predict(sites, [Record(7, "p1", values), 7])

    assert found.statuses[0] == "ok"
    assert found.statuses[1].startswith("unknown to")
    assert np.allclose(found.probabilities[0], outputs(model, TABLE)[7], atol=1e-6)


@each_kind
def test_a_refused_or_bad_record_opens_nothing_and_spoils_no_other(partition, boost, caplog):
    sites, model = trained(partition, boost)
    set_policy(sites, "p2", predict_training_ids=False)
    for name, table in sites.tables.items():  # Only the record 80 keeps the ID that it trained on.
        old = [table.ids[0].values[code] for code in table.ids[0].codes]
        sites.tables[name] = with_ids(table, [k if k == "80" else f"new{k}" for k in old])
    records = [
        "new3",
        80,
        Record("new4", "p1", {"x": "secret-word"}),
        Record("new4", "p1", {"incom": 918273}),
        Record("new4", "nobody", {}),
        Record("new4", "p1", {"x": [1]}),
        Record("new4", "p1", {"a": "y" * 70_000}),
        "9" * 1001,
        "\ud800",
    ]
    used = opened(sites, "predict", explain=True)
    before = len(list(sites.ledgers["p1"].entries()))

    with caplog.at_level(logging.DEBUG):
        found = ask(used, records)

    assert found.statuses == [
        "ok",
        "refused by p2: policy.predict_training_ids",
        "bad values for p1: 'x' is not a number",
        "bad values for p1: it has no column 'incom'",
        "bad values for an unknown party: `party` must be one of p1, p2",
        "bad values for p1: each must be text, a finite number, a boolean, a date or null",
        "bad values for p1: they take over 65,536 bytes",
        "bad ID: it is over 1,000 bytes",
        "bad ID: it is not valid Unicode",
    ]
    assert np.allclose(found.probabilities[0], outputs(model, TABLE)[3], atol=1e-6)
    assert np.isnan(found.probabilities[1:]).all()
    told = [reply.prediction for reply in used.replies[-len(used.present) :]]
    assert {record for each in told for record in each.answered} <= {0}
    assert not [k for each in told for k, own in enumerate(each.reasons) if k and own.by_place]
    for field, shift in (("scores", 0), ("moves", SIZE_SHIFT)):
        if terms := [list(getattr(each, field)) for each in told if getattr(each, field)]:
            sums = np.array(terms, np.uint64).sum(axis=0).reshape(len(records), -1)
            assert sums[0].any()
            assert not (sums[1:] >> shift).any()
    entries = list(sites.ledgers["p1"].entries())[before:]
    assert sum(entry.get("records", 0) for entry in entries) == len(records)
    kept = str(entries) + caplog.text
    assert not [word for word in ("secret-word", "918273", "incom") if word in kept]
    assert "came with values for p1" in summarise(sites.ledgers["p2"].entries())


@each_kind
def test_a_repeated_row_is_not_scored_even_as_missing(partition, boost):
    sites, _ = trained(partition, boost)
    table = sites.tables["p1"]
    ids = row_ids(table)
    sites.tables["p1"] = with_ids(table, ["7" if each in "123456" else each for each in ids])

    found = predict(sites, [7, 8], unknown_as_missing=True)

    assert found.statuses == ["bad row at p1: its ID is repeated", "ok"]
    assert found.predicted[0] is None


@pytest.mark.parametrize(
    ("partition", "boost", "party"), [*((*kind, "p2") for kind in KINDS), ("vertical", 2, "dealer")]
)
def test_any_party_bars_values_for_another(partition, boost, party):
    sites, _ = trained(partition, boost)
    set_policy(sites, party, predict_values=())

    found = predict(sites, [Record(1, "p1", {"x": 3}), 1])

    assert found.statuses == [f"refused by {party}: policy.predict_values", "ok"]


def test_a_horizontal_site_without_ids_leaves_them_to_the_others():
    sites, model = trained("horizontal", None)
    table = sites.tables["p1"]
    sites.tables["p1"] = replace(table, ids=())
    set_policy(sites, "p1", predict_training_ids=False)
    values = cells(7, [column.name for column in table.features])

    found = predict(sites, [80, "new", Record(party="p1", values=values)])

    assert found.statuses == ["ok", "unknown to every party", "ok"]
    assert np.allclose(found.probabilities[[0, 2]], outputs(model, TABLE)[[80, 7]])
    assert "p1's table has no ID column" in found.notes[0]
    assert predict(sites, [7]).statuses == ["refused by p1: policy.predict_training_ids"]


def test_a_piece_without_its_columns_reads_values_like_the_training_table(monkeypatch):
    sites, model = trained("horizontal", None)
    earlier = sites.piece("p1").model_copy(update={"columns": None})
    monkeypatch.setattr(sites.sites["p1"].models, "of_run", lambda *_: earlier)
    values = cells(7, [column.name for column in TABLE.features])
    found = predict(sites, [Record(party="p1", values=values)])
    assert np.allclose(found.probabilities[0], outputs(model, TABLE)[7])


def step_with(used, given):
    """As a miner that tells each party what it likes."""

    def call(stub, party):
        step = wire.Step(run=used.job.run, number=1, ids=["1"], given=given.get(party, ()))
        return getattr(stub, Rpc.PREDICT)(step)

    return used.ask(call)


@each_kind
def test_a_miner_cannot_keep_from_the_others_that_it_sends_values(partition, boost):
    used = opened(trained(partition, boost)[0], "predict")
    with pytest.raises(RefusedError, match="different records"):
        step_with(used, {"p1": [wire.Given(party="p1", values=b'{"x": 3}')]})


@pytest.mark.parametrize("text", [b"", b"[" * 9000, b'{"x": NaN}', b'{"x": {}}', b"\xff"], ids=len)
def test_a_party_checks_the_form_of_values_itself(text):
    used = opened(trained("horizontal", None)[0], "predict")
    replies = step_with(used, dict.fromkeys(("p1", "p2"), (wire.Given(party="p1", values=text),)))
    (withheld,) = replies["p1"].prediction.withheld
    assert withheld.status == "bad values for p1: they are not an object of plain values"


def test_only_the_named_party_is_sent_the_values(monkeypatch):
    used, sent = opened(trained("vertical", 2)[0], "predict"), {}
    for name, steps in used.steps.items():

        def take(rpc, step, name=name, real=steps.take):
            sent[name] = step.SerializeToString()
            return real(rpc, step)

        monkeypatch.setattr(steps, "take", take)

    ask(used, [Record(1, "p1", {"x": 918273})])

    assert [name for name, step in sent.items() if b"918273" in step] == ["p1"]


def test_a_policy_that_expires_stops_an_open_run(monkeypatch):
    sites, _ = trained("vertical", 2)
    set_policy(sites, "p2", expires=date(2999, 1, 1))
    used, later = opened(sites, "predict"), datetime(2999, 1, 2, tzinfo=UTC)
    assert ask(used, [1]).statuses == ["ok"]
    charged = [Quotas(site).usage() for site in sites.sites.values()]
    monkeypatch.setattr(rules, "datetime", SimpleNamespace(now=lambda _: later))
    with pytest.raises(RefusedError, match=r"p2 .*policy\.expires"):
        ask(used, [1])
    assert [Quotas(site).usage() for site in sites.sites.values()] == charged


def test_values_are_off_by_default_and_a_study_or_a_later_policy_can_bar_them():
    sites, _ = trained("vertical", 2)
    site, job = sites.sites["dealer"], opened(sites, "predict").job
    assert values_are_allowed(site, "miner")
    assert not values_are_allowed(replace(site, policy=Policy(predict=("miner",))), "miner")
    assert not values_are_allowed(replace(site, study=Study(purpose="x")), "miner")
    stricter = site.policy.model_copy(update={"predict_values": ()})
    assert "policy.predict_values" in objection_of(stricter, site, job, "miner", 1).cause


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    """Two sites whose class depends on every column but Alter."""
    path, rng = tmp_path_factory.mktemp("german") / "t.csv", np.random.default_rng(0)
    lines = ["id;Lohn;Tag;Art;Alter;Haus;y"]
    for k in range(160):
        pay, late, kind, house = rng.integers(0, 2, 4)
        row = [k, ("900,5", "1.200,5")[pay], ("13.01.2020", "02.03.2020")[late], ("1", "2")[kind]]
        label = "ab"[int(pay + late + kind + house > 2)]
        lines.append(";".join(map(str, [*row, 30, ("false", "true")[house], label])))
    path.write_text("\n".join(lines))
    settings = TableSettings(
        path=path,
        label="y",
        rename={"Lohn": "pay"},
        values={"Art": {"1": "rent", "2": "own"}},
        missing=("", "k.A.", "-99"),
        decimal=",",
        thousands=".",
    )
    table = read_table(settings)
    sites = Federation([table, with_ids(table, [f"b{k}" for k in range(160)])])
    model = sites.train(TrainingOptions(pruning="none"))
    assert set(model.features()) == {"pay", "Tag", "Art", "Haus"}
    return sites, model, settings


def test_values_are_read_as_the_same_cells_of_a_table_are(german, tmp_path):
    sites, model, settings = german
    base = {"Lohn": "1.200,5", "Tag": "02.03.2020", "Art": "2", "Haus": "true"}
    spellings = {
        "Lohn": {
            "1.200,5": [1200.5, Decimal("1200.5"), np.float32(1200.5), " 1200,5 "],
            "900,5": [900.5],
            "k.A.": [None, "", -99, float("nan"), pd.NA],
        },
        "Tag": {"13.01.2020": [date(2020, 1, 13), "2020-01-13"], "": [pd.NaT]},
        "Art": {"1": [1, 1.0, np.int64(1), "RENT"], "never seen": [7]},
        "Haus": {"false": [False, "FALSE"], "true": [True]},
    }
    rows, given = [], []
    for other in ({}, {"Haus": "false"}, {"Art": "1"}):
        for name, by_cell in spellings.items():
            for cell, values in by_cell.items():
                for value in (cell, *values):
                    rows.append(base | other | {name: cell})
                    given.append(base | other | {name: value})
    rows.append(base | {"Art": ""})  # left out, beside other names for the columns and a whole row
    given.append({"PAY": 1200.5, "tag": "02.03.2020", "Haus": True, "id": 1, "y": "a"})
    pd.DataFrame(rows).to_csv(path := tmp_path / "asked.csv", sep=";", index=False)
    expected = outputs(model, read_table(settings.at_path(path), only=list(model.features())))

    found = predict(sites, [Record(party="p1", values=each) for each in given])

    assert set(found.statuses) == {"ok"}
    assert len(np.unique(expected[:, 0])) > 2
    assert np.allclose(found.probabilities, expected)


@pytest.mark.parametrize("value", ["n/a", "1.5", True, 10**400, "inf"], ids=lambda v: str(v)[:5])
def test_an_error_is_the_same_for_a_tested_column_and_an_untested_one(german, value):
    records = [Record(party="p1", values={name: value}) for name in ("Lohn", "Alter")]
    assert predict(german[0], records).statuses == [
        f"bad values for p1: {name!r} is not a number" for name in ("Lohn", "Alter")
    ]


def test_a_column_cannot_be_given_under_both_its_names(german):
    found = predict(german[0], [Record(party="p1", values={"Lohn": 1, "pay": 2})])
    assert found.statuses == ["bad values for p1: the column 'pay' is given twice"]
