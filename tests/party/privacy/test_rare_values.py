"""Under a floor only common values are pooled, and no cut is one record's number."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import DataError
from ppdt_core.exports.render import as_json
from ppdt_core.jobs.job import Declared
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.table import NominalColumn
from ppdt_miner.models import for_python
from ppdt_party.runs.obstacles import findings
from ppdt_party.site.site import Leniency
from tests.support.federation import Federation, by_columns, by_rows, with_ids
from tests.support.plain_model import plain_model
from tests.support.tables import table_from

RARE = "kuru"
FLOOR_OF_5 = Policy.allowing_everything("miner").model_copy(update={"min_branch": 5})
TREE = TrainingOptions(max_depth=2, max_bins=16)
BOOSTED = TrainingOptions(boost=2, max_depth=2, max_bins=16)


def patients(diagnosis=RARE, outcome="ill", rows=120):
    """Only the first patient has the `diagnosis`. The outcome follows from it and from `lab`."""
    rng = np.random.default_rng(0)
    lab, common = rng.normal(50, 10, rows), rng.choice(["asthma", "gout"], rows)
    outcomes = np.where((lab > 52) | (common == "gout"), "ill", "well")
    cells = list(
        zip(common.tolist(), lab, rng.integers(0, 2, rows), outcomes.tolist(), strict=True)
    )
    cells[0] = (diagnosis, 1234.5678, 7, outcome)
    return table_from(["diagnosis", "lab", "smokes", "outcome"], cells, ["lab", "smokes"])


def hospitals(table, parties=3, **settings):
    return Federation(by_rows(table, parties), policy=FLOOR_OF_5, **settings)


def owners(table, **settings):
    """The first two records are not matched. The first owner has the diagnosis."""
    first, second = by_columns(table, 2, **settings)
    ids = np.array(second.ids[0].values)[second.ids[0].codes]
    kept = np.flatnonzero(~np.isin(ids, ["1", "2"]))
    tables = [first, with_ids(second.at(kept), ids[kept].tolist())]
    return Federation(tables, "vertical", policy=FLOOR_OF_5)


def thresholds(model):
    return {node.threshold for tree in model.trees for node in tree} - {None}


@pytest.mark.parametrize("options", [TREE, BOOSTED], ids=["tree", "boosted"])
def test_a_diagnosis_that_one_patient_has_reaches_no_site_model_export_or_report(options):
    federation = hospitals(patients())

    model = federation.train(options)

    messages = repr([federation.network.received, federation.replies])
    pieces = "".join(federation.piece(name).model_dump_json() for name in federation.tables)
    forms = ["text", "json", "pmml", "sql", "html"]
    exports = "".join(for_python(model).export(form) for form in forms)
    assert b"gout".hex() in messages
    assert RARE.encode().hex() not in messages
    assert "gout" in pieces
    assert RARE not in messages + pieces + exports


def test_a_rare_value_does_not_change_the_size_of_any_message():
    def sizes(diagnosis):
        federation = hospitals(patients(diagnosis))
        federation.union("diagnosis")
        received = federation.network.received
        return {name: sorted(len(each[-1]) for each in received[name]) for name in received}

    assert sizes(RARE * 100) == sizes("gout")


@pytest.mark.parametrize("parties", [hospitals, owners])
def test_the_union_command_gives_only_common_values(parties):
    federation = parties(patients())
    assert federation.union("diagnosis") == ["asthma", "gout"]
    assert federation.union("smokes") == ["0", "1"]


@pytest.mark.parametrize(
    ("parties", "options"),
    [
        (hospitals, TREE),
        (lambda table: hospitals(table, 2), BOOSTED),
        (lambda table: hospitals(table, 2, dealer=False), BOOSTED),
        (owners, TREE.model_copy(update={"match": "open"})),
        (owners, BOOSTED),
    ],
    ids=["tree", "tableless dealer", "no dealer", "vertical open", "vertical hidden"],
)
def test_cuts_are_round_and_are_the_plain_trainers(parties, options):
    options = TrainingOptions(**options.model_dump(warnings=False))
    federation = parties(patients())

    model = federation.train(options)

    assert as_json(model) == as_json(plain_model(federation, options))
    assert thresholds(model)
    assert all(cut == round(cut, 1) for cut in thresholds(model))


@pytest.mark.parametrize(
    "declared",
    [Declared(), Declared(classes=("ill", "well")), Declared(classes=("ill", "well", RARE))],
)
def test_a_rare_class_stops_the_job_alike_whether_or_not_the_miner_guesses_it(declared, caplog):
    with caplog.at_level(logging.ERROR), pytest.raises(DataError, match="too rare") as stopped:
        hospitals(patients("gout", RARE)).train(TREE, declared=declared)
    assert RARE not in str(stopped.value)
    assert "p1" not in str(stopped.value)
    assert sum(RARE in record.getMessage() for record in caplog.records) == 1


def test_a_rare_class_stops_a_vertical_job():
    with pytest.raises(DataError, match="too rare") as stopped:
        owners(patients("gout", RARE)).train(BOOSTED)
    assert RARE not in str(stopped.value)


def test_a_class_that_one_party_can_name_may_be_rare_at_another():
    table = patients()
    codes = table.label.codes.copy()
    codes[[0, *range(100, 110)]] = 2
    table = replace(table, label=NominalColumn("outcome", ("ill", "well", "worse"), codes))
    assert hospitals(table).train(TREE).classes == ("ill", "well", "worse")


def test_a_rare_undeclared_category_counts_as_missing_but_a_common_one_stops_the_job():
    def train(*categories):
        declared = Declared(categories={"diagnosis": categories})
        return as_json(hospitals(patients()).train(TREE, declared=declared))

    assert train("asthma", "gout") == as_json(hospitals(patients(None)).train(TREE))
    with pytest.raises(DataError, match="does not declare"):
        train("asthma", RARE)


def test_a_fine_declared_grid_is_merged_until_every_bin_keeps_the_floor():
    federation = hospitals(patients())
    grid = tuple(np.arange(20, 80, 0.25).tolist())

    model = federation.train(BOOSTED, declared=Declared(cuts={"lab": grid}))

    sizes = [reply.sizes.bins for reply in federation.replies if reply.HasField("sizes")]
    assert 2 + 2 + 4 <= max(sizes) <= 2 + 2 + 120 // 5
    assert thresholds(model) <= set(grid)


@pytest.mark.parametrize(
    ("parties", "stated"),
    [
        (hospitals, {"algorithm": "id3"}),
        (owners, {"algorithm": "id3"}),
        (owners, {"protocol": "commutative"}),
    ],
)
def test_a_rare_category_does_not_stop_what_takes_no_missing_values(parties, stated):
    table = patients()
    even = NominalColumn("even", ("no", "yes"), np.arange(table.rows, dtype=np.int32) % 2)
    federation = parties(replace(table, features=(table.features[0], even)))
    options = TrainingOptions(**stated, max_depth=1, pruning="none")

    found = as_json(federation.train(options))

    assert found["column"] == "diagnosis"
    assert found == as_json(plain_model(federation, options))


def _two_sites(first, second):
    tables = [
        table_from(["sex", "class"], [(cell, "ab"[k % 2]) for k, cell in enumerate(cells)])
        for cells in (first, second)
    ]
    return Federation(tables, policy=FLOOR_OF_5, leniency=Leniency())


def test_two_codings_are_still_caught():
    federation = _two_sites([*"mf" * 10, "x"], [*"01" * 10])
    with pytest.raises(DataError, match="coded differently"):
        federation.train(TREE)


def test_values_that_are_left_out_raise_no_alarm_about_codings():
    federation = _two_sites([*"ab" * 10, "c", "A"], [*"cd" * 10])
    assert federation.train(TREE).classes == ("a", "b")


def test_the_miner_is_not_warned_that_somebody_has_a_rare_value():
    def notes(policy):
        federation = Federation(by_rows(patients(), 2), policy=policy)
        federation.open("check")
        found = (
            findings(site, federation.ledgers[name], federation.job, "miner")[1]
            for name, site in federation.sites.items()
        )
        return [note for own in found for note in own]

    assert not notes(Policy.allowing_everything("miner"))
    assert not notes(FLOOR_OF_5)
