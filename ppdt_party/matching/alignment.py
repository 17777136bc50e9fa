"""Matching the parties' rows by ID."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.filesize import decimal

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.errors import ConfigError, DataError, RefusedError
from ppdt_core.jobs.policy import refusal
from ppdt_core.tables.table import IdFormat, Table
from ppdt_party.matching.slots import Progress, SetSize, Slots, all_same
from ppdt_party.mpc.cipher.intersection import Intersection, all_equal
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.roster import Roster
from ppdt_party.site.ids import index_of

log = logging.getLogger(__name__)

_FIXED_BYTES, _BYTES_PER_ID, _BYTES_PER_CELL = 200_000_000, 560, 16


def require_one_id_format(link: Link, roster: Roster, form: IdFormat | None) -> None:
    """Gives: each owner, its id_format. Learns: each owner, everyone's."""
    told = link.tell_each_other(roster.owners, Disclosure.JOB, form or IdFormat.EXACT, IdFormat)
    if len(set(told.values())) > 1:
        raise ConfigError(
            "The parties' id_format differs, so equal IDs might not match: "
            f"{', '.join(f'{party} has {each}' for party, each in told.items())}.",
            fix="Give table.id_format the same value in every party.yaml.",
            shareable=True,
        )


@dataclass(frozen=True)
class Matcher:
    """On oblivious transfer, or without an `engine` on the cipher ring, which shows more."""

    link: Link
    roster: Roster
    engine: Engine | None
    progress: Progress
    memory_limit: int

    def count(self, table: Table) -> "Common":
        """Gives: each owner, its IDs. Learns: as `Slots`, or on the ring as `Intersection`."""
        index, owners = index_of(self.link.me, table), self.roster.owners
        common: Slots | Intersection | None
        if self.sets_are_equal(table):
            common = None
        elif self.engine:
            common = Slots(self.engine, self._seed, index.ids, [], self.progress)
        else:
            members = [each.encode() for each in index.ids]
            common = Intersection(self.link, owners, members, Disclosure.ID_SETS)
        size = common.size if common else table.rows
        self._allow(size, table)
        return Common(size, index.rows, common)

    def hide(self, table: Table, columns: Sequence[NDArray[np.uint16]]) -> Slots:
        """Gives and learns: as `Slots`. `columns` are in the table's order."""
        assert self.engine is not None  # the options allow it only under `shares`
        index = index_of(self.link.me, table)
        own = [column[index.rows] for column in columns]
        slots = Slots(self.engine, self._seed, index.ids, own, self.progress, self._require_memory)
        self._allow(slots.size, table)
        require_some(slots.size)
        return slots

    def sets_are_equal(self, table: Table) -> bool:
        """That follows from the sizes which matching gives, and spares it."""
        digest = index_of(self.link.me, table).digest
        if self.engine:
            return all_same(self.engine, self._seed, digest)
        return all_equal(self.link, self.roster.owners, digest, Disclosure.ID_SETS)

    @property
    def _seed(self) -> bytes:
        return self.roster.identity.encode()

    def _require_memory(self, sets: Mapping[str, SetSize]) -> None:
        """Every cell goes through the stores, long before a training's own estimate."""
        me, cells = self.link.me, sum(each.ids * each.columns for each in sets.values())
        needed = _FIXED_BYTES + _BYTES_PER_ID * sets[me].ids + _BYTES_PER_CELL * cells
        if needed > self.memory_limit:
            raise RefusedError(
                f"{me} would need about {decimal(needed)} of memory for --match hidden, "
                f"and its limit is {decimal(self.memory_limit)}.",
                fix="Use fewer rows or columns, or raise memory_limit in its party.yaml.",
                shareable=True,
            )

    def _allow(self, size: int, table: Table) -> None:
        """All apply the strictest policy, so none tells the miner a size that is too small."""
        _log_share(size, table.rows)
        least, party = self.roster.least_overlap
        if least > 1 and size < least:
            reason = f"the parties have fewer than {least:,} IDs in common"
            raise refusal(party, "min_overlap", reason)


class Common(NamedTuple):
    """IDs that have been counted, and have passed every policy's min_overlap."""

    size: int
    own_rows: NDArray[np.intp]  # all of them, in the order of their IDs
    counted: Slots | Intersection | None  # None if every party has the same IDs

    def rows(self) -> NDArray[np.intp]:
        """This party's, in the order of the IDs. Learns: each owner, which IDs are common."""
        if self.counted is None:
            return self.own_rows
        return self.own_rows[self.counted.members(Disclosure.COMMON_IDS)]


def require_some(size: int) -> None:
    if not size:
        raise DataError(
            "No ID is in every party's table.",
            fix="Check that table.id names the same identifier everywhere, spelled the same "
            "way or under a table.id_format: without one, 007 is not 7.",
            shareable=True,
        )


def _log_share(common: int, own: int) -> None:
    matched = f"{common:,} of this party's {own:,} IDs ({common / own:.1%}) are at every party."
    if common == own:
        log.info("%s", matched)
    else:
        log.warning("%s If that is too few, compare their spelling; see table.id_format.", matched)
