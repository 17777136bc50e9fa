"""A folder of models or other records, each a JSON file that is replaced whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import UnionType
from typing import Generic, TypeVar

from pydantic import ValidationError

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.jobs.job import checked_name
from ppdt_core.settings import Settings, adapter

Record = TypeVar("Record", bound=Settings)

CANNOT_STORE = "cannot store"  # A miner that finds these words in a failure advises --resume.


class Store(Generic[Record]):
    """Errors say `whose` store it is and leave out the folder, so a daemon may repeat them."""

    def __init__(
        self, kind: type[Record] | UnionType, folder: Path, whose: str, noun: str = "model"
    ) -> None:
        self._kind = kind
        self._folder = folder
        self._whose = whose
        self._noun = noun

    def names(self) -> list[str]:
        """Oldest first."""
        paths = sorted(self._folder.glob("*.json"), key=lambda path: path.stat().st_mtime_ns)
        return [path.stem for path in paths]

    def path(self, name: str) -> Path:
        return self._folder / f"{checked_name(name, 'model')}.json"

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path(name))

    def find(self, name: str) -> Record | None:
        return self.load(name) if self.has(name) else None

    def find_intact(self, name: str) -> Record | None:
        """For callers to whom a damaged file is as good as none."""
        try:
            return self.find(name)
        except DataError:
            return None

    def delete(self, name: str) -> None:
        if self.has(name):
            self.path(name).unlink(missing_ok=True)

    def require_room(self, name: str, *, overwrite: bool) -> None:
        if self.has(name) and not overwrite:
            self.load(name)  # if it is damaged, say that instead
            raise ConfigError(
                f"{self._whose} already has a model named {name}.",
                fix="Choose another name, or add --overwrite.",
                shareable=True,
            )

    def require_writable(self) -> None:
        with self._storing():
            try_writing(self._folder)

    def save(self, name: str, record: Record) -> None:
        with self._storing():
            write_atomically(self.path(name), record.model_dump_json(exclude_none=True))

    def move(self, name: str, target: "Store[Record]", new_name: str) -> None:
        with self._storing():
            target.path(new_name).parent.mkdir(parents=True, exist_ok=True)
            _replace(self.path(name), target.path(new_name))

    def copy(self, name: str, target: "Store[Record]", new_name: str) -> None:
        with self._storing():
            write_atomically(target.path(new_name), self.path(name).read_text(encoding="utf-8"))

    def load(self, name: str) -> Record:
        try:
            record: Record = adapter(self._kind).validate_json(self.path(name).read_bytes())
        except FileNotFoundError:
            raise ConfigError(
                f"{self._whose} has no {self._noun} named {name}.",
                fix="Check the name, or train it first.",
                shareable=True,
            ) from None
        except (OSError, ValidationError):
            raise DataError(
                f"{self._whose} cannot read its file of the {self._noun} {name}: it is "
                "damaged, or from a later release.",
                fix="Restore the file, or upgrade ppdt.",
                shareable=True,
            ) from None
        return record

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(
                f"{self._whose} {CANNOT_STORE} the {self._noun}: {error.strerror}.",
                fix="Check the folder's permissions and free space.",
                shareable=True,
            ) from None


def try_writing(folder: Path) -> None:
    """Raise OSError unless a file could be written there. It leaves nothing behind."""
    existing = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    with tempfile.TemporaryFile(dir=existing, buffering=0) as file:
        file.write(b"\0")


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        _replace(Path(temporary), path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    source.replace(target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # or a power cut could undo a charge
    finally:
        os.close(folder)
