"""Three real daemons that hold the weather table by rows."""

import csv
import io
import json
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.version import PROTOCOL_VERSION
from ppdt_core.net.channels import Route, reported_failure
from ppdt_core.net.config import Credentials, Topology
from ppdt_core.net.identity import create_identity, load_identity
from ppdt_core.settings import load_settings
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyStub
from ppdt_miner.client import Miner
from tests.support.commands import WEATHER_TREE, edit_yaml, miner, party, split

pytestmark = pytest.mark.xdist_group("horizontal-daemons")


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    with split(tmp_path_factory.mktemp("weather")) as started:
        yield started


@pytest.fixture(scope="module")
def topology(daemons):
    return daemons.folder / "topology.yaml"


@pytest.fixture(scope="module")
def trained(topology):
    return miner("train", topology, "--model", "weather")


def stub_at_party1(topology, caller):
    folder = topology.parent / caller
    own = Credentials(
        name=caller, key=folder / f"{caller}.key", certificate=folder / f"{caller}.crt"
    )
    route = Route.to(load_settings(Topology, topology).parties[0], load_identity(own))
    return PartyStub(route.channel())


def refusal(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return str(reported_failure(caught.value.trailing_metadata()))


def a_job(**changes):
    fields = {"purpose": "train", "partition": "horizontal", "model": secrets.token_hex(4)}
    names = ("party1", "party2", "party3")
    return Job(run=secrets.token_hex(16), **{"parties": names, **fields, **changes}).to_wire()


def test_train_prints_and_stores_only_the_shape(trained, topology):
    assert "8 nodes, 5 leaves, depth 2" in trained.stdout
    seen = trained.stdout + trained.stderr + (topology.parent / "models/weather.json").read_text()
    assert not [word for word in ("Outlook", "sunny", "Play", "yes") if word in seen]


@pytest.mark.usefixtures("trained")
def test_export_and_show_give_the_tree(topology):
    assert miner("export", topology, "--model", "weather").stdout == WEATHER_TREE
    shown = party("show", topology.parent / "party3/party.yaml", "weather", "--format", "json")
    assert json.loads(shown.stdout)["branches"]["sunny"]["column"] == "Humidity"


@pytest.mark.usefixtures("trained")
def test_a_party_predicts_from_its_own_file(topology, tmp_path):
    (tmp_path / "new.csv").write_text(
        "id,wind,Outlook,Humidity\n007,weak,sunny,high\n8,weak,?,high\n"
    )
    done = party("predict", topology.parent / "party2/party.yaml", "weather", tmp_path / "new.csv")
    known, unknown = csv.DictReader(io.StringIO(done.stdout))
    assert (known["id"], known["predicted"], float(known["p_no"])) == ("007", "no", 1)
    assert float(unknown["p_yes"]) == pytest.approx(9 / 14)


@pytest.mark.usefixtures("trained")
@pytest.mark.parametrize(("header", "ids"), [("id", "abc"), ("note", "123")])
def test_a_bad_row_of_a_partys_own_file_gets_a_status(topology, tmp_path, header, ids):
    first = f"{header},wind,Outlook,Humidity\n".encode()
    config = topology.parent / "party2/party.yaml"
    config = edit_yaml(config, lambda each: each["table"].pop("id"), "any-id.yaml")
    command = "predict", config, "weather", tmp_path / "new.csv"
    command[-1].write_bytes(first + b"a,weak\nb,weak,sunny,high\nc,weak,s\xfcnny,high\n")
    done, bad = party(*command, "--explain"), "bad row at party2: it cannot be read"
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert "".join(row["id"] for row in rows) == ids
    found = [(row["status"], row["predicted"], bool(row["reasons"])) for row in rows]
    assert found == [(bad, "", False), ("ok", "no", True), (bad, "", False)]
    assert "line 2 has fewer cells" in done.stderr
    command[-1].write_bytes(first + b"c,weak,s\xfcnny,high\n")
    assert "No row could be scored" in party(*command, status=2).stderr


@pytest.mark.usefixtures("trained")
def test_a_model_is_not_overwritten_silently(topology):
    assert "--overwrite" in miner("train", topology, "--model", "weather", status=2).stderr


def test_union_and_check(topology):
    assert miner("union", topology, "--column", "outlook").stdout == "overcast\nrain\nsunny\n"
    assert "not a column" in miner("union", topology, "--column", "nope", status=2).stderr
    assert miner("check", topology).stdout.count(": ok") == 4


def test_an_unknown_certificate_is_refused(topology):
    create_identity("stranger", topology.parent / "stranger")
    own = {
        "name": "stranger",
        "key": "stranger/stranger.key",
        "certificate": "stranger/stranger.crt",
    }
    other = edit_yaml(topology, lambda content: content.update(miner=own), to="stranger.yaml")
    assert (
        "does not accept the certificate" in miner("train", other, "--model", "s", status=3).stderr
    )


def test_a_party_cannot_act_as_the_miner(topology):
    stub = stub_at_party1(topology, "party2")
    assert "as a miner" in refusal(lambda: next(stub.Attend(a_job())))
    assert "as a miner" in refusal(lambda: next(stub.Export(wire.Step())))
    assert "as a miner" in refusal(lambda: stub.CompareGain(wire.Step()))


def test_the_miner_cannot_act_as_a_party(topology):
    stub = stub_at_party1(topology, "miner")
    assert "as a party" in refusal(lambda: stub.Deliver(iter([wire.Envelope()])))


def test_the_miner_cannot_leave_a_party_out(topology):
    stub, job = stub_at_party1(topology, "miner"), a_job(parties=("party1", "party2"))
    assert "exactly these parties" in refusal(lambda: next(stub.Attend(job)))


def test_a_daemon_cannot_pose_as_another(topology):
    def swap(content):
        first, second = content["parties"][:2]
        first["address"], second["address"] = second["address"], first["address"]

    done = miner("check", edit_yaml(topology, swap, to="swapped.yaml"), status=4)
    assert done.stdout.count("shows another certificate") == 2


def test_a_broken_table_is_explained_only_in_its_own_log(daemons, topology):
    table = daemons.folder / "party2/data.csv"
    good = table.read_text()
    table.write_text(good.replace("Wind", "Confidential"))
    failed = miner("train", topology, "--model", "broken", status=2)
    table.write_text(good)
    assert "party2" in failed.stderr
    assert "Confidential" not in failed.stderr
    assert "Confidential" in daemons.log("party2").read_text()
    miner("train", topology, "--model", "broken")


def test_a_party_that_is_down_is_named(daemons, topology):
    daemons.stop("party3")
    try:
        assert "cannot reach party3" in miner("train", topology, "--model", "d", status=4).stderr
        assert miner("check", topology, status=4).stdout.count(": ok") == 2
    finally:
        daemons.start("party3")


def test_a_second_daemon_on_a_used_port_fails(topology):
    assert (
        "port is in use" in party("serve", topology.parent / "party1/party.yaml", status=2).stderr
    )


def test_a_daemon_reports_its_health_and_stops_cleanly(daemons, topology):
    config, process = topology.parent / "party3/party.yaml", daemons.processes["party3"]
    assert party("health", config).stdout == "serving\n"
    daemons.stop("party3")
    try:
        assert process.returncode == 0
        party("health", config, status=4)
    finally:
        daemons.start("party3")


def test_check_finds_a_broken_link_between_two_parties(daemons, topology):
    config = topology.parent / "party2/party.yaml"
    good = config.read_text()
    edit_yaml(config, lambda c: c["peers"][1].update(address=c["peers"][0]["address"]))
    daemons.stop("party2")
    daemons.start("party2")
    try:
        assert "party2: party3 at" in miner("check", topology, status=4).stdout
        assert (
            "party2 must check the address"
            in miner("train", topology, "--model", "l", status=4).stderr
        )
    finally:
        config.write_text(good)
        daemons.stop("party2")
        daemons.start("party2")


def test_proxy_variables_apply_only_if_configured(topology, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for variable in ("http_proxy", "https_proxy", "grpc_proxy"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        proxied = edit_yaml(topology, lambda c: c["parties"][0].update(via_proxy=True), "p.yaml")
        shown = miner("check", proxied, status=4).stdout
    assert "through its proxy" in shown
    assert shown.count(": ok") == 2


def test_two_trainings_at_once_do_not_mix(topology):
    def train(model, depth):
        analyst = Miner(topology)
        analyst.train(model, max_depth=depth, pruning="none")
        return f"{analyst.export(model)}\n"

    with ThreadPoolExecutor() as pool:
        shallow, deep = pool.map(train, ["shallow", "deep"], [0, 5])
    assert (shallow, deep) == (": yes (14.0/5.0)\n", WEATHER_TREE)


def test_bad_messages_are_refused_without_harm(topology):
    stub, job = stub_at_party1(topology, "miner"), a_job()
    assert "cannot be the name" in refusal(lambda: next(stub.Attend(a_job(model="../x"))))
    malformed = wire.Job(protocol_version=PROTOCOL_VERSION, run="x")
    assert "The job" in refusal(lambda: next(stub.Attend(malformed)))
    newer, older = wire.Job(protocol_version=9), wire.Job(protocol_version=1)
    assert "party1 runs an older release" in refusal(lambda: next(stub.Attend(newer)))
    assert "The miner runs an older release" in refusal(lambda: next(stub.Attend(older)))
    assert "no such run" in refusal(lambda: stub.Prune(wire.Step(run=job.run)))
    with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
        stub.Predict(wire.Step(ids=["x" * 5_000_000]))

    attendance = stub.Attend(job)
    next(attendance)
    assert "another run" in refusal(lambda: next(stub.Attend(a_job(model=job.model))))
    peer, opening = stub_at_party1(topology, "party2"), [wire.Envelope(run=job.run)]
    peer.Deliver(iter(opening))
    assert "no place for" in refusal(lambda: peer.Deliver(iter(opening)))
    assert "out of order" in refusal(lambda: stub.Save(wire.Step(run=job.run)))
    attendance.cancel()
    assert "had that run already" in refusal(lambda: next(stub.Attend(job)))
    assert Miner(topology).union("wind") == ["strong", "weak"]
