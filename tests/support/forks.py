"""Real processes that start at once, because they are forks of one that has imported ppdt.

A new interpreter needs about a second for those imports, and the tests start over a thousand. The
tests of the tutorial, the examples, some rehearsals, installation and containers still start new
ones.
"""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

SERVER = Path(__file__).with_name("fork_server.py")
_SECONDS_FOR_A_COMMAND = 900


class ForkServer:
    """It has today's code, unless `source` is the folder of another release's."""

    def __init__(self, source=None):
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", SERVER, "release" if source else "today"],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,
            )

    def close(self):
        self._requests.close()
        self._process.wait()

    def start(self, arguments, streams, folder=None):
        """As `python ARGUMENTS`, with these three files as its standard streams."""
        request = [str(folder or Path.cwd()), dict(os.environ), list(map(str, arguments))]
        reports, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            descriptors = [each.fileno() for each in (*streams, theirs)]
            socket.send_fds(self._requests, [json.dumps(request).encode()], descriptors)
        return Fork(arguments, reports)

    def start_piped(self, arguments, errors):
        """The process has pipes as its `stdin` and `stdout`."""
        (their_input, our_input), (our_output, their_output) = _pipe(), _pipe()
        with their_input, their_output:
            process = self.start(arguments, (their_input, their_output, errors))
        process.stdin, process.stdout = our_input, our_output
        return process

    def run(self, arguments, folder=None):
        """As `subprocess.run`, with no input, and with the output captured as text."""
        with (
            Path(os.devnull).open() as nothing,
            tempfile.TemporaryFile("w+") as output,
            tempfile.TemporaryFile("w+") as errors,
            self.start(arguments, (nothing, output, errors), folder) as process,
        ):
            try:
                status = process.wait(_SECONDS_FOR_A_COMMAND)
            finally:
                process.kill()
            output.seek(0)
            errors.seek(0)
            return subprocess.CompletedProcess(arguments, status, output.read(), errors.read())


class Fork:
    """The part of `subprocess.Popen` that the tests use."""

    stdin = stdout = returncode = None

    def __init__(self, arguments, reports):
        self.args, self._reports = arguments, reports
        self.pid = int(reports.recv(32))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pipe in filter(None, (self.stdin, self.stdout)):
            pipe.close()
        self.wait()

    def wait(self, timeout=None):
        if self.returncode is None:
            self._reports.settimeout(timeout)
            try:
                self.returncode = int(self._reports.recv(32))
            except (TimeoutError, BlockingIOError):
                raise subprocess.TimeoutExpired(self.args, timeout) from None
            self._reports.close()
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def fork_server(number):
    """One of several servers of today's code, which last until the tests end.

    Forks of one server hash strings alike, and separate machines do not. Neighbouring parties
    therefore use different servers, so that a protocol which relies on a set's order still fails.
    """
    server = ForkServer()
    atexit.register(server.close)
    return server


def _pipe():
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")
