"""A steward hears of all of a site's problems from one call."""

from datetime import timedelta

import pytest
import yaml

from ppdt_core.errors import ConfigError
from ppdt_core.net import identity
from ppdt_core.net.config import PartyConfig
from ppdt_core.settings import load_settings
from ppdt_party.cli.plan_views import study_sheet
from ppdt_party.runs.readiness import readiness
from ppdt_party.server.setup import Setup
from ppdt_party.site.site import Site
from tests.support.commands import party

COLUMNS = ["age", "ward", "smoker", "dose", "y"]


def patients(count=120):
    return [
        {
            "id": f"r{n}",
            "age": 20 + n % 50,
            "ward": "ab"[n % 2],
            "smoker": ["no", "yes"][n % 3 == 0],
            "dose": n % 7,
            "y": ["ill", "well"][n % 5 > 1],
        }
        for n in range(count)
    ]


def write_table(path, rows):
    lines = [rows[0], *(row.values() for row in rows)]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))


def site(folder, rows, partition, *, table=None, policy=None, **settings):
    for name in ("north", "south", "miner"):
        identity.create_identity(name, folder)
    write_table(folder / "data.csv", rows)
    rules = {"train": ["miner"], "columns": COLUMNS, "partition": partition}
    config = {
        "name": "north",
        "key": "north.key",
        "certificate": "north.crt",
        "listen": "127.0.0.1:7001",
        "peers": [{"name": "south", "certificate": "south.crt", "address": "127.0.0.1:7002"}],
        "miners": [{"name": "miner", "certificate": "miner.crt"}],
        "holders": ["north", "south"],
        "table": {"path": "data.csv", "label": "y", **(table or {})},
        "policy": rules | (policy or {}),
        **settings,
    }
    (folder / "party.yaml").write_text(yaml.safe_dump(config))
    return folder / "party.yaml"


def found_in(path):
    return readiness(load_settings(PartyConfig, path))


def assert_names_each(said, *expected):
    """Each is in exactly one message, and there is no other message."""
    said = list(map(str, said))
    assert [sum(words in each for each in said) for words in expected] == [1] * len(expected), said
    assert len(said) == len(expected), said


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_a_sound_site_has_no_problem_and_no_warning(partition, tmp_path):
    found = found_in(site(tmp_path, patients(), partition))
    assert (found.problems, found.warnings, found.table.rows) == ([], [], 120)


def test_one_check_names_every_fault_of_a_vertical_site(tmp_path):
    rows = patients(60)
    rows[2]["id"], rows[8]["id"], rows[4]["y"] = "", "r7", "dead"
    rows[5]["ward"], rows[6]["smoker"] = "A", "No"
    rows[10]["age"], rows[11]["dose"] = "old", "high"
    config = site(
        tmp_path,
        rows,
        "vertical",
        table={"columns": {"age": "numeric", "dose": "numeric"}},
        policy={"expires": "2020-01-01", "max_runs": 0},
    )
    (tmp_path / "south.crt").write_text("not a certificate")

    said = party("check", config, status=2).stderr.splitlines()

    assert_names_each(
        [line for line in said if line.startswith("Error:")],
        "south.crt is not a PEM certificate",
        "policy.expires is 2020-01-01",
        "'old'",
        "'high'",
        "'A' differs from 'a'",
        "'No' differs from 'no'",
        "has 60 rows, and policy.min_overlap asks for 100",
        "blank IDs, in data row 3.",
        "duplicate IDs, in data rows 8, 9.",
        "fewer than 5 rows, which is the floor: dead",
    )
    assert any(line.startswith("Warning: No runs are left") for line in said)


def test_one_call_names_every_departure_of_a_horizontal_site_from_its_study(tmp_path):
    rows = patients()
    rows[0]["y"] = "dead"
    config = site(
        tmp_path,
        rows,
        "horizontal",
        policy={"columns": ["age", "ward", "y"]},
        study={
            "purpose": "Who is ill",
            "columns": ["age", "ward", "smoker", "height", "weight"],
            "until": "2020-01-01",
        },
        declared={
            "classes": ["ill", "well"],
            "categories": {"ward": ["a"], "smoker": ["no", "Y"]},
            "cuts": {"age": [40], "ward": [1]},
        },
    )
    assert_names_each(
        found_in(config).problems,
        "study.until is 2020-01-01",
        "cuts for 'ward', but that column has text",
        "needs 'height', 'weight'",
        "'ward' has categories that the topology does not declare: 'b'",
        "'smoker' has categories that the topology does not declare: 'yes'",
        "'y' has classes that the topology does not declare: 'dead'",
        "policy.columns lists: smoker",
    )


def test_a_bad_cell_in_the_cohorts_column_neither_hides_a_problem_nor_invents_one(tmp_path):
    rows = patients()
    rows[3]["age"] = "old"
    study = {"purpose": "Who is ill", "columns": ["age", "sex"], "where": {"age": {"at_least": 21}}}
    config = site(tmp_path, rows, "horizontal", policy={"columns": []}, study=study)
    assert_names_each(found_in(config).problems, "'old' is not a number", "needs 'sex'")


def test_a_steward_is_warned_that_the_cohort_leaves_too_few_held_out_rows(tmp_path):
    write_table(tmp_path / "test.csv", patients(100))
    study = {"purpose": "Who is ill", "where": {"age": {"at_least": 21}}}
    config = site(tmp_path, patients(), "horizontal", holdout_table="test.csv", study=study)
    assert_names_each(found_in(config).warnings, "98 rows to score, and policy.min_holdout asks")


def test_every_column_that_the_settings_name_wrongly_is_named(tmp_path):
    table = {"label": "Y2", "id": ["nr"], "columns": {"a": "ignore"}, "values": {"b": {"x": "y"}}}
    assert_names_each(
        found_in(site(tmp_path, patients(), "vertical", table=table)).problems,
        "no class column 'Y2'",
        "no ID column 'nr'",
        "no column 'a'",
        "no column 'b'",
    )


def test_what_stops_only_some_jobs_is_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "_VALIDITY", timedelta(days=10))
    rows = patients(60)
    rows[0]["y"] = "dead"
    new = [{"id": "n1", "ward": "a", "smoker": "no"}]
    write_table(tmp_path / "new.csv", new)
    rules = {"validate": ["miner"], "max_runs": 3}
    found = found_in(site(tmp_path, rows, "horizontal", policy=rules, prediction_table="new.csv"))
    assert not found.problems
    assert_names_each(
        found.warnings,
        *(f"{name}'s certificate expires" for name in ("north", "south", "miner")),
        "to validate in 5 folds",
        "policy.min_holdout asks for 100",
        "unless another site has that many: dead",
        "no column 'age'",
        "no column 'dose'",
    )


def test_a_rare_number_in_the_outcome_does_not_bar_a_regression(tmp_path):
    rows = [row | {"y": n % 2 if n else 7} for n, row in enumerate(patients())]
    found = found_in(site(tmp_path, rows, "vertical"))
    assert not found.problems
    assert_names_each(found.warnings, "A job that predicts classes will stop")


def test_every_faulty_setting_is_named(tmp_path):
    faulty = dict.fromkeys(["min_branch", "min_overlap", "min_bin_size", "min_holdout"], "x")
    faulty |= dict.fromkeys(["max_boost", "by_site", "expires"], "x")
    with pytest.raises(ConfigError) as refused:
        found_in(site(tmp_path, patients(), "vertical", policy=faulty))
    assert all(f"policy.{rule}:" in str(refused.value) for rule in faulty)


def test_settings_that_do_not_fit_each_other_are_all_named(tmp_path):
    rules = {"train": ["stranger"], "export": ["other"]}
    with pytest.raises(ConfigError, match=r"holders and dealer.*other is not.*stranger is not"):
        found_in(site(tmp_path, patients(), "vertical", policy=rules, dealer="south"))


def test_a_small_site_that_could_be_left_out_is_told_before_any_job(tmp_path):
    study = {"purpose": "To predict", "outcome": "y", "where": {"age": {"below": 21}}}
    path = site(tmp_path, patients(), "horizontal", study=study)
    pair = load_settings(PartyConfig, path)
    assert not any("near repeat" in each for each in readiness(pair).warnings)
    identity.create_identity("west", tmp_path)
    west = pair.peers[0].model_copy(update={"name": "west", "certificate": tmp_path / "west.crt"})
    three = pair.model_copy(update={"peers": (*pair.peers, west)})
    for warnings in (readiness(three).warnings, study_sheet(three, Site.of(three), "").warnings):
        assert any("near repeat" in each and "only 3 of 3 rows" in each for each in warnings)


@pytest.mark.parametrize(
    ("partition", "label", "has_class"),
    [("vertical", "y", True), ("vertical", "smoker", False), ("horizontal", None, True)],
)
def test_a_party_describes_its_class_by_the_studys_outcome(tmp_path, partition, label, has_class):
    study = {"purpose": "To predict", "outcome": "Y"}
    path = site(tmp_path, patients(), partition, table={"label": label}, study=study)
    assert Setup.of(load_settings(PartyConfig, path)).profile("miner").has_class is has_class


def test_the_rows_that_are_left_out_or_cannot_be_scored_are_named(tmp_path):
    rows = patients(200)
    rows[1]["id"] = rows[0]["id"]
    write_table(tmp_path / "held.csv", rows)
    write_table(tmp_path / "new.csv", [rows[2], rows[3] | {"age": "n/a"}])
    held_out = {"path": "held.csv", "leave_out_bad_ids": True}
    tables = {"holdout_table": held_out, "prediction_table": "new.csv"}
    found = found_in(site(tmp_path, patients(200), "vertical", **tables))
    assert not found.problems
    warnings = " ".join(found.warnings)
    assert "leaves out 2 of the 200 rows: 2 with a repeated ID (data rows 1, 2)" in warnings
    assert "cannot be scored: data row 2: 'age' is not a plain number" in warnings
