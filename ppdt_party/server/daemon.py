"""Starting and stopping the gRPC server."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from functools import partial

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse

from ppdt_core.errors import ConfigError
from ppdt_core.net.channels import SERVER_OPTIONS
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import load_identity
from ppdt_core.text import printable
from ppdt_core.wire.ppdt_pb2_grpc import add_PartyServicer_to_server
from ppdt_party.mpc.dealer.log_tables import cubics
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.server.freed_memory import use_one_heap
from ppdt_party.server.service import PartyService
from ppdt_party.server.table_work import TableWork
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)

_STOP_SECONDS = 5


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
    use_one_heap()
    identity, site, ledger = load_identity(config), Site.of(config), Ledger.of(config)
    healthy = health.aio.HealthServicer()
    work = TableWork(healthy)
    service = PartyService(config, identity, site, ledger, work)  # type: ignore[abstract]
    stopped = asyncio.create_task(_stop_event(supervised=supervised).wait())
    reading = asyncio.create_task(work.do(partial(_read_table, site)))
    await asyncio.wait([stopped, reading], return_when=asyncio.FIRST_COMPLETED)
    if stopped.done():
        reading.cancel()
        _begin_to_stop()
        return
    holding = reading.result()
    ledger.append("start", table=site.has_table)
    # Worked out now, so that no run waits for them.
    cubics()
    await work.publish()
    server = grpc.aio.server(options=SERVER_OPTIONS)
    add_PartyServicer_to_server(service, server)
    health_pb2_grpc.add_HealthServicer_to_server(healthy, server)
    credentials = grpc.ssl_server_credentials(
        [identity.pem()], service.callers.trusted(), require_client_auth=True
    )
    try:
        server.add_secure_port(config.listen or "", credentials)
    except RuntimeError:
        raise ConfigError(
            f"Cannot listen on {config.listen}: the port is in use, or the address is not this "
            "machine's.",
            fix="Stop the other program, or change `listen` in party.yaml.",
        ) from None

    await server.start()
    gc.freeze()  # so that the collection after each run has little to look at
    log.info("%s is listening on %s with %s.", config.name, config.listen, holding)
    if supervised:
        print("listening", flush=True)
    await stopped
    _begin_to_stop()
    await healthy.set(health.OVERALL_HEALTH, HealthCheckResponse.NOT_SERVING)
    await server.stop(grace=None)  # which cancels every call, and so every run and query


def _read_table(site: Site) -> str:
    """Returns what the party holds, for the log."""
    if table := site.tables.training():
        log.info("The table's digest is %s.", table.digest[:16])
    return f"{table.rows:,} rows" if table else "no table"


def _stop_event(*, supervised: bool) -> asyncio.Event:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    if supervised:

        def wait_for_parent() -> None:
            os.read(sys.stdin.fileno(), 1)
            loop.call_soon_threadsafe(stop.set)

        threading.Thread(target=wait_for_parent, daemon=True).start()
    return stop


def _begin_to_stop() -> None:
    """Python waits for its threads, and one may be computing, or waiting for a frozen Spark.

    To end without them is safe, since a file is always replaced whole.
    """

    def give_up() -> None:
        log.warning("Stopped, with work that did not end within %d seconds.", _STOP_SECONDS)
        os._exit(0)

    log.info("Stopping.")
    deadline = threading.Timer(_STOP_SECONDS, give_up)
    deadline.daemon = True
    deadline.start()
