"""An open session, while its parties go on with their lives."""

import csv
from contextlib import ExitStack

import pytest

from benchmarks.tables import synthetic
from ppdt_core.errors import PartyLostError, QuotaError, RefusedError
from ppdt_core.learning import plain
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.limits import MAX_CONCURRENT_RUNS
from ppdt_core.model.prediction import probabilities
from ppdt_miner import Miner, Record
from tests.support.commands import edit_yaml, party, wait_until
from tests.support.consortium import Consortium
from tests.support.relayed import Relayed

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("session")]


@pytest.fixture(scope="module")
def consortium(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("session"), "vertical") as running:
        yield running


@pytest.fixture
def sites(consortium):
    consortium.afresh().miner.train("m")
    return consortium


@pytest.fixture
def session(sites):
    with sites.miner.session("m", timeout=20) as opened:
        assert opened.predict(["1", "3"]).predicted == ["no", "yes"]
        yield opened


def runs_opened(sites):
    return sites.log("party1").read_text().count(" opened by ")


def test_each_record_is_charged_and_in_the_ledger_but_not_in_the_log(sites, session):
    ledger, log = sites.folder / "party1/state/ledger.jsonl", sites.log("party1")
    size, lines = ledger.stat().st_size, log.read_text()
    for _ in range(30):
        assert session.predict("3").predicted == ["yes"]
        assert session.healthy()
    assert sites.used("predicted_rows") == [32] * 3
    assert ledger.stat().st_size - size < 30 * 500
    assert log.read_text() == lines
    assert "asked about 32 records, in 31 batches" in party("ledger", sites.config("party1")).stdout


def test_an_applicant_added_a_moment_ago_is_found_in_the_same_run(sites, session):
    before = runs_opened(sites)
    assert session.predict("new").predicted == [None]
    for name in sites.names:
        lines = sites.table(name).read_text().splitlines(keepends=True)
        row = next(line for line in lines if line.startswith("3,"))
        sites.table(name).write_text("".join([*lines, "new" + row[1:]]))
    assert session.predict("new").predicted == ["yes"]
    assert runs_opened(sites) == before


def test_a_changed_quota_binds_the_next_request_and_no_smaller_one(sites, session):
    edit_yaml(sites.config("party2"), lambda config: config["policy"].update(max_predicted_rows=4))
    with pytest.raises(QuotaError, match="party2"):
        session.predict(["1", "2", "3"])
    assert session.predict("3").predicted == ["yes"]
    assert sites.used("predicted_rows") == [3] * 3


def test_a_withdrawal_stops_it_at_once(sites, session):
    party("withdraw", sites.config("party3"), "m")
    with pytest.raises(RefusedError, match="party3 has withdrawn"):
        session.predict("3")
    assert not session.healthy()
    assert sites.used("predicted_rows") == [2] * 3


def test_it_outlives_a_partys_restart(sites, session):
    sites.restart("party2")
    assert session.predict("3").predicted == ["yes"]
    sites.stop("party2")
    with pytest.raises(PartyLostError, match="party2"):
        session.predict("3")
    sites.start("party2")
    wait_until(session.healthy)
    assert session.predict("1").predicted == ["no"]
    assert sites.used("predicted_rows") == [4] * 3


def test_a_party_that_has_deleted_its_table_starts_and_scores_values(sites):
    sites.serve(**{name: {"predict_values": ["miner"]} for name in sites.names})
    with sites.table("party1").open() as file:
        rows = list(csv.DictReader(file))
    sites.table("party1").unlink()
    sites.restart("party1")
    records = [Record(row["id"], "party1", row) for row in rows if row["id"] in ("1", "3")]
    found = sites.miner.predict("m", records)
    assert dict(zip(found.ids, found.predicted, strict=True)) == {"1": "no", "3": "yes"}


def test_open_sessions_leave_room_for_a_training(sites):
    with ExitStack() as stack:
        count = MAX_CONCURRENT_RUNS + 1
        sessions = [stack.enter_context(sites.miner.session("m", timeout=20)) for _ in range(count)]
        assert all(each.healthy() for each in sessions)
        sites.miner.train("other")
        assert [each.predict("3").predicted for each in sessions] == [["yes"]] * count


def test_it_outlives_the_relays_restart(tmp_path):
    table, options = synthetic(60, columns=3, values=4), TrainingOptions(max_depth=2)
    expected = probabilities(plain.train(table, options), table)[:2]
    with Relayed(tmp_path, table, Partition.VERTICAL, options) as sites:
        sites.start_relay()
        miner = Miner(sites.topology)
        miner.train("m")
        with miner.session("m", timeout=20) as session:
            assert session.predict([1, 2]).probabilities == pytest.approx(expected)
            sites.kill_relay()
            with pytest.raises(PartyLostError, match="relay"):
                session.predict([1, 2])
            sites.start_relay()
            wait_until(session.healthy)
            assert session.predict([1, 2]).probabilities == pytest.approx(expected)


def test_a_session_takes_the_edited_topology_once_its_own_fails(sites):
    stale = sites.topology.with_name("stale.yaml")
    stale.write_text(sites.topology.read_text())
    edit_yaml(stale, lambda content: content.update(study={"purpose": "An earlier study"}))
    with Miner(stale).session("m", timeout=20) as opened:
        with pytest.raises(RefusedError, match="study"):
            opened.check()
        stale.write_text(sites.topology.read_text())
        wait_until(opened.healthy)
        assert opened.predict(["1", "3"]).predicted == ["no", "yes"]
