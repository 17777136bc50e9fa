"""The released version serves until all have released its successor, and anyone can go back."""

import json

import pandas as pd
import pytest

from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.limits import MAX_VERSIONS
from tests.support.commands import miner, party
from tests.support.consortium import NAMES, shared
from tests.support.serving import serving

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("versions")]

CAREFUL = {name: {"release_models": True} for name in ("party1", "party3")}
# On day 1 nobody played. The full tree knows that, and a lone leaf says what most days did.
FULL, LEAF = ["no"], ["yes"]


@pytest.fixture(scope="module")
def vertical(tmp_path_factory):
    yield from shared(tmp_path_factory, "vertical")


def release(sites, *flags, at=tuple(CAREFUL)):
    for name in at:
        party("release", sites.config(name), "m", *flags)


def add_a_leaf(sites):
    return sites.miner.train("m", overwrite=True, min_leaf=14)


def test_an_open_session_follows_releases_and_goes_back(vertical):
    sites = vertical(**CAREFUL)
    analyst = sites.miner
    analyst.train("m")
    release(sites, "--predict")
    with analyst.session("m") as session:

        def answer():
            found = session.predict(["1"])
            return found.version, found.predicted

        assert answer() == (1, FULL)
        assert add_a_leaf(sites).version == 2
        assert answer() == (1, FULL)
        with pytest.raises(RefusedError, match=r"party1 .* m \(version 2\) .* --version 2"):
            analyst.predict("m", ["1"], version=2)
        with pytest.raises(RefusedError, match="not yet released by party1 and party3"):
            analyst.serve_version("m", 2)

        release(sites, "--evaluate")
        assert analyst.evaluate("m").accuracy == pytest.approx(9 / 14)
        assert analyst.evaluate("m", version=1).accuracy == 1
        assert "0.6429" in analyst.report("m", version=2)
        assert "0.6429" not in analyst.report("m", version=1)
        figures = ("figures", sites.config("party3"), "m", "--version")
        assert "m (version 2) on" in party(*figures, "2").stdout
        assert party(*figures, "1").stdout.startswith("m on")

        release(sites, "--predict", at=["party1"])
        assert answer() == answer() == (1, FULL)
        listed = miner("versions", sites.topology, "--model", "m").stdout
        assert "Version 2\n  predict: not yet released by party3\n  evaluate: serves" in listed
        assert "Version 1\n  predict: serves" in listed
        release(sites, "--predict", at=["party3"])
        assert answer() == (2, LEAF)
        assert session.version == 2

        miner("versions", sites.topology, "--model", "m", "--serve", "1")
        assert answer() == (1, FULL)
        analyst.serve_version("m", None)
        assert answer() == (2, LEAF)

        # This party asks for no releases, yet it can take a version back.
        party("withdraw", sites.config("party2"), "m", "--version", "2")
        assert answer() == (1, FULL)
        party("withdraw", sites.config("party2"), "m")
        with pytest.raises(RefusedError, match="party2 has withdrawn"):
            answer()
    party("withdraw", sites.config("party2"), "m", "--undo")
    with pytest.raises(RefusedError, match="party2 has taken back version 2"):
        analyst.predict("m", ["1"], version=2)
    assert "Version 2" in (kept := party("versions", sites.config("party2"), "m").stdout)
    assert kept.splitlines()[0].endswith("taken back")
    party("withdraw", sites.config("party2"), "m", "--version", "2", "--undo")
    assert analyst.predict("m", ["1"]).version == 2

    ledger = party("ledger", sites.config("party2")).stdout
    for phrase in ("Stored version 2 of m", "predict m (version 2)", "took back m: version 2"):
        assert phrase in ledger


def test_boosted_versions_each_score_with_their_own_shares(vertical):
    sites = vertical(**CAREFUL)
    analyst, days = sites.miner, list(range(1, 15))
    analyst.train("m", boost=1, min_child_weight=0)
    release(sites, "--predict", "--export")
    with analyst.session("m") as session:
        first = session.predict(days)
        analyst.train("m", boost=3, min_child_weight=0, overwrite=True)
        meanwhile = session.predict(days)
        release(sites, "--predict", "--export")
        second = session.predict(days)
    pooled = pd.read_csv(sites.folder / "pooled.csv")
    for found, version in ((first, 1), (meanwhile, 1), (second, 2)):
        expected = analyst.export("m", version=version).predict_proba(pooled)
        assert found.version == version
        assert found.probabilities == pytest.approx(expected, abs=1e-4)
    assert abs(first.probabilities - second.probabilities).max() > 0.01


def test_a_deleted_versions_number_is_not_used_again(vertical):
    sites = vertical()
    sites.miner.train("m")
    add_a_leaf(sites)
    exported = miner("export", sites.topology, "--model", "m")
    assert "Using version 2 of m." in exported.stderr
    assert "Outlook" not in exported.stdout
    with serving(sites.topology, "--model", "m") as server:
        assert server.post([{"id": "1"}])[1]["version"] == 2
        for name in NAMES:
            party("withdraw", sites.config(name), "m", "--version", "2", "--delete")
        _, reply = server.post([{"id": "1"}])
    assert (reply["version"], [each["predicted"] for each in reply["predictions"]]) == (1, FULL)
    for name in NAMES:
        assert json.loads((sites.folder / name / "models/m.json").read_text())["number"] == 1
        assert len(list(sites.folder.glob(f"{name}/state/training-ids/m.trainings/*"))) == 1
    assert sites.miner.versions("m")[0].missing_at == NAMES
    assert add_a_leaf(sites).version == 3
    with pytest.raises(ConfigError, match=r"no version 7 of m.*1, 2, 3"):
        sites.miner.export("m", version=7)

    party("withdraw", sites.config("party1"), "m", "--delete")
    assert not list(sites.folder.glob("party1/models/*"))
    assert not list(sites.folder.glob("party1/state/training-ids/*"))


def test_the_limit_spares_the_version_that_serves_and_the_one_before(vertical):
    sites = vertical(party1={"release_models": True})
    for number in range(1, MAX_VERSIONS + 2):
        trained = add_a_leaf(sites)
        if number <= 2:
            release(sites, "--predict", at=["party1"])
    assert "Version 3 was deleted to make room." in trained.notes
    kept = {1, 2, *range(4, MAX_VERSIONS + 2)}
    for folder in (sites.folder, *(sites.folder / name for name in NAMES)):
        files = [folder / "models/m.json", *folder.glob("models/m.versions/*.json")]
        assert {json.loads(file.read_text())["number"] for file in files} == kept
    assert sites.miner.predict("m", ["1"]).version == 2
