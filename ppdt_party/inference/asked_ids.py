"""The IDs that a miner asks about, as this party's table would write them."""

from collections.abc import Sequence
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import ConfigError
from ppdt_core.tables.keys import Key, common_order, key_names, listing, rearranged, with_iso_dates
from ppdt_party.mpc.link import Link


class OwnIds(NamedTuple):
    """With their parts in this party's order."""

    in_iso: Sequence[str]
    as_written: Sequence[str]  # for a party that has dates in its IDs, but takes them for text
    unclear: Sequence[int] = ()  # the records whose date could be read in two ways


class AskedIds:
    def __init__(self, link: Link, owners: Sequence[str], own: Key, columns: Sequence[str]) -> None:
        """Stop the run unless all the owners will take an ID for the same record.

        `columns` are the miner's names for the parts of its IDs, if it gave any.

        Gives: each owner, its id_format, its ID columns' names if it has several, and how it
        spells any dates in them.
        Learns: each owner, everyone's.
        """
        told = link.tell_each_other(owners, catalogue.general.STATUS, own, Key)
        self.key, self._columns = own.with_dates_of(told.values()), key_names(columns)
        names = {party: key.names for party, key in told.items() if key.names}
        if len(columns) > 1:
            common_order({"the request": self._columns, **names})
        elif order := common_order(names):
            raise ConfigError(
                "The parties list their ID columns in different orders, so an ID that does not "
                f"name its parts may mean several records: {listing(names)}.",
                fix=f"Give the IDs as a table, and name its columns: --id {','.join(order)}. "
                "In Python, pass id_columns.",
                shareable=True,
            )

    def as_own(self, ids: Sequence[str], *, are_unrelated: bool) -> OwnIds:
        """Among IDs from one source, as in a table, a day above 12 settles how all are read."""
        ordered = rearranged(ids, self._columns, self.key.names)
        sources = [[each] for each in ordered] if are_unrelated else [ordered]
        in_iso = [each for source in sources for each in with_iso_dates(source, self.key)]
        unclear = [record for record, each in enumerate(in_iso) if each is None]
        return OwnIds([each or "" for each in in_iso], ordered, unclear)
