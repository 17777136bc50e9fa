"""Keeps a daemon's setup in step with party.yaml and the certificates that the file names.

The files are compared before every handshake and every request, so no request is judged by a
configuration that the steward has already changed. A change is taken whole or not at all.

A table is read again only if its settings, or the study's columns or cohort, have changed. New jobs
wait for that, and meanwhile the daemon has both tables in memory.
"""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ppdt_core.errors import ConfigError, DataError, PpdtError
from ppdt_core.net.config import PartyConfig
from ppdt_core.settings import load_settings
from ppdt_core.tables.reading import TableSettings
from ppdt_party.server.refused_change import clear_refusal, note_refusal
from ppdt_party.server.setup import Setup
from ppdt_party.site.prediction_table import file_version

log = logging.getLogger(__name__)

QUICK_ANSWER_SECONDS = 2  # how long a call with a deadline waits for a trial to end
_QUIET_SECONDS = 0.1  # for which the files must stay the same, since half a file can be valid
_MOST_READINGS = 10
_LOOK_SECONDS = 0.2  # while nobody calls
_RETRY_SECONDS = 30


@dataclass
class Files:
    """What the files held when they were read. Timestamps are too coarse to go by."""

    config_file: Path
    contents: dict[Path, bytes] = field(default_factory=dict)

    def read(self) -> Setup:
        """Each file is noted before it is used, so a change in between shows afterwards."""
        self.contents = {self.config_file: _content(self.config_file)}
        config = load_settings(PartyConfig, self.config_file)
        self.contents |= {path: _content(path) for path in _keys_and_certificates(config)}
        return Setup.of(config)

    def have_changed(self) -> bool:
        return any(_content(path) != content for path, content in self.contents.items())


class LiveSetup:
    """A change is read at once. It is then on trial until `take` has read its table, if new."""

    def __init__(self, config_file: Path) -> None:
        self._files = Files(config_file)
        self.in_force = self._newest = self._files.read()
        self._loop, self._lock = asyncio.get_running_loop(), threading.RLock()
        self._take: Callable[[Setup, Setup], Awaitable[None]] | None = None
        self._trial: Future[None] | None = None
        self._is_worth_retrying: Callable[[], bool] = lambda: False
        self._last_refusal = ""

    async def follow(self, take: Callable[[Setup, Setup], Awaitable[None]]) -> None:
        """Until cancelled. `take` gets the old setup and the new, and raises to refuse the new."""
        self._take = take
        self._forget_refusal()
        try:
            while True:
                await asyncio.to_thread(self.newest)
                await asyncio.sleep(_LOOK_SECONDS)
        finally:
            with self._lock:
                self._take = None
                self._end_trial()
                self._forget_refusal()

    def newest(self) -> Setup:
        """The setup on trial, or else the one in force. For any thread, and it waits for no table.

        This decides who is trusted, and whether a run may go on.
        """
        with self._lock:
            if self._take and (self._files.have_changed() or self._is_worth_retrying()):
                self._read_again(self._take)
            return self._newest

    async def settled(self, seconds: float | None = None) -> Setup:
        """The setup for a new job, once any trial has ended. After `seconds`, the newest."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.newest() is not self.in_force and (trial := self._trial):
                    await asyncio.wait([asyncio.wrap_future(trial)])
                return self.in_force
        return self.newest()

    def _read_again(self, take: Callable[[Setup, Setup], Awaitable[None]]) -> None:
        self._end_trial()
        self._is_worth_retrying = lambda: False
        try:
            setup = self._read_when_quiet()
            setup.require_same_party(self.in_force)
        except Exception as error:  # Whatever the file holds, the daemon must go on.
            self._refuse(error)
            return
        setup.tables.reuse(self.in_force.tables)
        self._newest = setup
        self._trial = asyncio.run_coroutine_threadsafe(self._try(setup, take), self._loop)

    def _read_when_quiet(self) -> Setup:
        for _ in range(_MOST_READINGS):
            found: Setup | PpdtError
            try:
                found = self._files.read()
            except PpdtError as error:
                found = error
            time.sleep(_QUIET_SECONDS)
            if self._files.have_changed():
                continue
            if isinstance(found, PpdtError):
                raise found
            return found
        raise ConfigError(
            f"{self._files.config_file} or a certificate is still being written.",
            fix="The daemon reads it again once it is finished.",
        )

    async def _try(self, setup: Setup, take: Callable[[Setup, Setup], Awaitable[None]]) -> None:
        version = _table_version(setup.config)
        try:
            await take(self.in_force, setup)
        except Exception as error:
            with self._lock:
                if self._newest is setup:
                    self._newest = self.in_force
                    self._is_worth_retrying = _when_to_retry(setup.config, error, version)
                    self._refuse(error)
            return
        with self._lock:
            if self._newest is self.in_force:  # A later change was refused meanwhile.
                self._newest = setup
            elif self._newest is setup:
                self._forget_refusal()
            self.in_force = setup

    def _end_trial(self) -> None:
        if self._trial:
            self._trial.cancel()
        self._trial, self._newest = None, self.in_force

    def _refuse(self, error: Exception) -> None:
        if not isinstance(error, PpdtError):
            log.error("Unexpected failure.", exc_info=error)
            cause = f"{self._files.config_file} could not be used."
            error = ConfigError(cause, fix="The daemon's log has the details.")
        if str(error) != self._last_refusal:
            log.error("The daemon keeps its earlier configuration. %s", error)
        self._last_refusal = str(error)
        with suppress(PpdtError):  # The log has it, and `health` reports an unwritable folder.
            note_refusal(self.in_force.config, self._files.contents[self._files.config_file], error)

    def _forget_refusal(self) -> None:
        self._last_refusal = ""
        with suppress(OSError):
            clear_refusal(self.in_force.config)


def _when_to_retry(config: PartyConfig, error: Exception, version: object) -> Callable[[], bool]:
    """A trial can fail for a cause outside party.yaml, such as a table that is not there yet.

    A file that was at fault is read again only once it has changed from this `version`.
    """
    is_of_file = isinstance(error, DataError) and all(t.query is None for t in _tables(config))
    later = math.inf if is_of_file else time.monotonic() + _RETRY_SECONDS
    return lambda: _table_version(config) != version or time.monotonic() > later


def _table_version(config: PartyConfig) -> object:
    return [file_version(each) for each in _tables(config)]


def _tables(config: PartyConfig) -> Iterator[TableSettings]:
    return filter(None, (config.table, config.holdout_table, config.prediction_table))


def _keys_and_certificates(config: PartyConfig) -> Iterator[Path]:
    yield from (config.key, *config.retired_certificates)
    for contact in (config, *config.peers, *config.miners):
        yield from filter(None, (contact.certificate, contact.authority))


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (OSError, ValueError) as error:  # Whoever uses the file will say what is wrong.
        return str(error).encode()
