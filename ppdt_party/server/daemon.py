"""Starting and stopping the gRPC server."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from ppdt_core.errors import ConfigError
from ppdt_core.net.channels import SERVER_OPTIONS
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import load_identity
from ppdt_core.text import printable
from ppdt_core.wire.ppdt_pb2_grpc import add_PartyServicer_to_server
from ppdt_party.mpc.dealer.log_tables import cubics
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.server.service import PartyService
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)


class _PrintableFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])


async def serve(config: PartyConfig, *, supervised: bool) -> None:
    """Serve until SIGTERM or SIGINT. A bad configuration or table fails before listening.

    A `supervised` daemon prints a line once it listens, and stops when its input closes.
    """
    identity, site, ledger = load_identity(config), Site.of(config), Ledger.of(config)
    service = PartyService(config, identity, site, ledger)  # type: ignore[abstract]
    table = site.tables.training()
    ledger.append("start", table=bool(table))
    # Worked out now, so that no run waits for them.
    cubics()
    if table:
        log.info("The table's digest is %s.", table.digest[:16])
    server = grpc.aio.server(options=SERVER_OPTIONS)
    add_PartyServicer_to_server(service, server)
    healthy = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(healthy, server)
    credentials = grpc.ssl_server_credentials(
        [identity.pem()], service.callers.trusted(), require_client_auth=True
    )
    try:
        server.add_secure_port(config.listen, credentials)
    except RuntimeError:
        raise ConfigError(
            f"Cannot listen on {config.listen}: the port is in use, or the address is not this "
            "machine's.",
            fix="Stop the other program, or change `listen` in party.yaml.",
        ) from None

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    if supervised:

        def wait_for_parent() -> None:
            os.read(sys.stdin.fileno(), 1)
            loop.call_soon_threadsafe(stop.set)

        threading.Thread(target=wait_for_parent, daemon=True).start()
    await server.start()
    gc.freeze()  # so that the collection after each run has little to look at
    holding = f"{table.rows:,} rows" if table else "no table"
    del table  # or it would stay in memory after its file has changed
    log.info("%s is listening on %s with %s.", config.name, config.listen, holding)
    if supervised:
        print("listening", flush=True)
    await stop.wait()
    log.info("Stopping.")
    await healthy.enter_graceful_shutdown()
    await server.stop(grace=None)
