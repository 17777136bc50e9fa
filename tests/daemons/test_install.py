"""The package as users install it, and the commands of both READMEs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.commands import ROOT, WEATHER_CSV, WEATHER_TREE, run_script

pytestmark = pytest.mark.slow
needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@needs_git
def test_the_readmes_commands_run_and_so_does_a_wheel(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, command = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/ppdt-miner"
    outside = {"cwd": tmp_path, "env": {"PATH": os.defpath}}
    run("git", "clone", ROOT, source := tmp_path / "source")
    # Make is lent the environment that runs this test, and `make test` is narrowed to one test so
    # that it does not run itself. CI lets make build an environment, and runs the whole target.
    (lent := tmp_path / "lent").mkdir()
    (lent / "bin").symlink_to(Path(sys.executable).parent)
    (lent / ".installed-test").touch()
    shown = run_script(
        source / "README.md",
        source,
        PATH=f"{pip.parent}:{os.environ['PATH']}",
        VENV=str(lent),
        MAKEFLAGS="",
        PYTEST_ADDOPTS="tests/test_manual.py::test_broken_links_are_found",
        PIP_COMPILE="false",
    )
    assert "Entropy 0.940" in shown
    assert " 1 passed in " in shown
    boosting = [WEATHER_CSV, "--label", "Play", "--boost", "3"]
    two_alone = ["--partition", "vertical", "--parties", "2", "--no-dealer", "--out", "out"]
    boosted = run(command, "plain", *boosting, **outside)
    assert run(command, "simulate", *boosting, *two_alone, **outside) == boosted

    run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    run(pip, "install", "--no-deps", "--force-reinstall", *tmp_path.glob("*.whl"))
    assert WEATHER_TREE in run(command, "demo", **outside)
    assert run(command, "simulate", *boosting, *two_alone, **outside) == boosted
    flags = ["--label", "Play", "--partition", "vertical", "--out", "out"]
    assert run(command, "simulate", WEATHER_CSV, *flags, **outside) == WEATHER_TREE
    assert "<html" in run(command, "plain", WEATHER_CSV, *flags[:2], "--format", "html", **outside)


@needs_git
def test_it_installs_and_runs_beside_flwr_and_snowflake(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv"]
    command = tmp_path / "venv/bin/ppdt-miner"
    # Without bounds, pip would settle a conflict by going back to their early releases.
    neighbours = ["flwr>=1.42", "snowflake-connector-python>=5.4"]
    run(*pip, "install", "--no-compile", f"git+{ROOT.as_uri()}", *neighbours)
    run(*pip, "check")
    assert WEATHER_TREE in run(command, "demo", cwd=tmp_path, env={"PATH": os.defpath})


@needs_git
def test_a_clone_with_autocrlf_has_the_same_bytes(tmp_path):
    for setting in ("true", "false"):
        run("git", "clone", "--config", f"core.autocrlf={setting}", ROOT, tmp_path / setting)
    run("diff", "--recursive", "--brief", "--exclude=.git", tmp_path / "true", tmp_path / "false")
    run("sh", "-n", tmp_path / "true/docker/start")


@pytest.mark.xdist_group("examples")  # they all listen on the same ports
@pytest.mark.parametrize("example", ["horizontal", "vertical", "two-party"])
def test_the_examples_work(example, tmp_path):
    configs = shutil.copytree(ROOT / "configs", tmp_path / "configs")
    assert run_script(configs / "README.md", configs / example).endswith(WEATHER_TREE)


def test_the_committed_examples_are_what_is_generated_for_the_first_party(tmp_path):
    configs = shutil.copytree(ROOT / "configs", tmp_path / "configs")
    run(sys.executable, configs / "generate.py", "horizontal")

    def read(path):
        return yaml.safe_load((configs / path).read_text())

    assert read("horizontal/topology.yaml") == read("topology.yaml")
    assert read("horizontal/party1/party.yaml") == read("party.yaml") | {
        "address": "127.0.0.1:7001"
    }
