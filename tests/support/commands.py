"""The two commands as users run them, and rehearsal folders to run them on."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import yaml
from typer.testing import CliRunner

from ppdt_miner.cli.commands import app
from ppdt_miner.cli.demo import WEATHER as WEATHER_CSV
from ppdt_miner.rehearsal import daemons
from tests.support.forks import fork_server
from tests.support.manual_pages import session

ROOT = Path(__file__).resolve().parents[2]
WEATHER_TREE = """\
Outlook = overcast: yes (4.0)
Outlook = rain
|   Wind = strong: no (2.0)
|   Wind = weak: yes (3.0)
Outlook = sunny
|   Humidity = high: no (3.0)
|   Humidity = normal: yes (2.0)
"""


class Daemons(daemons.Daemons):
    """A rehearsal's daemons, as forks. A subclass's `program` must be a Python command line."""

    def launch(self, name, arguments, log):
        python, *program = (each for each in self.program(name) if each != "-P")
        assert python == sys.executable
        return self.server(name).start_piped([*program, *arguments], log)

    def server(self, name):
        return fork_server(list(self.names).index(name) % 3)


def _run(module, arguments, status):
    done = fork_server(2).run(["-m", module, *arguments])
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def miner(*arguments, status=0):
    return _run("ppdt_miner", arguments, status)


def party(*arguments, status=0):
    return _run("ppdt_party", arguments, status)


def rehearse(*arguments):
    """As `miner`, for `demo` and `simulate`. It runs here, so that its daemons can be forks."""
    with patch.multiple(daemons.Daemons, create=True, launch=Daemons.launch, server=Daemons.server):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def split(folder, *flags, table=WEATHER_CSV, label="Play", partition="horizontal"):
    """Lay out a rehearsal, and give its daemons, not yet started."""
    miner("split", table, "--label", label, "--partition", partition, "--out", folder, *flags)
    parties = yaml.safe_load((folder / "topology.yaml").read_text())["parties"]
    return Daemons(folder, [each["name"] for each in parties])


def run_script(page, folder, **variables):
    """Run a page's commands as one script, and give the output. It must match the page's."""
    script, outputs = session(page)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    bash = ["bash", "-e", "-o", "pipefail", "-c", script]
    with (folder / "output").open("w") as output:
        shell = subprocess.Popen(bash, cwd=folder, env=environment, stdout=output, process_group=0)
        try:
            assert shell.wait(300) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    printed = (folder / "output").read_text()
    for shown in outputs:
        assert shown in printed, f"{page.name} shows:\n{shown}\nIts commands printed:\n{printed}"
    return printed


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.05)


def edit_yaml(path, change, to=None):
    """Apply `change` to the file's content, and give the path of the result."""
    content = yaml.safe_load(path.read_text())
    change(content)
    target = path.with_name(to or path.name)
    target.write_text(yaml.safe_dump(content))
    return target
