"""People who follow the guides, each in a folder of their own, one shell block at a time."""

import os
import re
import shlex
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.commands import ROOT, wait_until
from tests.support.forks import ForkServer

_SECONDS_FOR_A_BLOCK = 300


class Guide:
    """A page's shell blocks by heading. It keeps track of those that nobody has run."""

    def __init__(self, page):
        self._blocks, heading = defaultdict(list), None
        parts = r"^## ([^\n]*)|^ *```(\w*)\n(.*?)^ *```"
        for title, language, block in re.findall(parts, page.read_text(), re.DOTALL | re.MULTILINE):
            if title:
                heading = title
            else:
                assert language == "sh", f"{page.name} has a block that no test could run: {block}"
                self._blocks[heading].append(block)
        self.not_run = [(h, n) for h, blocks in self._blocks.items() for n in range(len(blocks))]

    def block(self, heading, number):
        with suppress(ValueError):
            self.not_run.remove((heading, number))
        return self._blocks[heading][number]


class Reader(ExitStack):
    """`blanks` has what this person types in place of a guide's placeholders."""

    def __init__(self, guide, folder):
        super().__init__()
        self.guide, self.folder, self.blanks = guide, folder, {}
        folder.mkdir()
        self._server = _SharedForkServer()
        self.callback(self._server.close)

    def run(self, heading, number=0, status=0):
        """Gives all that the block printed, with each run of white space as one space."""
        shell, log = self._start(heading, number)
        assert shell.wait(_SECONDS_FOR_A_BLOCK) == status, log.read_text()
        assert "Traceback" not in log.read_text()
        return " ".join(log.read_text().split())

    def leave_running(self, heading, number=0, *, until):
        shell, log = self._start(heading, number)
        wait_until(lambda: until in log.read_text() or shell.poll() is not None)
        assert shell.poll() is None, log.read_text()

    def _start(self, heading, number):
        block = self.guide.block(heading, number)
        for placeholder, typed in self.blanks.items():
            block = block.replace(placeholder, typed)
        log = self.folder.with_name(f"{self.folder.name}, {heading} {number}.log")
        with log.open("w") as output:
            shell = subprocess.Popen(
                ["bash", "-eo", "pipefail", "-c", self._server.shell_functions() + block],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[self._server.descriptor],
                process_group=0,
            )
        self.callback(_stop, shell)
        return shell, log


class _SharedForkServer(ForkServer):
    """A shell starts the two commands from it, since fifty new interpreters would take a minute."""

    @property
    def descriptor(self):
        return self._requests.fileno()

    def shell_functions(self):
        client = [sys.executable, "-S", "-P", str(Path(__file__).with_name("fork_client.py"))]
        start = f"PYTHONPATH={shlex.quote(str(ROOT))} {shlex.join(client)} {self.descriptor}"
        return "".join(
            f'ppdt-{name}() {{ {start} -m ppdt_{name} "$@"; }}\n' for name in ("miner", "party")
        )


def _stop(shell):
    if shell.poll() is None:
        os.killpg(shell.pid, signal.SIGTERM)
        shell.wait()
