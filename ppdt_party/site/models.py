"""This party's pieces of models. A new one replaces the old only once every party has stored it."""

import shutil
import threading
from collections.abc import Callable, Iterator, Sequence, Set
from functools import partial
from pathlib import Path
from typing import Annotated

from ppdt_core.errors import ConfigError, DataError, PpdtError, raised
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Piece
from ppdt_core.settings import Settings, readable_up_to
from ppdt_core.tables.keys import Key, rearranged, with_any_dates
from ppdt_core.tables.row_ids import as_integers, in_one_spelling
from ppdt_core.tables.table import IdFormat
from ppdt_party.site.dataset import Dataset

MAX_PENDING = 16
_changing = threading.RLock()


class TrainingIds(Settings):
    """Kept with each model, since the table may change while the model lives."""

    version: Annotated[int, readable_up_to(3)] = 3
    ids: tuple[str, ...]  # as the table had them
    id_format: IdFormat | None = None  # from version 2
    in_place: bool = False  # from version 2: they stayed in the engine, so `ids` is empty
    key: Key | None = None  # from version 3

    def finder(
        self, asked_as: Key, stated: Key, table: Callable[[], Dataset | None]
    ) -> Callable[[Sequence[str]], bool]:
        """Whether any of some IDs was trained on, as they were read at that time or are now.

        IDs that were stored without their `key` have the one that is `stated` for training.
        IDs in place are looked for in the training `table` as it is today.
        """
        forms = {self.id_format or IdFormat.EXACT, asked_as.id_format}
        if self.in_place:
            return partial(_may_have, table(), asked_as, forms)
        return _finder(self.ids, self.key or stated, asked_as, forms)


def _finder(
    ids: Sequence[str], key: Key, other_key: Key, forms: Set[IdFormat]
) -> Callable[[Sequence[str]], bool]:
    """Whether IDs that are written under `other_key` include one of these `ids`."""
    both = other_key.with_dates_of([key])

    def spellings(some: Sequence[str]) -> set[str]:
        # Earlier releases stored whole floats as 11.0, and a miner may still write them so.
        dated = with_any_dates(some, both)
        return {*dated, *as_integers(dated)}

    known_ids = spellings(rearranged(ids, key.names, both.names))
    known = {form: frozenset(in_one_spelling(known_ids, form)) for form in forms}

    def has_any(others: Sequence[str]) -> bool:
        asked = spellings(others)
        return any(not own.isdisjoint(in_one_spelling(asked, form)) for form, own in known.items())

    return has_any


def _may_have(table: Dataset | None, key: Key, forms: Set[IdFormat], ids: Sequence[str]) -> bool:
    if table is None or not table.outline.ids:
        return True
    return any(map(_finder(ids, key, Key.of(table.outline), forms), table.id_batches()))


class Models:
    """A piece is first pending, under its run's ID, beside the one that is in use."""

    def __init__(self, folder: Path, state: Path, party: str) -> None:
        self._folder, self._ids_folder, self._party = folder, state / "training-ids", party
        self.in_use = Store[Piece](Piece, folder, party)

    def load(self, name: str) -> Piece:
        if self.pending(name) and not self.in_use.has(name):
            raise ConfigError(
                f"The training of {name} was not finished at {self._party}.",
                fix="The analyst can finish it by using the model, or with `train --resume`.",
                shareable=True,
            )
        return self.in_use.load(name)

    def has(self, name: str) -> bool:
        return self.in_use.has(name) or bool(self.pending(name))

    def pending(self, name: str) -> list[str]:
        """The runs whose pieces wait for word from the other parties, oldest first."""
        return self._pending(name).names()

    def readable(self, name: str) -> list[Piece]:
        """Every piece of that name, in use or pending."""
        found = [self.in_use.find_intact(name)]
        found += map(self._pending(name).find_intact, self.pending(name))
        return [piece for piece in found if piece]

    def of_run(self, name: str, run: str) -> Piece:
        """The piece that this run left pending, or else the one in use."""
        with _changing:
            return self._pending(name).load(run) if run in self.pending(name) else self.load(name)

    def stage(self, name: str, piece: Piece, ids: TrainingIds) -> None:
        store, key = self._ids(name, piece)
        with _changing:
            store.save(key, ids)
            self._pending(name).save(piece.run, piece)

    def adopt(self, name: str, piece: Piece) -> None:
        """Put a pending piece to use, and drop those that it replaces."""
        with _changing:
            if piece.run not in (runs := self.pending(name)):
                if self.in_use.load(name).identity == piece.identity:
                    return
                raise ConfigError(
                    f"At {self._party}, a later training has replaced this one of {name}.",
                    fix="Use that model, or train again.",
                    shareable=True,
                )
            self._pending(name).move(piece.run, self.in_use, name)
            for run in runs[: runs.index(piece.run)]:
                self._pending(name).delete(run)
            if not self.pending(name):
                shutil.rmtree(self._pending_folder(name), ignore_errors=True)
            self._drop_ids(name, but=self.readable(name))

    def trained_ids(self, name: str, piece: Piece) -> TrainingIds:
        store, key = self._ids(name, piece)
        return store.load(key)

    def forget(self, name: str) -> None:
        self.in_use.delete(name)
        self._drop_ids(name, but=())
        for folder in (self._pending_folder(name), self._ids_folder / f"{name}.trainings"):
            if folder.exists():
                shutil.rmtree(folder)

    def require_writable(self) -> None:
        self.in_use.require_writable()
        self._ids_store(self._ids_folder).require_writable()

    def damage(self) -> Iterator[PpdtError]:
        for name in self.in_use.names():
            for error in raised(self._load_all, name):
                fix = f"{error.fix} Or remove it: ppdt-party withdraw party.yaml {name} --delete"
                yield DataError(error.cause, fix=fix)

    def _load_all(self, name: str) -> None:
        for piece in (self.in_use.load(name), *map(self._pending(name).load, self.pending(name))):
            self.trained_ids(name, piece)

    def _pending(self, name: str) -> Store[Piece]:
        return Store(Piece, self._pending_folder(name), self._party)

    def _pending_folder(self, name: str) -> Path:
        return self.in_use.path(name).with_suffix(".pending")

    def _ids(self, name: str, piece: Piece) -> tuple[Store[TrainingIds], str]:
        """They go by the training's identity, so that no piece can get another's."""
        if piece.identity is None:
            return self._ids_store(self._ids_folder), name
        return self._ids_store(self._ids_folder / f"{name}.trainings"), piece.identity

    def _drop_ids(self, name: str, *, but: Sequence[Piece]) -> None:
        self._ids_store(self._ids_folder).delete(name)
        store = self._ids_store(self._ids_folder / f"{name}.trainings")
        for identity in set(store.names()) - {piece.identity or "" for piece in but}:
            store.delete(identity)

    def _ids_store(self, folder: Path) -> Store[TrainingIds]:
        return Store(TrainingIds, folder, self._party, "list of training IDs")
