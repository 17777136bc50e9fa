"""Real daemons that only dial out, and a real relay."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from benchmarks.rerouting import behind_relay
from benchmarks.tables import synthetic
from ppdt_core.errors import PartyLostError
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_miner.client import Miner
from tests.support.commands import edit_yaml, miner, party, wait_until
from tests.support.proxy import ConnectProxy
from tests.support.reference import assert_same_tree
from tests.support.relayed import Relayed, proxy_variables

pytestmark = pytest.mark.xdist_group("relay")
TABLE, OPTIONS = synthetic(120, columns=4, values=4), TrainingOptions(max_depth=3)


@pytest.fixture(scope="module")
def proxy():
    with proxy_variables(), ConnectProxy(None, "north:secret") as running:
        yield running


@pytest.fixture(scope="module")
def sites(tmp_path_factory, proxy):
    """party1 is behind the proxy, and party3 also has a port. All start before the relay."""
    folder = tmp_path_factory.mktemp("relayed")
    laid_out = Relayed(folder, TABLE, Partition.HORIZONTAL, OPTIONS, listening=["party3"])
    proxy.target = laid_out.address
    laid_out.proxies["party1"] = f"http://north:secret@{proxy.address}"
    with laid_out:
        laid_out.start_relay()
        yield laid_out


def assert_trains(sites, model, **flags):
    analyst = Miner(sites.topology)
    analyst.train(model, **flags)
    found = json.loads(analyst.export(model).export("json"))
    assert_same_tree(found, as_json(plain.train(TABLE, OPTIONS)))


def courier_of(sites, name):
    files = Path(f"/proc/{sites.processes[name].pid}/task").glob("*/children")
    (child,) = "".join(each.read_text() for each in files).split()
    return int(child)


def tcp_sockets(*processes):
    """Each one's far port, which is 0 if it listens."""
    links = {os.path.realpath(each) for p in processes for each in Path(f"/proc/{p}/fd").iterdir()}
    own = {each.rpartition("socket:")[2] for each in links}
    tables = [path for kind in ("tcp", "tcp6") if (path := Path("/proc/net", kind)).exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {int(row[2].split(":")[1], 16) for row in rows if f"[{row[9]}]" in own}


def test_sites_train_with_no_open_port_and_dial_one_address(sites, proxy):
    ports = {"party1": set(), "party2": set()}

    def look(_):
        for name, seen in ports.items():
            seen |= tcp_sockets(sites.processes[name].pid, courier_of(sites, name))

    assert_trains(sites, "first", progress=look)
    relay_port = int(sites.address.split(":")[1])
    assert ports == {"party1": {proxy.server_address[1]}, "party2": {relay_port}}
    assert "secret" not in sites.log("party1").read_text()


def test_health_finds_a_daemon_without_a_port_and_a_second_one_is_refused(sites):
    assert party("health", sites.config("party2")).stdout == "serving\n"
    assert "Another daemon is using" in party("serve", sites.config("party2"), status=2).stderr
    assert party("health", sites.config("party2")).stderr == ""


def test_the_relay_says_why_it_cannot_start(sites):
    assert "Cannot listen on" in miner("relay", sites.topology, status=2).stderr
    assert "is not an address" in miner("relay", sites.topology, "--listen", "443", status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["killed", "restarted", "frozen"])
def test_a_lost_relay_is_named_and_the_run_resumes_with_no_site_restarted(sites, fault):
    struck = []

    def strike(line):
        if line.startswith("Depth 1") and not struck:
            struck.append(time.monotonic())
            if fault == "frozen":
                sites.relay.send_signal(signal.SIGSTOP)
                return
            sites.kill_relay()
            if fault == "restarted":
                sites.start_relay()

    with pytest.raises(
        PartyLostError, match=f"lost the relay at {sites.address}.*--resume"
    ) as lost:
        Miner(sites.topology).train(fault, progress=strike)
    assert time.monotonic() - struck[0] < 30
    assert "party" not in lost.value.cause.partition(" lost ")[2]
    if fault == "frozen":
        sites.kill_relay()
    if fault == "killed":
        found = miner("check", sites.topology, status=4)
        assert found.stdout.count(f"cannot reach the relay at {sites.address}") == 1
        assert "cannot reach the relay" in party("health", sites.config("party2")).stderr
    if not sites.relay:
        sites.start_relay()
    assert_trains(sites, fault, resume=True)


@pytest.mark.slow
def test_a_site_that_dies_is_named_and_then_said_not_to_be_connected(sites):
    folder = Path((sites.folder / "party2/state/socket").read_text()).parent

    def strike(line):
        if line.startswith("Depth 1"):
            sites.processes["party2"].kill()

    with pytest.raises(PartyLostError, match="lost party2"):
        Miner(sites.topology).train("died", progress=strike)
    wait_until(lambda: not folder.exists())  # The courier has gone with the daemon.
    found = miner("check", sites.topology, status=4)
    assert "party2 is not connected to the relay" in found.stdout + found.stderr
    assert "cannot reach party2" in party("health", sites.config("party2"), status=4).stderr
    sites.stop("party2")
    sites.start("party2")
    assert_trains(sites, "died", resume=True)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["silent-cut", "dead-courier"])
def test_a_site_reconnects_by_itself(sites, proxy, fault):
    def connections():
        return sites.log("party1").read_text().count("party1 is connected")

    wait_until(connections)
    before = connections()
    if fault == "silent-cut":
        proxy.cut_silently()
    else:
        os.kill(courier_of(sites, "party1"), signal.SIGKILL)
    wait_until(lambda: connections() > before)
    assert_trains(sites, fault)


@pytest.mark.slow
def test_the_relay_follows_its_topology_and_keeps_the_last_good_one(sites):
    def logs(words):
        return words in sites.relay_log.read_text()

    whole = sites.topology.read_text()
    sites.topology.write_text("parties: [")
    wait_until(lambda: logs("keeps the earlier topology"))
    sites.topology.write_text(whole)
    edit_yaml(sites.topology, lambda content: content["parties"].pop(1))
    wait_until(lambda: "does not accept the certificate" in sites.log("party2").read_text())
    sites.topology.write_text(whole)
    wait_until(lambda: sites.relay_log.read_text().endswith("party2 is connected.\n"))
    assert_trains(sites, "rejoined")


@pytest.mark.slow
def test_running_daemons_move_behind_a_relay_without_a_restart(tmp_path):
    direct = Relayed(tmp_path, TABLE, Partition.HORIZONTAL, OPTIONS, relayed=False)
    with proxy_variables(), direct as sites:
        behind_relay(tmp_path)
        for name, process in sites.processes.items():
            wait_until(lambda name=name: "no longer listens" in sites.log(name).read_text())
            assert tcp_sockets(process.pid) == set()
        sites.start_relay()
        assert_trains(sites, "moved")
