"""Runs ppdt's commands without paying for a new interpreter each time."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.commands import edit_yaml

WORKER = Path(__file__).with_name("console_worker.py")


class Console:
    """Today's commands, unless `interpreter` is a release's. console_worker.py lists them."""

    def __init__(self, interpreter=(sys.executable, "-P")):
        self._worker = subprocess.Popen(
            [*interpreter, WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._worker:
            self._worker.kill()

    def run(self, folder, command, status=0):
        """Run a command line in `folder`, and require this exit status."""
        arguments = shlex.split(command)
        print(json.dumps([str(folder), *arguments]), file=self._worker.stdin, flush=True)
        done = subprocess.CompletedProcess(arguments, *json.loads(self._worker.stdout.readline()))
        assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr
        return done

    def interrupt(self, folder, model, at, **options):
        """Train until the progress says `at`, which leaves each party with a checkpoint."""
        self.run(folder, shlex.join(["interrupt", model, at, json.dumps(options)]))

    def file_job(self, folder, party, job, **options):
        """File a job as a steward does from a topology. `job` has the flags that name it."""
        topology = folder / "topology.yaml"
        edit_yaml(topology, lambda content: content["training"].update(options), to="sent.yaml")
        self.run(folder, f"ppdt-party plan {party}/party.yaml sent.yaml {job}")

    def waiting_codes(self, folder, party):
        return codes(self.run(folder, f"ppdt-party plan {party}/party.yaml").stdout)

    def approve_the_waiting_job(self, folder, party):
        (code,) = self.waiting_codes(folder, party)
        self.run(folder, f"ppdt-party approve {party}/party.yaml {code}")


def codes(plans):
    """The approval codes in what `ppdt-party plan` printed."""
    return re.findall(r"ppdt-party approve .* (\w+)$", plans, re.MULTILINE)
