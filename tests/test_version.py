import subprocess
import sys
import tomllib

import pytest

from tests.support.commands import ROOT, miner, party


@pytest.mark.parametrize(("name", "command"), [("party", party), ("miner", miner)])
def test_version_is_printed_without_importing_the_commands(name, command):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    arguments = [sys.executable, "-X", "importtime", "-m", f"ppdt_{name}", "--version"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True, cwd=ROOT)
    assert done.stdout == f"ppdt-{name} {version}\n" == command("--version", "check").stdout
    assert "numpy" not in done.stderr
