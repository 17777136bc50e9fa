"""Runs the command lines of today's code or of a release's."""

import json
import re
import shlex
from pathlib import Path

from tests.support.commands import edit_yaml

PROGRAMS = Path(__file__).with_name("programs.py")


class Console:
    """The commands of whichever code the fork server has. programs.py lists them."""

    def __init__(self, server):
        self.server = server

    def run(self, folder, command, status=0):
        """Run a command line in `folder`, and require this exit status."""
        done = self.server.run([PROGRAMS, *shlex.split(command)], folder)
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
