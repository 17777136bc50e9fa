"""The Compose deployment, on a real Docker engine."""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest

from benchmarks.tables import synthetic
from ppdt_core.exports.render import as_text
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.reading import write_table
from ppdt_core.tables.table import NominalColumn, Table
from tests.support.commands import ROOT, WEATHER_TREE
from tests.support.serving import JSON, Server, free_port

pytestmark = pytest.mark.docker


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], text=True, timeout=600)


class Compose:
    def __init__(self, folder, file):
        self.folder, self.file = folder, file
        self.project, self.environment = f"ppdt-test-{secrets.token_hex(3)}", dict(os.environ)

    def start(self, *arguments):
        command = ["docker", "compose", "-f", self.file, "--project-name", self.project, *arguments]
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        place = {"cwd": self.folder, "env": self.environment}
        return subprocess.Popen(command, text=True, stdin=subprocess.DEVNULL, **place, **pipes)

    def __call__(self, *arguments):
        process = self.start(*arguments)
        output, errors = process.communicate(timeout=600)
        assert process.returncode == 0, output + errors
        return output

    def up(self, **variables):
        self.environment = dict(os.environ) | variables
        self("up", "-d", "--wait", "party1", "party2", "party3")

    def miner(self, command, *flags):
        return self("run", "--rm", "miner", "ppdt-miner", command, "topology.yaml", *flags)

    def remove(self):
        """Not by `down --rmi`: it removes images at once, and they race for their common layers."""
        self("--profile", "*", "down", "--volumes")
        tags = docker("images", "--format", "{{.Repository}}:{{.Tag}}", f"{self.project}-*")
        for tag in tags.split():
            docker("rmi", tag)
        label = f"label=com.docker.compose.project={self.project}"
        docker("image", "prune", "--force", "--filter", label)


@contextmanager
def deployed(folder, file="docker-compose.yml"):
    if (
        not shutil.which("docker")
        or subprocess.run(["docker", "info"], capture_output=True).returncode
    ):
        (pytest.fail if os.environ.get("PPDT_REQUIRE_DOCKER") else pytest.skip)("no Docker engine")
    deployment = Compose(folder, file)
    try:
        deployment("up", "--build", "-d")
        yield deployment
    finally:
        deployment.remove()


@pytest.fixture(scope="module")
def compose():
    with deployed(ROOT) as deployment:
        yield deployment


def test_the_two_commands_print_the_tree_and_can_be_repeated(compose):
    assert compose("run", "--rm", "miner").endswith(WEATHER_TREE)
    compose("up", "--build", "-d")
    assert compose("run", "--rm", "miner").endswith(WEATHER_TREE)


def test_the_model_is_served_on_the_hosts_loopback_to_whoever_has_the_token(compose):
    compose.up(SERVE_PORT=str(port := free_port()))
    compose("run", "--rm", "miner")
    compose("up", "-d", "--wait", "serve")
    assert compose("port", "serve", "8000") == f"127.0.0.1:{port}\n"
    certificate = compose("exec", "serve", "cat", "https/localhost.crt")
    token = compose("exec", "serve", "cat", "https/token").strip()
    server = Server(None, port, None, ssl.create_default_context(cadata=certificate))
    body = json.dumps({"records": [{"id": "3"}]})
    assert server.call("/predict", body)[0] == 401
    _, reply = server.call("/predict", body, JSON | {"Authorization": f"Bearer {token}"})
    assert reply["predictions"][0]["predicted"] == "yes"
    compose("stop", "serve")
    assert compose("ps", "--all", "--format", "{{.ExitCode}}", "serve") == "0\n"


@pytest.fixture
def images(compose):
    """The shared deployment has built them. It is stopped, since its health checks are costly."""
    compose("stop")


@pytest.mark.usefixtures("images")
def test_two_parties_train_and_boost_with_nobody_else():
    with deployed(ROOT, "docker-compose.two-party.yml") as pair:
        assert pair("run", "--rm", "miner").endswith(WEATHER_TREE)
        assert pair("ps", "--services", "--status", "running").split() == ["party1", "party2"]
        assert "3 boosted trees" in pair.miner("train", "--model", "boosted", "--boost", "3")
        assert "There is no dealer." in pair.miner("plan")


@pytest.mark.usefixtures("images")
def test_parties_that_open_no_port_train_through_the_relay():
    with deployed(ROOT, "docker-compose.relay.yml") as relayed:
        assert relayed("run", "--rm", "miner").endswith(WEATHER_TREE)
        assert "party2 is listening through the relay" in relayed("logs", "party2")


def test_up_with_build_rebuilds_the_miners_image(tmp_path):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    # A stand-in that builds at once: what is tested is which images Compose builds.
    (tmp_path / "Dockerfile").write_text("FROM python:3.11-slim\nCOPY start /opt/ppdt/docker/\n")
    (tmp_path / "start").write_text("echo old\n")
    with deployed(tmp_path) as compose:
        assert compose("run", "--rm", "--no-deps", "miner").endswith("old\n")
        (tmp_path / "start").write_text("echo new\n")
        compose("up", "--build", "-d")
        assert compose("run", "--rm", "--no-deps", "miner").endswith("new\n")


def test_a_party_is_not_root_and_sees_no_other_key(compose):
    compose.up()
    script = "id -u; find /private /certificates /opt -name '*.key'"
    assert compose("exec", "party2", "sh", "-c", script) == "10001\n/private/party2.key\n"


@pytest.mark.parametrize("protocol", ["shares", "commutative"])
def test_vertical_training_and_prediction(compose, protocol):
    compose.up(PARTITION="vertical")
    compose.miner("train", "--model", protocol, "--protocol", protocol)
    assert compose.miner("export", "--model", protocol).endswith(WEATHER_TREE)
    script = f"seq 2 3 > ids && ppdt-miner predict topology.yaml --model {protocol} --ids ids"
    assert compose("run", "--rm", "miner", "sh", "-c", script).endswith(
        "2,no,ok,1.0,0.0\n3,yes,ok,0.0,1.0\n"
    )


@pytest.fixture(scope="module")
def own_tables(tmp_path_factory):
    """Enough for a training that is still going when the fault strikes."""
    folder, table = tmp_path_factory.mktemp("tables"), synthetic(3000, values=16)
    label = NominalColumn("Play", table.label.values, table.label.codes)
    variables = {}
    for number, rows in enumerate(np.array_split(np.arange(table.rows), 3), start=1):
        write_table(folder / f"{number}.csv", [*table.features, label], rows)
        variables[f"PARTY{number}_TABLE"] = str(folder / f"{number}.csv")
    return variables, as_text(
        plain.train(Table(table.rows, table.features, label), TrainingOptions())
    )


@pytest.mark.parametrize("fault", ["killed", "cut-off"])
def test_a_lost_container_is_named_and_the_run_resumes(compose, own_tables, fault):
    variables, tree = own_tables
    compose.up(**variables)
    container, network = compose("ps", "--quiet", "party2").strip(), f"{compose.project}_default"
    command = ["ppdt-miner", "train", "topology.yaml", "--model", fault]
    with compose.start("run", "--rm", "miner", *command) as training:
        assert any(line.startswith("Depth ") and int(line[6]) >= 2 for line in training.stderr)
        strike = ["kill"] if fault == "killed" else ["network", "disconnect", network]
        docker(*strike, container)
        struck = time.monotonic()
        assert "lost party2" in training.stderr.read()
        assert time.monotonic() - struck < 30
    assert training.returncode == 4
    if fault == "cut-off":
        docker("network", "connect", "--alias", "party2", network, container)
    compose.up(**variables)
    compose.miner("train", "--model", fault, "--resume")
    assert compose.miner("export", "--model", fault) == tree + "\n"
