"""IDs of several columns, which parties list in their own orders and spell in their own ways."""

import json
import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.exports.render import as_json
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Match, Partition, Protocol, TrainingOptions
from ppdt_core.learning.pooled_table import pooled_table
from ppdt_core.metrics.folds import train_in_the_clear
from ppdt_core.tables.keys import Key
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.reading.id_columns import read_id
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.site.warnings import warnings_for
from tests.support.engines import use_settings
from tests.support.evaluating import evaluate
from tests.support.federation import Federation
from tests.support.predicting import predict
from tests.support.saving import saved

# Each clinic numbers its patients from 1, so every ID with its parts swapped is somebody's too.
PEOPLE = pd.DataFrame(
    [(clinic, patient) for clinic in range(1, 7) for patient in range(1, 7)],
    columns=["clinic", "patient"],
).assign(
    lab=np.random.default_rng(3).permutation(36),
    y=lambda rows: np.where(rows["lab"] > 17, "ill", "well"),
    day=lambda rows: pd.to_datetime(
        {"year": 2021, "month": rows["clinic"], "day": rows["lab"] % 28 + 1}
    ),
)
ONE_WAY, OTHER_WAY = ["clinic", "patient"], ["patient", "clinic"]
STRICT = Policy.allowing_everything("miner").model_copy(update={"predict_training_ids": False})


def lab(folder, ids, source="csv", rows=PEOPLE, name="lab", **settings):
    columns = [each for each in rows if each not in ("y", "day") or each in ids]
    other_keys = {each: "ignore" for each in ONE_WAY if each in rows and "day" in ids}
    settings["columns"] = other_keys | settings.get("columns", {})
    return saved(folder, source, rows[columns], name) | {"id": ids, **settings}


def ward(folder, ids, source="csv", rows=PEOPLE, name="ward", **settings):
    rows = rows.drop(columns="lab").sample(frac=1, random_state=0)
    columns = [each for each in rows if each != "day" or "day" in ids]
    if "day" in ids:
        columns.remove("clinic")
    return saved(folder, source, rows[columns], name) | {"id": ids, "label": "y", **settings}


def federation(*tables, holdouts=(None, None), partition="vertical", **settings):
    loaded = [read_table(TableSettings(**each | {"in_place": False})) for each in tables]
    sites = Federation(loaded, partition, **settings)
    for name, table, holdout in zip(sites.tables, tables, holdouts, strict=True):
        use(sites, name, table, holdout)
    return sites


def use(sites, name, table, holdout=None):
    use_settings(sites, name, table, holdout)
    sites.sites[name] = replace(sites.sites[name], key=Key.as_stated(TableSettings(**table)))


def assert_flawless(model):
    tree = as_json(model)
    assert (tree["column"], tree["threshold"]) == ("lab", 17)
    leaves = [(each["leaf"], each["counts"][each["leaf"]]) for each in (tree["le"], tree["gt"])]
    assert leaves == [("well", 18), ("ill", 18)]


def written(rows, columns, day="%F"):
    return list(
        rows.assign(day=rows["day"].dt.strftime(day))[columns].astype(str).agg("|".join, axis=1)
    )


def with_days(form, rows=PEOPLE):
    return rows.assign(day=rows["day"].dt.strftime(form))


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("csv", TrainingOptions(match=Match.OPEN)),
        pytest.param(
            "parquet in place", TrainingOptions(match=Match.HIDDEN), marks=pytest.mark.slow
        ),
        pytest.param("csv", TrainingOptions(protocol=Protocol.COMMUTATIVE), marks=pytest.mark.slow),
    ],
)
def test_key_columns_of_the_same_names_match_by_name(tmp_path, source, options):
    stranger = pd.concat([PEOPLE, PEOPLE[:1].assign(patient=9)])
    sites = federation(lab(tmp_path, ONE_WAY, source, stranger), ward(tmp_path, OTHER_WAY, source))
    assert_flawless(sites.train(options))


@pytest.mark.slow
def test_names_match_in_any_case_and_after_rename(tmp_path):
    rows = PEOPLE.rename(columns={"patient": "pat_no", "clinic": "CLINIC"})
    second = ward(tmp_path, ["Patient", "clinic"], rows=rows, rename={"pat_no": "Patient"})
    assert_flawless(federation(lab(tmp_path, ONE_WAY), second).train())


@pytest.mark.parametrize("ids", [["site", "person"], ["clinic", "person"]])
@pytest.mark.slow
def test_other_names_match_by_place_and_the_log_says_so(tmp_path, ids, caplog):
    rows = PEOPLE.rename(columns=dict(zip(ONE_WAY, ids, strict=True)))
    with caplog.at_level(logging.INFO):
        assert_flawless(federation(lab(tmp_path, ONE_WAY), ward(tmp_path, ids, rows=rows)).train())
    assert f"by their place: p1 has {ONE_WAY}; p2 has {ids}" in caplog.text


def test_a_shared_name_in_another_place_beside_other_names_stops(tmp_path):
    rows = PEOPLE.rename(columns={"patient": "person"})
    sites = federation(lab(tmp_path, ONE_WAY), ward(tmp_path, ["person", "clinic"], rows=rows))
    with pytest.raises(ConfigError, match=r"unclear which belong.*'person', 'clinic'.*rename"):
        sites.open("train", model="m")


def interrupt(sites, options):
    sites.open("train", model="m", training=options)
    for rpc in (Rpc.SECURE_UNION, Rpc.INTERSECTION_SIZE, Rpc.LOAD_ROWS):
        sites.step(rpc)
    if options.boost:
        sites.step(Rpc.BOOST_ROUND, rounds_left=options.boost)
    else:
        sites.step(Rpc.COMPARE_GAIN, open_nodes=1)


@pytest.mark.parametrize(
    ("order", "joined_by_place", "boost", "starts_again"),
    [
        (OTHER_WAY, True, None, True),
        (OTHER_WAY, False, None, False),
        pytest.param(OTHER_WAY, True, 2, True, marks=pytest.mark.slow),
        pytest.param(ONE_WAY, True, None, False, marks=pytest.mark.slow),
    ],
)
def test_only_a_checkpoint_of_a_wrong_join_starts_again(
    tmp_path, monkeypatch, order, joined_by_place, boost, starts_again
):
    sites = federation(lab(tmp_path, ONE_WAY), ward(tmp_path, order))
    options = TrainingOptions(boost=boost, max_depth=2, match=Match.OPEN)
    with monkeypatch.context() as earlier_release:
        if joined_by_place:
            earlier_release.setattr("ppdt_party.matching.alignment.common_order", lambda _: ())
        interrupt(sites, options)

    resumed = sites.train(options, resume=True)

    joined = pooled_table(list(sites.tables.values()), Partition.VERTICAL, options)
    assert as_json(resumed) == as_json(train_in_the_clear(joined, options))
    notes = " ".join(note for reply in sites.replies for note in reply.notes)
    assert ("started again from the beginning, free of charge" in notes) == starts_again
    assert [Quotas(sites.sites[name]).usage().runs for name in sites.tables] == [1, 1]


def test_overlap_counts_the_same_people(tmp_path):
    some = PEOPLE[PEOPLE["clinic"] < PEOPLE["patient"]]
    sites = federation(lab(tmp_path, ONE_WAY, rows=some), ward(tmp_path, OTHER_WAY, rows=some[1:]))
    sites.open("overlap")
    assert sites.step(Rpc.INTERSECTION_SIZE).sizes.rows == len(some) - 1


@pytest.mark.slow
def test_the_plain_trainer_joins_and_samples_as_the_parties_do(tmp_path):
    sites = federation(lab(tmp_path, ONE_WAY), ward(tmp_path, OTHER_WAY), seed=1)
    options = TrainingOptions(boost=1, max_depth=1, subsample=0.7, match=Match.OPEN)
    joined = pooled_table(list(sites.tables.values()), Partition.VERTICAL, options)
    assert_flawless(train_in_the_clear(joined, TrainingOptions()))
    assert as_json(sites.train(options)) == as_json(train_in_the_clear(joined, options, 1))


@pytest.mark.slow
def test_held_out_tables_match_by_name_too(tmp_path):
    holdouts = lab(tmp_path, ONE_WAY, name="a"), ward(tmp_path, OTHER_WAY, name="b")
    sites = federation(lab(tmp_path, ONE_WAY), ward(tmp_path, ONE_WAY), holdouts=holdouts)
    sites.train()
    assert evaluate(sites).accuracy == 1


@pytest.mark.parametrize("partition", ["vertical", "horizontal"])
def test_ids_to_predict_go_by_their_columns_names_and_stop_without_them(tmp_path, partition):
    tables = lab(tmp_path, ONE_WAY), ward(tmp_path, OTHER_WAY)
    if partition == "horizontal":
        rows = PEOPLE.drop(columns="day")
        tables = [
            saved(tmp_path, "csv", rows[n::2], str(n)) | {"id": ids, "label": "y"}
            for n, ids in enumerate([ONE_WAY, OTHER_WAY])
        ]
    sites = federation(*tables, partition=partition)
    sites.train()

    for columns in (ONE_WAY, OTHER_WAY):
        found = predict(sites, written(PEOPLE, columns), id_columns=columns)
        assert list(found.predicted) == list(PEOPLE["y"])
    with pytest.raises(ConfigError, match=r"different orders.*--id clinic,patient"):
        predict(sites, ["1|2"])


def as_stored_without_keys(sites):
    for name in sites.tables:
        (path,) = (sites.sites[name].state / "training-ids").rglob("*.json")
        stored = json.loads(path.read_text())
        path.write_text(json.dumps({"version": 2, "ids": stored["ids"]}))


@pytest.mark.parametrize("guard", ["p1", "p2"])
@pytest.mark.parametrize("was_stored_earlier", [False, True])
@pytest.mark.slow
def test_a_training_id_is_refused_in_any_order_and_its_mirror_is_not(
    tmp_path, guard, was_stored_earlier
):
    known = PEOPLE[PEOPLE["clinic"] < PEOPLE["patient"]]
    sites = federation(lab(tmp_path, OTHER_WAY, rows=known), ward(tmp_path, OTHER_WAY, rows=known))
    sites.train()
    sites.sites[guard] = replace(sites.sites[guard], policy=STRICT)
    use_settings(sites, "p1", lab(tmp_path, OTHER_WAY, name="all"))
    if was_stored_earlier:
        as_stored_without_keys(sites)

    assert predict(sites, ["1|2"]).statuses == ["ok"]
    assert "predict_training_ids" in predict(sites, ["2|1"]).statuses[0]

    use_settings(sites, "p1", lab(tmp_path, ONE_WAY, name="all"))
    if not was_stored_earlier:
        use(sites, "p2", ward(tmp_path, ONE_WAY))
    assert predict(sites, ["2|1"], id_columns=ONE_WAY).statuses == ["ok"]
    assert "predict_training_ids" in predict(sites, ["1|2"], id_columns=ONE_WAY).statuses[0]


def test_whole_floats_match_integers_and_what_was_stored_of_them_holds(tmp_path, monkeypatch):
    people = PEOPLE.assign(id=range(1, 37))[["id", "lab", "y"]]
    floats = people.astype({"id": float})

    def tables(first, second):
        return (
            saved(tmp_path, "csv", first[["id", "lab"]], "lab"),
            saved(tmp_path, "csv", second[["id", "y"]], "ward") | {"label": "y"},
        )

    assert_flawless(federation(*tables(floats, people)).train())

    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(f"{read_id.__module__}.are_whole_floats", lambda _: False)
        sites = federation(*(known := tables(floats[:30], floats[:30])), policy=STRICT)
        sites.train()
    assert sites.tables["p1"].ids[0].values[0] == "1.0"
    assert read_table(TableSettings(**known[0])).digest == sites.tables["p1"].digest
    as_stored_without_keys(sites)
    for name, table in zip(sites.tables, tables(floats, floats), strict=True):
        use(sites, name, table)

    assert predict(sites, ["31", "32.0"]).statuses == ["ok", "ok"]
    for record in ("11", "11.0"):
        assert "predict_training_ids" in predict(sites, [record]).statuses[0]


VISIT, DATED = ["patient", "day"], {"day": "date"}


def test_a_date_key_matches_as_a_date_once_the_hint_is_followed(tmp_path):
    first, rows = lab(tmp_path, VISIT, "parquet"), with_days("%d/%m/%Y")
    sites = federation(first, ward(tmp_path, VISIT, rows=rows))
    with pytest.raises(DataError, match=r"No ID is in every.*as `date` under table\.columns"):
        sites.train()
    warnings = ["".join(warnings_for(table, None)) for table in sites.tables.values()]
    assert ["compared as text" in each for each in warnings] == [False, True]

    sites = federation(first, ward(tmp_path, VISIT, rows=rows, columns=DATED))
    assert_flawless(sites.train())
    assert evaluate(sites).accuracy == 1
    for form in ("%F", "%d/%m/%Y", "%d %b %Y"):
        assert list(predict(sites, written(PEOPLE, VISIT, form)).predicted) == list(PEOPLE["y"])
    # In the other order, a record is scored only if its date has one reading.
    found, days = predict(sites, written(PEOPLE, VISIT, "%m/%d/%Y")), PEOPLE["day"].dt
    is_clear = (days.day > 12) | (days.day == days.month)
    assert found.predicted == [
        y if ok else None for y, ok in zip(PEOPLE["y"], is_clear, strict=True)
    ]


@pytest.mark.slow
def test_a_date_that_the_parties_would_read_in_two_ways_is_not_scored(tmp_path):
    sites = federation(
        lab(tmp_path, VISIT, rows=with_days("%m/%d/%Y"), columns=DATED),
        ward(tmp_path, VISIT, rows=with_days("%d/%m/%Y"), columns=DATED),
    )
    assert_flawless(sites.train())
    (status,) = predict(sites, ["1|01/02/2021"]).statuses
    assert status == "bad ID: its date is unclear; write it like 2024-12-31"


@pytest.mark.parametrize("stated_at", [("p1", "p2"), ("p1",)])
@pytest.mark.slow
def test_training_ids_that_were_stored_as_text_are_refused_as_dates(tmp_path, stated_at):
    def tables(rows, stated):
        for name, table in (("p1", lab), ("p2", ward)):
            columns = DATED if name in stated else {}
            yield table(tmp_path, VISIT, rows=with_days("%d/%m/%Y", rows), columns=columns)

    known, new = PEOPLE[6:], PEOPLE[:6]
    sites = federation(*tables(known, ()), policy=STRICT)
    model = sites.train()
    as_stored_without_keys(sites)
    for name, table in zip(sites.tables, tables(PEOPLE, stated_at), strict=True):
        use(sites, name, table)

    assert model.features()
    assert predict(sites, written(new, VISIT, "%d/%m/%Y")).statuses == ["ok"] * 6
    for form in ("%F", "%d/%m/%Y"):
        for record in written(known[known["day"].dt.day < 13][:2], VISIT, form):
            assert "predict_training_ids" in predict(sites, [record]).statuses[0]
