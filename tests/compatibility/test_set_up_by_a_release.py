"""Today's code on what a release sets up afresh.

An approval covers the certificates that the party trusts, and their keys cannot be committed. So
these tests take the release from git's history, and have it write the files first.
"""

import json
import os
from contextlib import ExitStack

import pytest
import yaml

from tests.compatibility.customers import as_flags
from tests.compatibility.release import RELEASES, NoHistoryError, Release
from tests.compatibility.restoring import state_former_defaults, usage
from tests.compatibility.weather import (
    ANSWERS,
    CONFUSION,
    PARTIES,
    TRAININGS,
    answers_in,
    lay_out,
    set_policy,
)
from tests.support.commands import WEATHER_CSV, WEATHER_TREE, Daemons, edit_yaml

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("set-up-by-a-release")]


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    with ExitStack() as stack:
        try:
            found = {
                commit: stack.enter_context(Release(tmp_path_factory.mktemp(commit), commit))
                for commit in RELEASES
            }
        except NoHistoryError as error:
            (pytest.fail if "CI" in os.environ else pytest.skip)(str(error))
        yield found


@pytest.fixture(scope="module", params=PARTIES)
def partition(request):
    return request.param


@pytest.fixture(scope="module")
def folder(partition, releases, tmp_path_factory):
    """Today's daemons on what the first release's `split` wrote."""
    folder = tmp_path_factory.mktemp(partition)
    lay_out(releases["f63da1c"], folder, partition)
    set_policy(folder, "party2", predict_training_ids=False)
    state_former_defaults(folder)
    (folder / "held-out.txt").write_text("\n".join(ANSWERS))
    (folder / "trained-on.txt").write_text("\n".join(map(str, range(1, 15))))
    with Daemons(folder, PARTIES[partition]):
        yield folder


@pytest.fixture
def miner(folder, today):
    def run(command, flags="", status=0):
        return today.run(folder, f"ppdt-miner {command} topology.yaml {flags}", status)

    return run


def protocols(partition):
    return [protocol for each, protocol in TRAININGS if each == partition]


def test_its_rehearsal_is_checked_and_planned(partition, miner):
    checked = miner("check").stdout
    assert all(name in checked for name in PARTIES[partition])
    assert partition in miner("plan").stdout.lower()


def test_its_rehearsal_trains_and_uses_a_model(partition, miner):
    for protocol in protocols(partition):
        model = f"--model {protocol}"
        trained = miner("train", f"{model} --protocol {protocol}").stdout
        assert "Data: 14 rows, 4 columns, 2 classes\nTree: 8 nodes, 5 leaves, depth 2" in trained
        assert miner("export", model).stdout == WEATHER_TREE
        assert answers_in(miner("predict", f"{model} --ids held-out.txt").stdout) == ANSWERS
        evaluation = json.loads(miner("evaluate", f"{model} --format json").stdout)
        assert evaluation["confusion"] == CONFUSION
        refused = miner("predict", f"{model} --ids trained-on.txt", status=3)
        assert "refused by party2: policy.predict_training_ids" in refused.stderr


def test_its_rehearsal_replaces_a_model_only_with_overwrite(folder, miner):
    assert "Tree: 1 nodes" in miner("train", "--model replaced --min-leaf 8").stdout
    (folder / "models/replaced.json").unlink()  # so that it is the daemons that object
    assert "--overwrite" in miner("train", "--model replaced", status=2).stderr
    miner("train", "--model replaced --overwrite")
    assert miner("export", "--model replaced").stdout == WEATHER_TREE


def test_its_rehearsal_resumes(partition, folder, miner, today):
    for protocol in protocols(partition):
        model = f"resumed-{protocol}"
        today.interrupt(folder, model, "Depth 2", protocol=protocol)
        charged = usage(folder, "party1")["runs"]
        said = miner("train", f"--model {model} --protocol {protocol} --resume")
        assert "Resuming after depth 1" in said.stderr
        assert usage(folder, "party1")["runs"] == charged
        assert miner("export", f"--model {model}").stdout == WEATHER_TREE


def test_its_rehearsal_pools_values_and_counts_common_ids(partition, miner):
    assert miner("union", "--column Outlook").stdout.split() == ["overcast", "rain", "sunny"]
    assert miner("overlap").stdout == ("14\n" if partition == "vertical" else "0\n")


@pytest.mark.parametrize("commit", RELEASES)
def test_its_approvals_are_good_for_one_run_today(commit, partition, releases, today, tmp_path):
    release = releases[commit]
    jobs = [("train", "--model approved", {})]
    if commit != "f63da1c":  # which could neither boost nor validate
        jobs += [("train", "--model boosted", {"boost": 2}), ("validate", "--folds 2", {})]
    lay_out(release, tmp_path, partition)
    # The approvals must hold although boosting's default has changed since.
    edit_yaml(tmp_path / "topology.yaml", lambda topology: topology["training"].pop("max_bins"))
    for name in PARTIES[partition]:
        set_policy(tmp_path, name, approve_jobs=True)
        for _, job, options in jobs:
            release.file_job(tmp_path, name, job, **options)
            release.approve_the_waiting_job(tmp_path, name)
    state_former_defaults(tmp_path)

    with Daemons(tmp_path, PARTIES[partition]):
        for command, job, options in jobs:
            flags = f"{job} {as_flags(options)}"
            overwrite = "--overwrite" if command == "train" else ""
            waiting = today.waiting_codes(tmp_path, "party1")
            today.run(tmp_path, f"ppdt-miner {command} topology.yaml {flags}")
            assert today.waiting_codes(tmp_path, "party1") == waiting  # it was not filed anew
            again = f"ppdt-miner {command} topology.yaml {flags} {overwrite}"
            assert "approval, under policy.approve_jobs" in today.run(tmp_path, again, 3).stderr
        exported = today.run(tmp_path, "ppdt-miner export topology.yaml --model approved")
    assert exported.stdout == WEATHER_TREE


@pytest.mark.parametrize("commit", RELEASES)
def test_what_its_init_wrote_loads_today(commit, releases, today, tmp_path):
    release = releases[commit]
    release.run(tmp_path, "ppdt-party init --name clinic --dir .")
    release.run(tmp_path, "ppdt-miner init --dir .")
    for peer in yaml.safe_load((tmp_path / "party.yaml").read_text())["peers"]:
        release.run(tmp_path, f"ppdt-party init --name {peer['name']} --dir .")  # keeps party.yaml
    (tmp_path / "data.csv").write_text(WEATHER_CSV.read_text().replace("Play", "class"))
    said = today.run(tmp_path, "ppdt-party check party.yaml").stderr  # which contacts no one
    assert "Runs: 0 of 5.\nPredicted rows: 0 of 1000." in said
    assert "training is refused until policy.columns lists: Outlook" in said
