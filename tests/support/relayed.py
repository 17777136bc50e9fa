"""A rehearsal whose parties are behind a relay, all as real processes."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from benchmarks.rerouting import behind_relay
from ppdt_miner.rehearsal.cutting import cut
from ppdt_miner.rehearsal.folder import lay_out
from tests.support.commands import Daemons, wait_until
from tests.support.forks import fork_server


@contextmanager
def proxy_variables(**variables):
    """These, and none of this machine's."""
    others = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    with patch.dict(os.environ, others | variables, clear=True):
        yield


class Relayed(Daemons):
    """`proxies` has the `https_proxy` of each party that has one. The relay is not yet started."""

    def __init__(self, folder, table, partition, options, listening=(), *, relayed=True):
        self.topology = lay_out(cut(table, partition, 3), partition, options, folder)
        super().__init__(folder, ["party1", "party2", "party3"])
        self.address = behind_relay(folder, listening) if relayed else None
        self.relay, self.proxies = None, {}
        self.relay_log = folder / "relay.log"

    def __exit__(self, *_):
        super().__exit__()
        self.kill_relay()

    def launch(self, name, arguments, log):
        with proxy_variables(**{"https_proxy": self.proxies[name]} if name in self.proxies else {}):
            return super().launch(name, arguments, log)

    def start_relay(self):
        with self.relay_log.open("wb") as log:
            self.relay = fork_server(2).start_piped(
                ["-m", "ppdt_miner", "relay", self.topology], log
            )
        wait_until(lambda: "is listening" in self.relay_log.read_text())

    def kill_relay(self):
        if self.relay:
            with self.relay:
                self.relay.kill()
            self.relay = None

    def config(self, name):
        return self.folder / name / "party.yaml"
