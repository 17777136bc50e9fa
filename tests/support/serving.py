"""`ppdt-miner serve` as a process, and calls to it."""

import http.client
import json
import socket
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import wait_until
from tests.support.forks import fork_server

JSON = {"Content-Type": "application/json"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    def __init__(self, process, port, log, tls):
        self.process, self.port, self._log, self._tls = process, port, log, tls

    def connection(self):
        if self._tls:
            return http.client.HTTPSConnection("localhost", self.port, context=self._tls)
        return http.client.HTTPConnection("127.0.0.1", self.port)

    def call(self, path, body=None, headers=JSON):
        """The status, and the reply as JSON if it is that."""
        with closing(self.connection()) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            reply = connection.getresponse()
            is_json = reply.getheader("Content-Type") == "application/json"
            return reply.status, json.load(reply) if is_json else reply.read().decode()

    def post(self, records, **others):
        return self.call("/predict", json.dumps({"records": records, **others}))

    def predict(self, records, **others):
        status, reply = self.post(records, **others)
        assert status == 200, reply
        return reply["predictions"]

    def samples(self, name):
        families = text_string_to_metric_families(self.call("/metrics")[1])
        return [each for family in families for each in family.samples if each.name == name]

    @property
    def log(self):
        return Path(self._log.name).read_text()


@contextmanager
def serving(*arguments, tls=None):
    port = free_port()
    command = ["-m", "ppdt_miner", "serve", *arguments, "--listen", f"127.0.0.1:{port}"]
    with tempfile.NamedTemporaryFile() as log, fork_server(2).start_piped(command, log) as process:
        try:
            server = Server(process, port, log, tls)
            wait_until(lambda: "Listening" in server.log or process.poll() is not None)
            assert process.poll() is None, server.log
            yield server
        finally:
            process.kill()
