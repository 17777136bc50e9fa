"""Matching the parties' rows by ID.

Under hidden matching a party does not know which of its rows are common. It therefore takes its
categories, bins, thresholds and scales from its whole table, and a bin, category or class may have
no common row. One tree is the plain trainer's on the joined common rows followed by each party's
other rows, which have no class. Boosted trees are the plain trainer's on the common rows, with
those bins. Each party records all its IDs as trained on, so that a later refusal to predict says
nothing about the other parties' tables.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.filesize import decimal

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import ConfigError, DataError, RefusedError
from ppdt_core.jobs.policy import refusal
from ppdt_core.tables.keys import Key, common_order, listing
from ppdt_core.tables.table import Table
from ppdt_party.matching.slots import Progress, SetSize, Slots, all_same
from ppdt_party.mpc.cipher.intersection import Intersection, all_equal
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.roster import Roster
from ppdt_party.site.ids import Index, index_of

log = logging.getLogger(__name__)

# The memory that hidden matching takes.
_FIXED_BYTES = 200_000_000
_BYTES_PER_ID = 560
_BYTES_PER_CELL = 16


def agree_on_ids(link: Link, roster: Roster, table: Table) -> Roster:
    """Stop the run unless the owners' IDs can be compared. The result has their columns' order.

    Gives: each owner, its id_format, its ID columns' names if it has several, and how it spells
    any dates in them.
    Learns: each owner, everyone's.
    """
    told = link.tell_each_other(roster.owners, catalogue.general.STATUS, Key.of(table), Key)
    if len({key.id_format for key in told.values()}) > 1:
        raise ConfigError(
            "The parties' id_format differs, so equal IDs might not match: "
            f"{', '.join(f'{party} has {key.id_format}' for party, key in told.items())}.",
            fix="Give table.id_format the same value in every party.yaml.",
            shareable=True,
        )
    names = {party: key.names for party, key in told.items()}
    order = common_order(names)
    if not order and len(set(names.values())) > 1:
        log.info("The ID columns are matched by their place: %s.", listing(names))
    return replace(roster, id_order=order)


@dataclass(frozen=True)
class Matcher:
    """Finds the records that every owner has.

    With an `engine` it uses oblivious transfer (`Slots`). Without one it uses the cipher ring
    (`Intersection`), which also shows the first party how the sets overlap.
    """

    link: Link
    roster: Roster
    engine: Engine | None
    progress: Progress
    memory_limit: int
    admit: Callable[[int], None]  # is given the number of common IDs, and raises to refuse it

    def count(self, table: Table) -> "Common":
        """Count the common IDs, and check that number against every policy.

        Gives: each owner, its IDs.
        Learns: each owner, the size of each set and of their intersection, but not its members.
        With an engine, the sets' sizes are rounded up.
        """
        index = self._index(table)
        common: Slots | Intersection | None
        if self.sets_are_equal(table):
            common = None
        elif self.engine:
            common = Slots(self.engine, self._seed, index.ids, [], self.progress)
        else:
            members = [each.encode() for each in index.ids]
            row = self.link.applicable(catalogue.commutative.ID_SETS, catalogue.general.ID_COUNTS)
            common = Intersection(self.link, self.roster.owners, members, row)
        size = common.size if common else table.rows
        self._require_allowed_size(size, table)
        return Common(size, index.rows, common)

    def hide(
        self, table: Table, columns: Sequence[NDArray[np.uint16]], *, pads: bool = True
    ) -> Slots:
        """Match the records without telling anyone which they are.

        Gives: each owner, its IDs and its `columns`, which are in the table's order.
        Learns: each owner, everyone's numbers of IDs and columns, and the number of common IDs.
        If it `pads`, each party's number of IDs is rounded up.
        """
        assert self.engine is not None  # The options allow hidden matching only under `shares`.
        index = self._index(table)
        own = [column[index.rows] for column in columns]
        slots = Slots(
            self.engine, self._seed, index.ids, own, self.progress, self._require_memory, pads=pads
        )
        self._require_allowed_size(slots.size, table)
        require_some(slots.size)
        return slots

    def sets_are_equal(self, table: Table) -> bool:
        """Whether all the owners have the same IDs, in which case no matching is needed.

        Gives: each owner, a digest of its IDs.
        Learns: each owner, the answer. If it is yes, each party's number of IDs is the common one.
        """
        digest = self._index(table).digest
        if self.engine:
            return all_same(self.engine, self._seed, digest)
        row = self.link.applicable(catalogue.commutative.ID_SETS, catalogue.general.ID_COUNTS)
        return all_equal(self.link, self.roster.owners, digest, row)

    def _index(self, table: Table) -> Index:
        return index_of(self.link.me, table, self.roster.id_order)

    @property
    def _seed(self) -> bytes:
        return self.roster.identity.encode()

    def _require_memory(self, sets: Mapping[str, SetSize]) -> None:
        """Hidden matching holds every party's cells, before a training estimates its own memory."""
        me = self.link.me
        cells = sum(each.ids * each.columns for each in sets.values())
        require_memory_to_hide(me, sets[me].ids, cells, self.memory_limit)

    def _require_allowed_size(self, size: int, table: Table) -> None:
        """Every party applies the strictest policy, so that none reports too small an overlap."""
        _log_share(size, table.rows)
        least, party = self.roster.least_overlap
        if least > 1 and size < least:
            raise small_overlap_refusal(party, least)
        self.admit(size)


class Common(NamedTuple):
    """IDs that have been counted, and have passed every policy's min_overlap."""

    size: int
    own_rows: NDArray[np.intp]  # all of this party's rows, in the order of their IDs
    counted: Slots | Intersection | None  # None if every party has the same IDs

    def rows(self) -> NDArray[np.intp]:
        """This party's rows for the common IDs, in the order of the IDs.

        Learns: each owner, which IDs are common.
        """
        if self.counted is None:
            return self.own_rows
        return self.own_rows[self.counted.members()]


def small_overlap_refusal(party: str, least: int) -> RefusedError:
    return refusal(
        party,
        "min_overlap",
        f"the parties have fewer than {least:,} IDs in common",
        "If more should match, have the stewards compare their IDs in `ppdt-party check`; see "
        "table.id_format, and `date` under table.columns. Otherwise every party's min_overlap must "
        "allow so few.",
    )


def require_memory_to_hide(me: str, own_ids: int, cells: int, limit: int) -> None:
    needed = _FIXED_BYTES + _BYTES_PER_ID * own_ids + _BYTES_PER_CELL * cells
    if needed > limit:
        raise RefusedError(
            f"{me} would need about {decimal(needed)} of memory for --match hidden, "
            f"and its limit is {decimal(limit)}.",
            fix="Use fewer rows or columns, or raise memory_limit in its party.yaml.",
            shareable=True,
        )


def require_some(size: int) -> None:
    if not size:
        raise DataError(
            "No ID is in every party's table.",
            fix="Check that table.id names the same identifier everywhere, in as many columns, "
            "and in one order if their names differ. State any column of dates as `date` under "
            "table.columns at every party. For other spellings set table.id_format: without it, "
            "007 is not 7.",
            shareable=True,
        )


def _log_share(common: int, own: int) -> None:
    matched = f"{common:,} of this party's {own:,} IDs ({common / own:.1%}) are at every party."
    if common == own:
        log.info("%s", matched)
    else:
        log.warning(
            "%s If that is too few, compare their spelling; see table.id_format, and `date` under "
            "table.columns.",
            matched,
        )
