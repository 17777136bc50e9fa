"""Machines behind firewalls, as network namespaces that reach only each other."""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.commands import wait_until

_FIREWALL = """
table inet site {
    chain input {
        type filter hook input priority 0; policy drop;
        ct state established accept
    }
    chain output {
        type filter hook output priority 0; policy drop;
        ip daddr %s tcp dport %s accept
    }
}
"""
_DIAL = "import socket, sys; socket.create_connection(sys.argv[1].split(':'), 0.5)"


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


class Machine:
    """Its commands run in a folder of its own, and none sees the real machine's proxy."""

    def __init__(self, namespace, address, folder):
        self.namespace, self.address, self.folder = namespace, address, folder
        self.environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        self.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self._prefix = ("ip", "netns", "exec", namespace)

    def run(self, *command, **options):
        return _run(*self._prefix, *command, cwd=self.folder, env=self.environment, **options)

    def ip(self, arguments):
        _run("ip", "-n", self.namespace, *arguments.split())

    def allow_only(self, address):
        """No connection may come in, and one may go out only to this address."""
        self.run("nft", "-f", "-", input=_FIREWALL % tuple(address.split(":")))

    def reaches(self, address):
        dial = [*self._prefix, sys.executable, "-c", _DIAL, address]
        return subprocess.run(dial, capture_output=True).returncode == 0

    def open_ports(self):
        return self.run("ss", "-Hltun").stdout.splitlines()

    @contextmanager
    def running(self, *command, until):
        """Gives the path of the command's output, as soon as that has the words `until`."""
        log = self.folder / "output.log"
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [*self._prefix, *command],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            ) as process,
        ):
            try:
                wait_until(lambda: process.poll() is not None or until in log.read_text())
                assert process.poll() is None, log.read_text()
                yield log
            finally:
                process.kill()


@contextmanager
def machines(folder, names):
    """One for each name, on a switch that is inside the first."""
    absent = pytest.fail if os.environ.get("PPDT_REQUIRE_NAMESPACES") else pytest.skip
    if os.geteuid() != 0:
        absent("network namespaces need root")
    if missing := [program for program in ("ip", "ss", "nft") if not shutil.which(program)]:
        absent(f"not installed: {', '.join(missing)}")
    made = {
        name: Machine(f"ppdt-{secrets.token_hex(6)}", f"192.0.2.{number}", folder / name)
        for number, name in enumerate(names, start=1)
    }
    with ExitStack() as cleanup:
        for machine in made.values():
            added = subprocess.run(["ip", "netns", "add", machine.namespace], capture_output=True)
            if added.returncode:
                absent(f"no network namespaces: {added.stderr.decode()}")
            cleanup.callback(_run, "ip", "netns", "delete", machine.namespace)
            machine.folder.mkdir()
            machine.ip("link set lo up")
        first, *others = made.values()
        first.ip("link add switch up type bridge")
        first.ip(f"address add {first.address}/24 dev switch")
        for number, machine in enumerate(others):
            cable = f"type veth peer eth0 netns {machine.namespace}"
            first.ip(f"link add port{number} up master switch {cable}")
            machine.ip(f"address add {machine.address}/24 dev eth0")
            machine.ip("link set eth0 up")
        yield made
