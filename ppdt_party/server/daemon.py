"""Starting the daemon, putting each change of party.yaml into effect, and stopping."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from functools import partial
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from ppdt_core.wire.ppdt_pb2_grpc import add_PartyServicer_to_server
from ppdt_party.mpc.dealer.log_tables import cubics
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.server.callers import Context
from ppdt_party.server.freed_memory import give_back, tune_heap
from ppdt_party.server.listening import Listener
from ppdt_party.server.reloading import QUICK_ANSWER_SECONDS, LiveSetup
from ppdt_party.server.service import PartyService
from ppdt_party.server.setup import Setup
from ppdt_party.server.table_work import TableWork
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)

_STOP_SECONDS = 5


async def serve(config_file: Path, *, supervised: bool) -> None:
    """Serve until SIGTERM or SIGINT. A bad configuration or table fails before listening.

    A `supervised` daemon prints a line once it listens, and stops when its input closes.
    """
    tune_heap()
    daemon = _Daemon(config_file)
    stopped = asyncio.create_task(_stop_event(supervised=supervised).wait())
    starting = asyncio.create_task(daemon.start())
    await asyncio.wait([stopped, starting], return_when=asyncio.FIRST_COMPLETED)
    if not stopped.done():
        starting.result()
        if supervised:
            print("listening", flush=True)
        await stopped
    starting.cancel()
    _begin_to_stop()
    await daemon.stop()


class _Health(health.aio.HealthServicer):  # type: ignore[misc]
    def __init__(self, live: LiveSetup) -> None:
        super().__init__()
        self._live = live

    async def Check(self, request: HealthCheckRequest, context: Context) -> object:
        """`ppdt-party health` then finds the verdict on a change that was made just before."""
        await self._live.settled(QUICK_ANSWER_SECONDS)
        return await super().Check(request, context)


class _Daemon:
    def __init__(self, config_file: Path) -> None:
        self._live = LiveSetup(config_file)
        self._ledger = Ledger.of(self._live.in_force.config)
        self._health = _Health(self._live)
        self._work = TableWork(self._health)
        self._service = PartyService(self._live, self._ledger, self._work)  # type: ignore[abstract]
        self._listener = Listener(self._add_services, self._live.newest, self._service.until_idle)
        self._following: asyncio.Task[None] | None = None

    async def start(self) -> None:
        setup = self._live.in_force
        holding = await self._work.do(partial(_first_read, setup.site))
        self._ledger.append("start", table=setup.site.has_table)
        # Worked out now, so that no run waits for them.
        cubics()
        await self._work.publish()
        await self._listener.follow(setup)
        self._following = asyncio.create_task(self._live.follow(self._take))
        gc.freeze()  # so that the collection after each run has little to look at
        config = setup.config
        where = f"on {config.listen}" if config.listen else f"through the relay at {config.relay}"
        log.info("%s is listening %s with %s.", config.name, where, holding)

    async def stop(self) -> None:
        if self._following:
            self._following.cancel()
        await self._health.set(health.OVERALL_HEALTH, HealthCheckResponse.NOT_SERVING)
        await self._listener.stop()

    async def _take(self, old: Setup, new: Setup) -> None:
        """Put a change of party.yaml into effect, or raise and leave everything as it was."""
        changes = list(new.changes_since(old))
        if not new.tables.shares_training_with(old.tables):
            changes.append(f"it now has {await self._work.do(partial(_read_table, new.site))}")
        if (new.config.holdout_table, new.config.prediction_table) != (None, None):
            await self._work.do(partial(new.tables.try_others, old.tables))
        self._ledger.require_writable()
        await self._listener.follow(new)
        if changes:
            self._ledger.append("reconfigured", detail="; ".join(changes))
            log.info("The daemon has taken a new configuration: %s.", "; ".join(changes))
            gc.unfreeze()  # The first table is among the frozen objects.
            asyncio.get_running_loop().call_later(1, give_back)
        self._service.stop_runs_with_strangers(new.callers)

    def _add_services(self, server: grpc.aio.Server) -> None:
        add_PartyServicer_to_server(self._service, server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)


def _first_read(site: Site) -> str:
    if site.table_is_removed and site.models.newest.names():
        log.warning("%s is gone, so this party can only serve its stored models.", site.table_file)
        return "only its models"
    return _read_table(site)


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
