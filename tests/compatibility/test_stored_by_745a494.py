"""Today's code on the files that 745a494 stored. customers.py says what they are."""

import csv
import json
import re
from contextlib import contextmanager
from functools import reduce

import duckdb
import pandas as pd
import pytest

from ppdt_miner import Miner, RefusedError, load_model
from tests.compatibility import customers, release
from tests.compatibility.console import codes
from tests.compatibility.customers import MODELS, PARTIES, owners, stewards
from tests.compatibility.restoring import copy_for_a_steward, copy_for_daemons, usage
from tests.support.commands import Daemons, edit_yaml

STORED = release.STORED / "745a494"
pytestmark = pytest.mark.xdist_group("stored-by-745a494")

EVERY_PARTY = [(federation, name) for federation in PARTIES for name in PARTIES[federation]]
EVERY_OWNER = [(federation, name) for federation in PARTIES for name in owners(federation)]
EVERY_STEWARD = [(federation, name) for federation in PARTIES for name in stewards(federation)]
EVERY_MODEL = [(federation, model) for federation in PARTIES for model in MODELS[federation]]
EVERY_FEDERATION = [(federation,) for federation in PARTIES]


def for_each(names, cases, quick=("vertical-dealer", "horizontal-alone")):
    """Parametrize a test. The quick tests have each partitioning, with a dealer and without."""
    marked = [
        pytest.param(*case, marks=[] if case[0] in quick else [pytest.mark.slow]) for case in cases
    ]
    return pytest.mark.parametrize(names, marked)


def on_daemons(names, cases):
    """The quick tests start no daemons on this release's files."""
    return for_each(names, cases, quick=())


def printed(federation, file):
    return (STORED / federation / "printed" / file).read_text()


def without_new_figures(found, then):
    if isinstance(then, dict):
        return {name: without_new_figures(found[name], each) for name, each in then.items()}
    if isinstance(then, list):
        return [without_new_figures(*pair) for pair in zip(found, then, strict=True)]
    return found


def assert_as_printed(found, federation, file):
    """Word for word, but for the last bits of a probability or a figure that was not rounded."""
    expected = printed(federation, file)
    if file.endswith(".evaluation.txt"):
        # The text now has other figures too, and deciles in place of the bands, which JSON keeps.
        headline, confusion, *_ = expected.split("\n\n")
        assert all(part in found for part in headline.split(", ")), file
        lines = confusion.splitlines()
        if lines[0].endswith("AUC"):  # Each class's is now in another table.
            assert all(line.split()[-1] in found for line in lines), file
            lines = [line.rsplit(maxsplit=1)[0] for line in lines]
        assert "\n".join(lines) in found, file
        return
    if file.endswith(".evaluation.json"):
        then = json.loads(expected)
        found, expected = json.dumps(without_new_figures(json.loads(found), then)), json.dumps(then)
    if not file.endswith((".csv", ".evaluation.json", ".python.json")):
        assert found == expected, file
        return
    decimal = re.compile(r"\d+\.\d+(?:e[-+]?\d+)?")
    assert decimal.sub("#", found) == decimal.sub("#", expected), file
    numbers = [float(each) for each in decimal.findall(found)]
    expected_numbers = [float(each) for each in decimal.findall(expected)]
    # These scores are no longer opened, so their losses and probabilities come from tables.
    on_shares = federation.startswith("vertical") and file.endswith("boosted.evaluation.json")
    assert numbers == pytest.approx(expected_numbers, abs=1e-5 if on_shares else 1e-9), file


def assert_sql_answers_as_it_did(sql, federation, file):
    """The formulas may change, so both the old and the new are run on every customer."""

    def answers(select_list):
        with duckdb.connect() as database:
            database.read_csv(str(STORED / federation / "customers.csv")).create("customers")
            rows = database.execute(f"SELECT id,\n{select_list}\nFROM customers ORDER BY id")
            return rows.fetchall(), [column[0] for column in rows.description]

    found, names = answers(sql)
    expected, expected_names = answers(printed(federation, file))
    if file.endswith(".scores.sql"):
        assert names == expected_names
    else:
        with_scores, _ = answers(printed(federation, file.replace(".sql", ".scores.sql")))
        assert found == [row[:2] for row in with_scores], file
    # For one tree, the class alone used to be NULL where a tested value was missing.
    pairs = [(new, old) for new, old in zip(found, expected, strict=True) if old[1] is not None]
    assert len(pairs) > 80
    for new, old in pairs:
        assert new == pytest.approx(old, abs=1e-9), file


@pytest.fixture
def untouched(federation, name, today, tmp_path):
    """The federation's folder, where no daemon of today has run."""
    return copy_for_a_steward(today, STORED / federation, tmp_path, name)


@pytest.fixture
def running(federation, serve):
    return serve(STORED / federation, PARTIES[federation])


@for_each(("federation", "name"), EVERY_PARTY)
def test_a_ledger_verifies_and_reads_word_for_word_as_it_did(federation, name, untouched, today):
    commands = customers.stewards_commands(federation)
    for file in (f"{name}.verify", f"{name}.ledger"):
        assert_as_printed(today.run(untouched, commands[file]).stdout, federation, file)


@for_each(("federation", "name"), EVERY_OWNER)
def test_pieces_and_figures_show_and_predict_as_they_did(federation, name, untouched, today):
    commands = {
        file: command
        for file, command in customers.stewards_commands(federation).items()
        if file.startswith(f"{name}.") and not file.endswith((".ledger", ".verify", ".plan"))
    }
    assert len(commands) >= 3 * len(MODELS[federation])
    for file, command in commands.items():
        assert_as_printed(today.run(untouched, command).stdout, federation, file)


@for_each(("federation", "name"), EVERY_OWNER)
def test_check_finds_the_files_sound_and_the_quotas_as_used(federation, name, untouched, today):
    quotas = re.compile(r"^(?:Runs|Predicted rows|Evaluations): .*", re.MULTILINE)
    runs, rows, evaluations = quotas.findall(printed(federation, f"{name}.check"))
    said = today.run(untouched, f"ppdt-party check {name}/party.yaml").stderr
    assert quotas.findall(said) == [runs, rows, evaluations]


@for_each(("federation", "name"), EVERY_STEWARD)
def test_filed_jobs_are_approved_by_the_codes_that_they_had(federation, name, untouched, today):
    waiting = codes(printed(federation, f"{name}.plan"))
    assert len(waiting) == len(customers.FILED)
    assert sorted(today.waiting_codes(untouched, name)) == sorted(waiting)
    for code in waiting:
        said = today.run(untouched, f"ppdt-party approve {name}/party.yaml {code}").stderr
        assert "miner may now" in said
    assert today.waiting_codes(untouched, name) == []


def leave_the_bins_unstated(folder, to=None):
    """The release's default was 255 for boosting too, so it would have stored the same files."""

    def change(topology):
        assert topology["training"].pop("max_bins") == 255

    return edit_yaml(folder / "topology.yaml", change, to)


@pytest.mark.parametrize("bins", ["stated", "default"])
@for_each(("federation", "name"), EVERY_STEWARD)
def test_a_job_that_is_filed_again_finds_its_stored_request(
    federation, name, bins, untouched, today
):
    """A request is stored under a digest of all that it covers, so today's must be the same."""

    def requests():
        files = (untouched / name / "state/requests").iterdir()
        return {file.name: json.loads(file.read_text())["approved"] for file in files}

    if bins == "default":
        leave_the_bins_unstated(untouched)
    before = requests()
    assert sum(map(bool, before.values())) == len(customers.APPROVED)
    for job, options in (customers.APPROVED | customers.FILED).items():
        today.file_job(untouched, name, job, **options)
    assert requests() == before


@for_each(("federation", "model"), EVERY_MODEL)
def test_an_exported_model_loads_and_answers_as_it_did(federation, model, today):
    described = today.run(STORED / federation, f"describe printed/{model}.json customers.csv")
    assert_as_printed(described.stdout, federation, f"{model}.python.json")

    loaded = load_model(STORED / federation / "printed" / f"{model}.json")
    assert_as_printed(loaded.export("text") + "\n", federation, f"{model}.txt")
    assert_as_printed(loaded.export("json") + "\n", federation, f"{model}.json")
    assert_sql_answers_as_it_did(loaded.export("sql"), federation, f"{model}.sql")
    with_scores = loaded.export("sql", scores=True, dialect="duckdb")
    assert_sql_answers_as_it_did(with_scores, federation, f"{model}.scores.sql")


def assert_towards_left_as_printed(found, federation, file):
    """Where `left` was predicted, the effects are the same, but the adverse ones come first."""
    now, then = (csv.DictReader(text.splitlines()) for text in (found, printed(federation, file)))
    pairs = [(a, b) for a, b in zip(now, then, strict=True) if b["predicted"] == "left"]
    assert pairs
    for new, old in pairs:
        adverse_first = sorted(old["reasons"].split("; "), key=lambda part: " -" in part)
        assert new["reasons"].split("; ") == adverse_first


@pytest.mark.slow
@pytest.mark.parametrize("federation", ["vertical-dealer", "horizontal-alone"])
def test_a_boosted_model_gives_reasons_towards_a_class(federation, running, today):
    flags = "--explain --towards LEFT"
    command = f"ppdt-miner predict topology.yaml --model boosted --ids ids.txt {flags}"
    found = today.run(running, command).stdout
    assert_towards_left_as_printed(found, federation, "boosted.explained.csv")
    if federation.startswith("horizontal"):
        found = today.run(running, f"ppdt-party predict party1/party.yaml boosted {flags}").stdout
        assert_towards_left_as_printed(found, federation, "party1.boosted.csv")


@on_daemons(("federation", "model"), EVERY_MODEL)
def test_a_model_predicts_evaluates_and_exports_as_it_did(federation, model, running, today):
    # The report shows the evaluation in the miner's file, so it comes before the next one.
    accuracy = json.loads(printed(federation, f"{model}.evaluation.json"))["accuracy"]
    assert f"{accuracy:.4f}" in Miner(running / "topology.yaml").report(model)

    for file, command in customers.analysts_commands(model).items():
        found = today.run(running, command).stdout
        if file.endswith(".sql"):
            assert_sql_answers_as_it_did(found, federation, file)
        else:
            assert_as_printed(found, federation, file)


@on_daemons(("federation", "model"), EVERY_MODEL)
def test_training_ids_are_still_refused(federation, model, running):
    rows = (running / "party1/data.csv").read_text().splitlines()[1:]
    found = Miner(running / "topology.yaml").predict(model, [row.partition(",")[0] for row in rows])
    statuses = zip(found.ids, found.statuses, strict=True)
    refused = {each for each, status in statuses if "policy.predict_training_ids" in status}
    # A vertical training left out the rows that some other party lacks.
    (stored,) = (STORED / federation).glob(f"party1/state/training-ids/{model}.trainings/*")
    assert refused == set(json.loads(stored.read_text())["ids"]) != set()


@on_daemons(("federation",), [("horizontal-dealer",), ("vertical-dealer",)])
def test_a_withdrawal_still_holds(federation, running):
    with pytest.raises(RefusedError, match="party1 has withdrawn from the model withdrawn"):
        Miner(running / "topology.yaml").export("withdrawn")


@on_daemons(("federation",), [("horizontal-alone",), ("vertical-alone",)])
def test_a_pending_piece_is_completed_by_its_first_use(federation, running, today):
    show = "ppdt-party show party1/party.yaml pending"
    assert "was not finished" in today.run(running, show, status=2).stderr
    exported = today.run(running, "ppdt-miner export topology.yaml --model pending")
    assert_as_printed(exported.stdout, federation, "pending.txt")
    assert not list(running.glob("*/models/pending.pending"))
    today.run(running, show)


@on_daemons(("federation",), EVERY_FEDERATION)
def test_a_ledger_is_appended_to(federation, running, today):
    Miner(running / "topology.yaml").export("single")
    path = "party1/state/ledger.jsonl"
    assert (running / path).read_bytes().startswith((STORED / federation / path).read_bytes())
    summary = today.run(running, "ppdt-party ledger party1/party.yaml").stdout  # verifies it too
    old = printed(federation, "party1.ledger")
    assert summary.startswith(old)
    assert "miner asked to export single" in summary.removeprefix(old)


@contextmanager
def finished_at_no_charge(running, federation, model):
    before = [usage(running, name) for name in PARTIES[federation]]
    yield
    assert [usage(running, name) for name in PARTIES[federation]] == before
    assert not list(running.glob(f"*/state/checkpoints/{model}.json"))


@on_daemons(("federation",), EVERY_FEDERATION)
def test_a_single_trees_checkpoint_resumes_to_the_same_tree(federation, running, today):
    with finished_at_no_charge(running, federation, "unfinished-single"):
        trained, text = customers.resume(today, running, federation, "unfinished-single")
    assert "Resuming after depth 1" in trained.stderr
    assert "started again" not in trained.stdout
    assert_as_printed(text, federation, "unfinished-single.txt")


def write_pooled_table(folder, federation):
    """The rows of all horizontal parties, or the records that every vertical party has."""
    tables = [pd.read_csv(folder / name / "data.csv", dtype=str) for name in owners(federation)]
    pooled = pd.concat(tables) if federation.startswith("horizontal") else reduce(pd.merge, tables)
    pooled.drop(columns="id").to_csv(folder / "pooled.csv", index=False)


@on_daemons(
    ("federation", "bins"),
    [
        ("horizontal-dealer", "stated"),
        ("horizontal-alone", "default"),
        ("vertical-dealer", "default"),
        ("vertical-alone", "stated"),
    ],
)
def test_an_unfinished_boosting_starts_again_and_says_so(federation, bins, running, today):
    model, topology = "unfinished-boosted", running / "topology.yaml"
    if bins == "default":
        topology = leave_the_bins_unstated(running, to="default-bins.yaml")
    flags = customers.as_flags(customers.UNFINISHED[model][1])
    # Starting again is no way to get another job past the steward.
    other_job = f"ppdt-miner train {topology.name} --model {model} {flags} --max-bins 32 --resume"
    assert "max_bins changed" in today.run(running, other_job, status=3).stderr

    with finished_at_no_charge(running, federation, model):
        trained, text = customers.resume(today, running, federation, model, topology.name)

    assert "Round 1 of 2" in trained.stderr
    assert "Resuming" not in trained.stderr
    assert trained.stdout.count("started again from the beginning, free of charge") == 1
    write_pooled_table(running, federation)
    assert text == today.run(running, f"ppdt-miner plain pooled.csv --label outcome {flags}").stdout


@pytest.mark.slow
def test_a_stored_boosted_model_answers_as_before_beside_its_successor(today, tmp_path):
    folder = copy_for_daemons(today, STORED / "vertical-alone", tmp_path)
    then = pd.read_csv(STORED / "vertical-alone/printed/boosted.predicted.csv").dropna()
    analyst, ids = Miner(folder / "topology.yaml"), list(then["id"])
    with Daemons(folder, PARTIES["vertical-alone"]):
        analyst.train("boosted", overwrite=True, boost=1, max_depth=1)
        new, old = analyst.predict("boosted", ids), analyst.predict("boosted", ids, version=1)
    assert (new.version, old.version) == (2, 1)
    assert old.probabilities == pytest.approx(then[["p_left", "p_stayed"]].to_numpy())
    assert abs(new.probabilities - old.probabilities).max() > 0.01
