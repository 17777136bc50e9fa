"""Today's code on the files that f63da1c stored. weather.py says what they are."""

import re

import pytest

from ppdt_miner import Miner, RefusedError
from tests.compatibility import release
from tests.compatibility.console import codes
from tests.compatibility.restoring import copy_for_a_steward, copy_for_daemons, usage
from tests.compatibility.weather import ANSWERS, CONFUSION, OWNERS, PARTIES, TRAININGS, set_policy
from tests.support.commands import WEATHER_TREE, Daemons

STORED = release.STORED / "f63da1c"
pytestmark = pytest.mark.xdist_group("stored-by-f63da1c")
each_partition = pytest.mark.parametrize("partition", PARTIES)


def each_party(among):
    cases = [(partition, name) for partition, names in among.items() for name in names]
    return pytest.mark.parametrize(("partition", "name"), cases)


def printed(partition, name, command):
    return (STORED / partition / "printed" / f"{name}.{command}").read_text()


@pytest.fixture
def steward(partition, name, today, tmp_path):
    """Runs this party's commands on files that no daemon of today has touched."""
    copy_for_a_steward(today, STORED / partition, tmp_path, name)

    def run(command, flags=""):
        return today.run(tmp_path, f"ppdt-party {command} {name}/party.yaml {flags}")

    return run


@pytest.fixture
def running(partition, serve):
    return serve(STORED / partition, PARTIES[partition])


@pytest.fixture
def analyst(running):
    return Miner(running / "topology.yaml")


@each_party(PARTIES)
def test_a_ledger_reads_word_for_word_as_it_did(partition, name, steward):
    assert steward("ledger").stdout == printed(partition, name, "ledger")


@each_party(PARTIES)
def test_a_ledger_has_the_count_and_hash_that_an_auditor_was_given(partition, name, steward):
    assert steward("ledger", "--verify").stdout == printed(partition, name, "verify")


@each_party(OWNERS)
def test_a_piece_shows_as_it_did(partition, name, steward):
    assert steward("show", "released").stdout == printed(partition, name, "show")


@each_party(OWNERS)
def test_check_gives_the_quotas_as_it_did(partition, name, steward):
    quotas = re.compile(r"^(?:Runs|Predicted rows): .*", re.MULTILINE)
    runs, rows = quotas.findall(printed(partition, name, "check"))
    assert quotas.findall(steward("check").stderr) == [runs, rows]


@each_party({partition: ["party1"] for partition in PARTIES})
def test_a_filed_job_is_approved_by_the_code_that_it_had(partition, name, steward):
    (code,) = codes(printed(partition, name, "plan"))
    assert codes(steward("plan").stdout) == [code]
    assert "miner may now train filed" in steward("approve", code).stderr


@each_partition
def test_a_released_model_exports_predicts_and_evaluates(analyst):
    assert analyst.export("released").export().strip() == WEATHER_TREE.strip()
    assert "0.9286" in analyst.report("released")  # the stored evaluation, so before the next
    found = analyst.predict("released", list(ANSWERS))
    assert dict(zip(found.ids, found.predicted, strict=True)) == ANSWERS
    assert list(map(list, analyst.evaluate("released").confusion)) == CONFUSION


@each_partition
def test_a_withdrawal_still_bars_use_and_training(analyst):
    for use in (
        lambda: analyst.export("withdrawn"),
        lambda: analyst.predict("withdrawn", list(ANSWERS)),
        lambda: analyst.evaluate("withdrawn"),
        lambda: analyst.train("withdrawn", overwrite=True),
    ):
        with pytest.raises(RefusedError, match="party1 has withdrawn from the model withdrawn"):
            use()


@each_partition
def test_training_ids_are_still_refused(analyst):
    assert "policy.predict_training_ids" in analyst.predict("released", ["1"]).statuses[0]


@each_partition
def test_predicted_rows_go_on_counting(partition, running, analyst):
    before = usage(running, "party1")["predicted_rows"]
    analyst.predict("released", list(ANSWERS))
    assert usage(running, "party1")["predicted_rows"] == before + len(ANSWERS)
    left = 1000 - usage(STORED / partition, "party1")["predicted_rows"]
    with pytest.raises(RefusedError, match=r"policy\.max_predicted_rows"):
        analyst.predict("released", [str(2000 + number) for number in range(left)])


@each_partition
def test_the_one_run_that_was_left_is_the_last(partition, running, analyst):
    if partition == "horizontal":
        run, expected = lambda: list(analyst.union("Wind")), ["strong", "weak"]
    else:
        run, expected = analyst.overlap, 14
    assert run() == expected
    with pytest.raises(RefusedError, match=r"policy\.max_runs"):
        run()
    for name in PARTIES[partition]:
        assert usage(running, name)["runs"] == usage(STORED / partition, name)["runs"] + 1


@each_partition
def test_a_ledger_reads_as_it_did_and_is_appended_to(partition, running, analyst, today):
    analyst.export("released")
    path = "party1/state/ledger.jsonl"
    assert (running / path).read_bytes().startswith((STORED / partition / path).read_bytes())
    summary = today.run(running, "ppdt-party ledger party1/party.yaml").stdout  # verifies it too
    old = printed(partition, "party1", "ledger")
    assert summary.startswith(old)
    assert "miner asked to export released" in summary.removeprefix(old)


@pytest.mark.parametrize(("partition", "protocol"), TRAININGS)
def test_a_checkpoint_resumes_from_its_level_at_no_charge(
    partition, protocol, running, analyst, today
):
    model, said = f"unfinished-{protocol}", []
    before = [usage(running, name) for name in PARTIES[partition]]
    analyst.train(model, resume=True, protocol=protocol, progress=said.append)
    assert {line.partition(":")[0] for line in said if line.startswith("Depth")} == {"Depth 2"}
    assert [usage(running, name) for name in PARTIES[partition]] == before
    assert not list(running.glob(f"*/state/checkpoints/{model}.json"))
    # So it is the stored release, not a lax policy, that lets the other model be used.
    with pytest.raises(RefusedError, match=r"policy\.release_models"):
        analyst.export(model)
    today.run(running, f"ppdt-party release party1/party.yaml {model} --export")
    assert analyst.export(model).export().strip() == WEATHER_TREE.strip()


@pytest.mark.slow
def test_a_stored_model_is_version_1_and_serves_until_its_successor_is_released(today, tmp_path):
    running = copy_for_daemons(today, STORED / "vertical", tmp_path)
    analyst = Miner(running / "topology.yaml")
    for name in PARTIES["vertical"]:
        set_policy(running, name, max_runs="unlimited", approve_jobs=False)
    with Daemons(running, PARTIES["vertical"]):
        assert analyst.train("released", overwrite=True, max_depth=1).version == 2
        found = analyst.predict("released", list(ANSWERS))
        assert (found.version, dict(zip(found.ids, found.predicted, strict=True))) == (1, ANSWERS)
        assert "policy.predict_training_ids" in analyst.predict("released", ["1"]).statuses[0]
        today.run(running, "ppdt-party release party1/party.yaml released --predict")
        assert analyst.predict("released", list(ANSWERS)).version == 2
