"""The versions of each model in a folder, as the parties and the miner alike keep them.

`NAME.json` is the newest version, and `NAME.versions/N.json` are the earlier ones.
"""

import shutil
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Stored
from ppdt_core.limits import MAX_VERSIONS

Model = TypeVar("Model", bound=Stored)


class Heading(NamedTuple):
    """What tells one stored version from another."""

    number: int
    run: str
    identity: str
    parties: tuple[str, ...]


class VersionStore(Generic[Model]):
    def __init__(self, kind: type[Model], folder: Path, whose: str) -> None:
        self._kind, self._whose = kind, whose
        self.newest = Store[Model](kind, folder, whose)

    def folder(self, name: str) -> Path:
        return self.newest.path(name).with_suffix(".versions")

    def numbers(self, name: str) -> list[int]:
        """In rising order."""
        return sorted(self._places(name))

    def headings(self, name: str) -> list[Heading]:
        """Of the versions that can be read, newest first."""
        places = sorted(self._places(name).items(), reverse=True)
        return list(filter(None, (self.heading_at(*place) for _, place in places)))

    def has_damage(self, name: str) -> bool:
        if self.newest.has(name) and not self.heading_at(self.newest, name):
            return True
        return len(self.headings(name)) < len(self.numbers(name))

    def heading_at(self, store: Store[Model], key: str) -> Heading | None:
        """None if the file is gone or damaged. It is read again only once it has changed."""
        path = store.path(key)
        try:
            found = path.stat()
        except OSError:
            return None
        return _heading(self._kind, path, (found.st_ino, found.st_ctime_ns, found.st_size))

    def load(self, name: str, number: int | None = None) -> Model:
        """By default the newest."""
        if number is None:
            return self.newest.load(name)
        if place := self._places(name).get(number):
            store, key = place
            model = store.load(key)
            # A training may have put its successor in that place meanwhile.
            return model if model.number == number else self._earlier(name).load(str(number))
        self.newest.load(name)  # If the name is unknown or the file is damaged, say that instead.
        raise ConfigError(
            f"{self._whose} has no version {number} of {name}.",
            fix=f"Choose among {', '.join(map(str, self.numbers(name)))}.",
            shareable=True,
        )

    def save(self, name: str, model: Model) -> None:
        store, key = self.make_room(name, model.number)
        store.save(key, model)

    def make_room(self, name: str, number: int) -> tuple[Store[Model], str]:
        """Where that version belongs. Its predecessor is copied first, so it is never gone."""
        newest = self.heading_at(self.newest, name)
        if newest and newest.number > number:
            return self._earlier(name), str(number)
        if newest and newest.number < number:
            self.newest.copy(name, self._earlier(name), str(newest.number))
        return self.newest, name

    def delete(self, name: str, number: int) -> None:
        """If it was the newest, the one before it takes its place."""
        earlier, newest = self._earlier(name), self.heading_at(self.newest, name)
        earlier.delete(str(number))
        if newest is None or newest.number != number:
            return
        if others := self._earlier_numbers(name):
            earlier.move(str(max(others)), self.newest, name)
        else:
            self.newest.delete(name)

    def delete_all(self, name: str) -> None:
        if self.folder(name).exists():
            shutil.rmtree(self.folder(name))
        self.newest.delete(name)

    def _places(self, name: str) -> dict[int, tuple[Store[Model], str]]:
        # The newest is read first, since a training copies it before replacing it.
        newest, earlier = self.heading_at(self.newest, name), self._earlier(name)
        places = {number: (earlier, str(number)) for number in self._earlier_numbers(name)}
        return places | ({newest.number: (self.newest, name)} if newest else {})

    def _earlier(self, name: str) -> Store[Model]:
        return Store(self._kind, self.folder(name), self._whose, f"model {name}, version")

    def _earlier_numbers(self, name: str) -> list[int]:
        stems = (path.stem for path in self.folder(name).glob("*.json"))
        return [int(stem) for stem in stems if stem.isascii() and stem.isdigit()]


@lru_cache(maxsize=1024)
def _heading(kind: type[Stored], path: Path, _stamp: tuple[int, ...]) -> Heading | None:
    model = Store[Stored](kind, path.parent, "").find_intact(path.stem)
    if model is None:
        return None
    return Heading(model.number, model.run, model.training_identity, model.parties)


def surplus(numbers: Collection[int], wanted: Sequence[int]) -> list[int]:
    """The versions that must go to leave room for one more. The `wanted` stay, then the newest."""
    in_order = dict.fromkeys([*wanted, *sorted(numbers, reverse=True)])
    return sorted([number for number in in_order if number in numbers][MAX_VERSIONS - 1 :])


def with_version(model: str, number: int) -> str:
    """A model's name for people. Most models have only a first version, which goes unsaid."""
    return f"{model} (version {number})" if number > 1 else model
