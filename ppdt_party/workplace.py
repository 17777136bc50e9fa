"""What a party brings to every run: its name and role, its table and its models."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from ppdt_core.config import PartyConfig
from ppdt_core.model import Model
from ppdt_core.reading import TableSettings, read_table
from ppdt_core.store import Store
from ppdt_core.table import Table


@dataclass(frozen=True)
class Workplace:
    name: str
    holders: tuple[str, str]
    dealer: str
    table: Callable[[], Table | None]
    models: Store[Model]

    @classmethod
    def of(cls, config: PartyConfig) -> "Workplace":
        table = FreshTable(config.table).get if config.table else lambda: None
        models = Store(Model, config.models, config.name)
        return cls(config.name, config.holders, config.dealer, table, models)


class FreshTable:
    """A table kept in memory, and read again when its file changes."""

    def __init__(self, settings: TableSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._cached: tuple[tuple[int, ...], Table] | None = None

    def get(self) -> Table:
        with self._lock:
            version = self._version()
            if self._cached is None or self._cached[0] != version:
                self._cached = None  # frees the old table first
                self._cached = version, read_table(self._settings)
            return self._cached[1]

    def _version(self) -> tuple[int, ...]:
        try:
            status = self._settings.path.stat()
        except OSError:
            return ()  # the reader will say what is wrong
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
