"""Starting and stopping the relay, and following its topology."""

import asyncio
import ipaddress
import logging
import signal
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from ppdt_core.errors import ConfigError, PpdtError
from ppdt_core.net.config import Credentials, Topology
from ppdt_core.net.identity import load_identity, require_use
from ppdt_core.net.relay.accepting import accept_all, allow_many_sockets
from ppdt_core.net.relay.line import Tls
from ppdt_core.net.relay.proxy import host_and_port
from ppdt_core.net.trust import Trust
from ppdt_core.settings import load_settings
from ppdt_miner.listening import checked_listen, listen_on
from ppdt_miner.relay.switchboard import MOST_OPENINGS, Switchboard

log = logging.getLogger(__name__)

_REREAD_SECONDS = 1


class _Admission(NamedTuple):
    """All that the relay takes from a topology and from the certificates that it names."""

    miner: Credentials
    chain: tuple[x509.Certificate, ...]
    members: tuple[Trust, ...]

    @classmethod
    def of(cls, topology: Topology) -> Self:
        chain = load_identity(topology.miner).chain
        require_use(topology.miner, chain[0], "server", ExtendedKeyUsageOID.SERVER_AUTH)
        return cls(topology.miner, chain, tuple(map(Trust.of, (topology.miner, *topology.parties))))

    def tls(self) -> Tls:
        return Tls(self.miner.certificate, self.miner.key, self.members, serving=True)

    def __str__(self) -> str:
        return ", ".join(each.name for each in self.members)


async def serve(topology_file: Path, listen: str | None) -> None:
    """Serve until SIGTERM or SIGINT."""
    topology = load_settings(Topology, topology_file)
    if not topology.relay:
        raise ConfigError(
            f"{topology_file} names no relay.",
            fix="Add `relay: HOST:PORT`, the address at which the sites reach this machine.",
        )
    admission = _Admission.of(topology)
    switchboard = Switchboard(admission.miner.name, admission.tls())
    address = checked_listen(listen) if listen else _default_address(topology.relay)
    listener = listen_on(address, backlog=8 * MOST_OPENINGS)
    allow_many_sockets()
    serving = asyncio.current_task()
    assert serving is not None
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    log.info("The relay is listening on %s for %s.", address, admission)
    with suppress(asyncio.CancelledError):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(accept_all(listener, tasks, switchboard.serve))
            tasks.create_task(_follow(topology_file, admission, switchboard))
    log.info("Stopped.")


async def _follow(topology_file: Path, admission: _Admission, switchboard: Switchboard) -> None:
    last_fault = ""
    while True:
        await asyncio.sleep(_REREAD_SECONDS)
        try:
            found = _Admission.of(load_settings(Topology, topology_file))
            if found != admission:
                switchboard.admit_only(found.miner.name, found.tls())
                admission = found
                log.info("The topology has changed. The relay now admits %s.", admission)
            last_fault = ""
        except (PpdtError, OSError) as fault:
            if str(fault) != last_fault:
                log.warning("%s The relay keeps the earlier topology.", last_fault := str(fault))


def _default_address(relay: str) -> str:
    """The relay's port on every interface, since its public address may be a NAT's."""
    host, port = host_and_port(relay)
    with suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return relay
    return f"[::]:{port}" if socket.has_dualstack_ipv6() else f"0.0.0.0:{port}"
