"""No failure loses or mixes models, and what is bound to fail is refused before it costs a run."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from ppdt_core.errors import ConfigError, PpdtError, RefusedError
from tests.support.commands import miner, party
from tests.support.consortium import FORMALITIES, NAMES, drop_row, replace_in, shared

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("model-storage")]

CTRL_C_AT_DEPTH_1 = """
import signal
from ppdt_miner import Miner
from ppdt_miner.cli import main

def press(line):
    if line.startswith("Depth 1"):
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
train = Miner.train
Miner.train = lambda *arguments, **options: train(*arguments, **options | {"progress": press})
main()
"""
# Matching more IDs than the real limit would take most of a minute.
AT_MOST_12_COMMUTATIVE_ROWS = """
from ppdt_party.cli import main
from ppdt_party.training.commutative import trainer
trainer.MAX_COMMUTATIVE_ROWS = 12
main()
"""


@pytest.fixture(scope="module")
def vertical(tmp_path_factory):
    yield from shared(tmp_path_factory, "vertical")


@pytest.fixture(scope="module")
def horizontal(tmp_path_factory):
    yield from shared(tmp_path_factory, "horizontal")


@contextmanager
def unusable(path):
    """A file in place of a folder, or the reverse. Permissions would not stop root."""
    if not path.exists():
        path.mkdir()
    aside = path.rename(path.with_name("aside"))
    path.touch() if aside.is_dir() else path.mkdir()
    try:
        yield
    finally:
        path.rmdir() if path.is_dir() else path.unlink()
        aside.rename(path)


def fail_to_save_at_party2(sites, **options):
    with ExitStack() as stack, pytest.raises(PpdtError, match="party2") as caught:
        sites.miner.train(
            "m",
            progress=lambda line: (
                line == "Saving" and stack.enter_context(unusable(sites.folder / "party2/models"))
            ),
            **options,
        )
    sites.await_idle()
    return caught.value


def pieces(sites):
    return [(sites.folder / name / "models/m.json").read_text() for name in NAMES]


def damage(path):
    path.write_text(path.read_text()[:-5])


def assert_nothing_spent(sites):
    assert sites.used("runs") == [0, 0, 0]
    assert set(sites.sent()) <= FORMALITIES


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_a_failed_overwrite_leaves_the_old_model_in_use_everywhere(partition, request):
    sites = request.getfixturevalue(partition)()
    sites.miner.train("m")
    old, tree = pieces(sites), str(sites.miner.export("m"))
    fail_to_save_at_party2(sites, overwrite=True, max_depth=1)
    assert pieces(sites) == old
    assert str(sites.miner.export("m")) == tree
    assert sites.miner.predict("m", ["1", "6", "13"]).predicted == ["no", "no", "yes"]

    sites.miner.train("m", overwrite=True, resume=True, max_depth=1)
    assert not set(pieces(sites)) & set(old)
    assert str(sites.miner.export("m")) != tree
    assert sites.used("runs") == [2, 2, 2]


def test_a_missed_finish_is_warned_of_and_settled_by_the_next_use(horizontal):
    sites = horizontal()
    sites.train()
    config, old = sites.config("party2"), pieces(sites)
    new = sites.job(model="m", overwrite=True, training={"max_depth": 1, "pruning": "none"})
    with sites.opened(new) as run:
        run.train_and_save()
    assert pieces(sites) == old
    warning = "Warning: a newer training of m was stored but not finished"
    assert warning in party("show", config, "m").stderr
    assert warning in party("predict", config, "m", sites.holdout("party2")).stderr

    with sites.opened(sites.use_of(new, "export")) as run:
        run.step("Agree")
        exported = [json.loads(forest) for forest in run.step("Export").values()]
    assert all(new.run in piece for piece in pieces(sites))
    assert exported == [json.loads(piece)["forest"] for piece in pieces(sites)]
    assert exported != [json.loads(piece)["forest"] for piece in old]
    assert not list(sites.folder.glob("*/state/checkpoints/*"))
    assert "Warning" not in party("show", config, "m").stderr


def test_a_model_that_only_some_parties_stored_is_not_put_to_use(horizontal):
    sites = horizontal()
    sites.train()
    old, new = pieces(sites), sites.job(model="m", overwrite=True, training={"max_depth": 1})
    with sites.opened(new) as run:
        run.train_and_save()
    for piece in sites.folder.glob("party2/models/m.pending/*"):
        piece.unlink()
    with sites.opened(sites.use_of(new, "export")) as run:
        told = run.outcomes("Agree")
    assert all(isinstance(each, PpdtError) for each in told.values())
    assert pieces(sites) == old


@pytest.mark.parametrize("keeper", ["party2", "miner"])
def test_an_unusable_models_folder_is_found_before_the_training(horizontal, keeper):
    sites = horizontal()
    with unusable(sites.folder / ("models" if keeper == "miner" else "party2/models")):
        with pytest.raises(PpdtError) as caught:
            sites.miner.train("m")
        assert_nothing_spent(sites)
        assert f"{keeper} cannot store the model" in caught.value.cause
        if keeper == "party2":
            assert "party2 cannot store the model" in str(sites.miner.check())


def test_a_failure_to_save_advises_resuming(horizontal):
    sites = horizontal()
    assert "--resume" in fail_to_save_at_party2(sites).fix
    sites.miner.train("m", resume=True)
    assert sites.used("runs") == [1, 1, 1]


def test_ctrl_c_advises_resuming(horizontal):
    sites, said = horizontal(), []
    command = [sys.executable, "-c", CTRL_C_AT_DEPTH_1, "train", sites.topology, "--model", "m"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 130, done.stderr
    assert "--resume" in done.stderr
    sites.miner.train("m", resume=True, progress=said.append)
    assert "Resuming after depth 0" in said


def test_a_damaged_checkpoint_says_how_to_start_again(horizontal):
    sites = horizontal()
    with sites.opened(sites.job(model="m")) as run:
        run.step("Agree")
        run.step("SecureUnion")
    damage(sites.folder / "party2/state/checkpoints/m.json")
    with pytest.raises(ConfigError, match=r"party2 .*checkpoint.*without --resume"):
        sites.miner.train("m", resume=True)
    assert len(sites.miner.train("m").shape.nodes) == 8


@pytest.mark.parametrize("file", ["models/m.json", "state/checkpoints/m.json"])
def test_a_steward_can_withdraw_whatever_is_damaged(horizontal, file):
    sites = horizontal()
    sites.train()
    (damaged := sites.folder / "party2" / file).write_text("{")
    party("withdraw", sites.config("party2"), "m", "--delete")
    assert not damaged.exists()
    assert not list(sites.folder.glob("party2/models/*"))
    with pytest.raises(RefusedError, match="party2 has withdrawn"):
        sites.train(overwrite=True)


def test_a_damaged_withdrawal_still_bars_use_and_can_be_made_again(horizontal):
    sites = horizontal()
    sites.miner.train("m")
    party("withdraw", sites.config("party2"), "m")
    damage(sites.folder / "party2/state/standings/m.json")
    with pytest.raises(ConfigError, match=r"party2 .*damaged"):
        sites.miner.export("m")
    party("withdraw", sites.config("party2"), "m")
    with pytest.raises(RefusedError, match="party2 has withdrawn"):
        sites.miner.export("m")


@pytest.mark.parametrize("command", ["check", "health"])
def test_the_steward_hears_of_a_damaged_model(horizontal, command):
    sites = horizontal()
    sites.train()
    damage(sites.folder / "party2/models/m.json")
    said = party(command, sites.config("party2"), status=2).stderr
    assert "model m: it is damaged" in said
    assert "withdraw party.yaml m --delete" in said


def test_the_analysts_check_warns_of_a_damaged_model(horizontal):
    sites = horizontal()
    sites.train()
    assert "Warning" not in str(sites.miner.check("m"))
    damage(sites.folder / "party2/models/m.json")
    assert re.search("Warning: party2 .*damaged", str(sites.miner.check("m")))


@pytest.mark.parametrize("command", ["check", "health"])
def test_the_steward_hears_of_a_ledger_that_cannot_be_written(horizontal, command):
    sites = horizontal()
    with unusable(sites.folder / "party2/state/ledger.jsonl"):
        assert "Cannot use the ledger" in party(command, sites.config("party2"), status=2).stderr
    party(command, sites.config("party2"))


def test_a_site_without_rows_says_so(horizontal):
    sites = horizontal()
    sites.table("party2").write_text(sites.table("party2").read_text().splitlines()[0] + "\n")
    assert "party2's table has no rows" in str(sites.miner.check())
    with pytest.raises(ConfigError, match="party2's table has no rows"):
        sites.miner.train("m")
    assert_nothing_spent(sites)


def test_id3_refuses_a_numeric_column_before_a_run_is_spent(horizontal):
    sites = horizontal()
    with pytest.raises(ConfigError, match="ID3 cannot use"):
        sites.train(training={"algorithm": "id3"})
    assert_nothing_spent(sites)
    assert "ID3 cannot use" in str(sites.miner.check(algorithm="id3"))


def test_training_rows_that_are_held_out_are_warned_of(horizontal):
    sites = horizontal()
    sites.miner.train("m")
    replace_in(sites.holdout("party2"), "h6,", "6,")
    said = miner("evaluate", sites.topology, "--model", "m").stderr
    assert re.findall(r"Warning: .* the model was trained on some of (\w+)'s", said) == ["party2"]


@pytest.mark.parametrize("ids", ["with IDs", "without IDs"])
def test_a_strict_party_refuses_training_rows_as_held_out(horizontal, ids):
    table = {"path": "data.csv", "label": "Play", "columns": {"id": "ignore"}}
    settings = {"party2": {"table": table}} if ids == "without IDs" else {}
    sites = horizontal(party2={"predict_training_ids": False}, settings=settings)
    sites.miner.train("m")
    drop_row(sites.holdout("party2"), "h6")
    assert sites.miner.evaluate("m").rows == 13
    sites.holdout("party2").write_text(sites.table("party2").read_text())
    with pytest.raises(RefusedError, match=r"party2 refuses under policy\.predict_training_ids"):
        sites.miner.evaluate("m")


def test_a_party_that_joined_later_is_not_left_out_silently(horizontal):
    sites = horizontal(settings={"party3": {"table": None, "holdout_table": None}})
    sites.miner.train("m")
    assert "Warning" not in miner("evaluate", sites.topology, "--model", "m").stderr
    sites.serve()
    done = miner("evaluate", sites.topology, "--model", "m")
    assert "on 10 rows" in done.stdout
    assert "Warning: party3 did not train this model" in done.stderr
    assert "party3 did not train this model" in sites.miner.predict("m", ["13"]).notes[0]
    sites.serve(**{name: {"external_validation": True} for name in sites.names})
    assert sites.miner.evaluate("m").rows == 14


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"protocol": "commutative"}, "missing values, which party2 has"),
        ({"algorithm": "id3"}, "party2 has a numeric column or missing values"),
    ],
)
def test_missing_cells_are_refused_before_a_run_is_spent(vertical, options, reason):
    sites = vertical()
    drop_row(sites.table("party1"), "1")  # equal sets of IDs need no opening
    replace_in(sites.table("party2"), "\n2,high", "\n2,")
    with pytest.raises(ConfigError, match=reason):
        sites.train(training=options)
    assert_nothing_spent(sites)
    assert reason in str(sites.miner.check(**options))


def test_a_damaged_request_approves_nothing_and_blocks_no_other(vertical):
    sites = vertical(party2={"approve_jobs": True})
    config = sites.config("party2")
    assert not sites.miner.check("m").ok
    (request,) = sites.folder.glob("party2/state/requests/*.json")
    party("approve", config, request.stem[:12])
    damage(request)
    assert "has filed the job" in str(sites.miner.check("other"))
    assert "Train other on" in party("plan", config).stdout
    with pytest.raises(RefusedError, match=r"policy\.approve_jobs"):
        sites.miner.train("m")
    party("approve", config, request.stem[:12])
    assert len(sites.miner.train("m").shape.nodes) == 8


def test_too_many_rows_for_the_commutative_protocol_are_refused_before_the_ids_open(vertical):
    program = [sys.executable, "-P", "-c", AT_MOST_12_COMMUTATIVE_ROWS]
    sites = vertical(programs=dict.fromkeys(NAMES, program))
    drop_row(sites.table("party1"), "1")
    with pytest.raises(ConfigError, match="more than 12 rows"):
        sites.miner.train("m", protocol="commutative")
    assert "common-ids" not in sites.sent()
    drop_row(sites.table("party1"), "2")
    assert sites.miner.train("m", protocol="commutative").shape.sizes.rows == 12
    assert "common-ids" in sites.sent()
