"""Runs `python ARGUMENTS` in a fork, given the inherited descriptor of a fork server's socket."""

import signal
import socket
import sys

from tests.support.forks import ForkServer


class _InheritedServer(ForkServer):
    def __init__(self, descriptor):
        self._requests = socket.socket(fileno=descriptor)


if __name__ == "__main__":
    _, descriptor, *arguments = sys.argv
    fork = _InheritedServer(int(descriptor)).start(arguments, (sys.stdin, sys.stdout, sys.stderr))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        sys.exit(fork.wait())
    finally:
        fork.terminate()
        fork.wait()
