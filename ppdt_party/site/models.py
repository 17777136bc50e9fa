"""This party's pieces of models. A new version counts only once every party has stored it.

A new version is first stored as pending, and becomes `NAME.json` once all parties have it. If that
last step is missed, the first run that uses the version completes it. Until then the steward's
commands warn, and reach it only with --version.
"""

import shutil
import threading
from collections.abc import Callable, Iterator, Sequence, Set
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError, DataError, PpdtError, raised
from ppdt_core.jobs.model_versions import Heading, VersionStore, surplus
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Piece
from ppdt_core.settings import Settings, readable_up_to
from ppdt_core.tables.keys import Key, rearranged, with_any_dates
from ppdt_core.tables.row_ids import as_integers, in_one_spelling
from ppdt_core.tables.table import IdFormat
from ppdt_party.site.dataset import Dataset

MAX_PENDING = 16
_changing = threading.RLock()


Finder = Callable[[Sequence[str]], NDArray[np.bool_]]  # a bit for each of some IDs


class TrainingIds(Settings):
    """Kept with each model, since the table may change while the model lives."""

    version: Annotated[int, readable_up_to(3)] = 3
    ids: tuple[str, ...]  # as the table had them
    id_format: IdFormat | None = None  # from version 2
    in_place: bool = False  # from version 2: they stayed in the engine, so `ids` is empty
    key: Key | None = None  # from version 3

    def finder(self, asked_as: Key, stated: Key, table: Callable[[], Dataset | None]) -> Finder:
        """Which of some IDs were trained on, as they were read at that time or are now.

        IDs that were stored without their `key` have the one that is `stated` for training.
        IDs in place are looked for in the training `table` as it is today.
        """
        forms = {self.id_format or IdFormat.EXACT, asked_as.id_format}
        never_has_ids = self.key and not self.key.names and not asked_as.names
        if self.in_place and not never_has_ids:
            return partial(_may_have, table(), asked_as, forms)
        return _finder(self.ids, self.key or stated, asked_as, forms)


def _finder(ids: Sequence[str], key: Key, other_key: Key, forms: Set[IdFormat]) -> Finder:
    """Which of some IDs that are written under `other_key` are among these `ids`."""
    both = other_key.with_dates_of([key])

    def spellings(some: Sequence[str]) -> list[str]:
        """All the IDs in one spelling, then all in the next, and so on."""
        # Earlier releases stored whole floats as 11.0, and a miner may still write them so.
        dated = with_any_dates(some, both)
        return [*dated, *as_integers(dated)]

    known_ids = set(spellings(rearranged(ids, key.names, both.names)))
    known = {form: frozenset(in_one_spelling(known_ids, form)) for form in forms}

    def are_known(others: Sequence[str]) -> NDArray[np.bool_]:
        asked, found = spellings(others), np.zeros(len(others), np.bool_)
        for form, own in known.items():
            hits = [n for n, each in enumerate(in_one_spelling(asked, form)) if each in own]
            found[[n % len(others) for n in hits]] = True
        return found

    return are_known


def _may_have(
    table: Dataset | None, key: Key, forms: Set[IdFormat], ids: Sequence[str]
) -> NDArray[np.bool_]:
    if table is None or not table.outline.ids:
        return np.ones(len(ids), np.bool_)
    found = np.zeros(len(ids), np.bool_)
    for batch in table.id_batches():
        found |= _finder(batch, Key.of(table.outline), key, forms)(ids)
    return found


class Models:
    """A piece is first pending, under its run's ID, and then becomes the newest version."""

    def __init__(self, folder: Path, state: Path, party: str) -> None:
        self._ids_folder, self._party = state / "training-ids", party
        self._versions = VersionStore(Piece, folder, party)
        self.newest = self._versions.newest

    def load(self, name: str, number: int | None = None) -> Piece:
        """By default the newest that is finished. A version's number also finds a pending one."""
        if number is not None and number not in self._versions.numbers(name):
            for each in self.unfinished(name):
                if each.number == number:
                    return self._pending(name).load(each.run)
        if self.pending(name) and not self.newest.has(name):
            raise ConfigError(
                f"The training of {name} was not finished at {self._party}.",
                fix="The analyst can finish it by using the model, or with `train --resume`.",
                shareable=True,
            )
        return self._versions.load(name, number)

    def has(self, name: str) -> bool:
        return self.newest.has(name) or bool(self._versions.numbers(name) or self.pending(name))

    def pending(self, name: str) -> list[str]:
        """The runs whose pieces wait for word from the other parties, oldest first."""
        return self._pending(name).names()

    def finished(self, name: str) -> list[Heading]:
        """Newest first."""
        return self._versions.headings(name)

    def unfinished(self, name: str) -> list[Heading]:
        """Newest first. Several attempts at one version have the same number."""
        store = self._pending(name)
        found = (self._versions.heading_at(store, run) for run in reversed(store.names()))
        return list(filter(None, found))

    def headings(self, name: str) -> list[Heading]:
        with _changing:
            return [*self.unfinished(name), *self.finished(name)]

    def readable(self, name: str) -> list[Piece]:
        """Every piece of that name, finished or pending."""
        with _changing:
            return [self.of_run(name, each.run) for each in self.headings(name)]

    def next_number(self, name: str) -> int:
        return max(self._versions.numbers(name), default=0) + 1

    def has_later_versions(self, name: str) -> bool:
        """Whether there is any but a first, so that a command should name the one that it means."""
        return any(each.number > 1 for each in self.headings(name))

    def of_run(self, name: str, run: str) -> Piece:
        """The piece that this run left, or else the newest."""
        with _changing:
            if run in self.pending(name):
                return self._pending(name).load(run)
            numbers = (each.number for each in self.finished(name) if each.run == run)
            return self.load(name, next(numbers, None))

    def stage(self, name: str, piece: Piece, ids: TrainingIds) -> None:
        store, key = self._ids(name, piece)
        with _changing:
            store.save(key, ids)
            self._pending(name).save(piece.run, piece)

    def drop_surplus(self, name: str, piece: Piece, wanted: Sequence[int]) -> list[int]:
        """Keep within the limit now that the `piece` is staged. Returns the versions that went."""
        with _changing:
            numbers = {*self._versions.numbers(name), *(e.number for e in self.unfinished(name))}
            dropped = surplus(numbers - {piece.number}, wanted)
            for number in dropped:
                self.delete(name, number)
        return dropped

    def adopt(self, name: str, piece: Piece) -> None:
        """Finish a pending piece, and settle those that were staged before it.

        One with a lower number of its own only missed `Finish`. The rest are failed attempts.
        """
        with _changing:
            if piece.run not in (runs := self.pending(name)):
                if piece.training_identity in {each.identity for each in self.finished(name)}:
                    return
                raise ConfigError(
                    f"At {self._party}, a later training has replaced this one of {name}.",
                    fix="Use that model, or train again.",
                    shareable=True,
                )
            store, earlier = self._pending(name), runs[: runs.index(piece.run)]
            store.move(piece.run, *self._versions.make_room(name, piece.number))
            for each in self.unfinished(name):
                is_new = each.number not in self._versions.numbers(name)
                if each.run in earlier and each.number < piece.number and is_new:
                    store.move(each.run, *self._versions.make_room(name, each.number))
            for run in earlier:
                store.delete(run)
            self._tidy(name)

    def trained_ids(self, name: str, piece: Piece) -> TrainingIds:
        store, key = self._ids(name, piece)
        return store.load(key)

    def delete(self, name: str, number: int) -> None:
        with _changing:
            self._versions.delete(name, number)
            for each in self.unfinished(name):
                if each.number == number:
                    self._pending(name).delete(each.run)
            self._tidy(name)

    def forget(self, name: str) -> None:
        self._versions.delete_all(name)
        self._ids_store(self._ids_folder).delete(name)
        for folder in (self._pending_folder(name), self._ids_folder / f"{name}.trainings"):
            if folder.exists():
                shutil.rmtree(folder)

    def require_writable(self) -> None:
        self.newest.require_writable()
        self._ids_store(self._ids_folder).require_writable()

    def damage(self) -> Iterator[PpdtError]:
        for name in self.newest.names():
            removal = f"Or remove it: ppdt-party withdraw party.yaml {name} --delete"
            for error in raised(self._load_latest, name):
                yield DataError(error.cause, fix=f"{error.fix} {removal}")
            for number in self._versions.numbers(name)[:-1]:
                for error in raised(self._load_version, name, number):
                    yield DataError(error.cause, fix=f"{error.fix} {removal} --version {number}")

    def _load_latest(self, name: str) -> None:
        for piece in (self.newest.load(name), *map(self._pending(name).load, self.pending(name))):
            self.trained_ids(name, piece)

    def _load_version(self, name: str, number: int) -> None:
        self.trained_ids(name, self._versions.load(name, number))

    def _pending(self, name: str) -> Store[Piece]:
        return Store(Piece, self._pending_folder(name), self._party)

    def _pending_folder(self, name: str) -> Path:
        return self.newest.path(name).with_suffix(".pending")

    def _ids(self, name: str, piece: Piece) -> tuple[Store[TrainingIds], str]:
        """They go by the training's identity, so that no piece can get another's."""
        if piece.identity is None:
            return self._ids_store(self._ids_folder), name
        return self._ids_store(self._ids_folder / f"{name}.trainings"), piece.identity

    def _tidy(self, name: str) -> None:
        """Drop the IDs of the trainings that are gone, unless a damaged file may be one's."""
        if not self.pending(name):
            shutil.rmtree(self._pending_folder(name), ignore_errors=True)
        if self._versions.has_damage(name):
            return
        kept = self.headings(name)
        if all(each.identity != each.run for each in kept):  # None is of the first release.
            self._ids_store(self._ids_folder).delete(name)
        store = self._ids_store(self._ids_folder / f"{name}.trainings")
        for identity in set(store.names()) - {each.identity for each in kept}:
            store.delete(identity)

    def _ids_store(self, folder: Path) -> Store[TrainingIds]:
        return Store(TrainingIds, folder, self._party, "list of training IDs")
