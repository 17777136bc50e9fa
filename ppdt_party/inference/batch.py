"""One batch of a prediction at one owner: where each record's values are, or why it is withheld.

A record that the model was trained on is refused alone, and the rest of the batch is answered. With
vertical boosted trees the other parties notice nothing, since the holders open zeros for it. With
one vertical tree the record does not start down the tree, as if a party lacked it. A party that
knows that nobody lacks the record can then tell that it was refused or unreadable.

Values that come with a record go only to the party that they are for, which logs none of them. The
other parties are told which records have values, and for whom.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter, ValidationError

from ppdt_core.errors import PpdtError, RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.statuses import Fault, Problem
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition
from ppdt_core.limits import MAX_VALUES_BYTES
from ppdt_core.model.given_values import GivenValuesReader, Row, UnreadableValuesError, followed_by
from ppdt_core.model.table_columns import TableColumns
from ppdt_core.tables.keys import Key
from ppdt_core.tables.table import MISSING, Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.asked_ids import OwnIds
from ppdt_party.site.ids import require_ids
from ppdt_party.site.lookup import BAD_ROWS, NoRow, look_up
from ppdt_party.site.models import Finder
from ppdt_party.site.site import Site
from ppdt_party.site.warnings import count_for_miner

log = logging.getLogger(__name__)

_Finite = Annotated[float, Field(allow_inf_nan=False)]
_VALUES = TypeAdapter(dict[str, str | bool | int | _Finite | None])


@dataclass(frozen=True, eq=False)
class Batch:
    table: Table  # only the rows of this batch, whether they were looked up or given
    rows: NDArray[np.intp]  # each record's row there, or MISSING
    problems: Mapping[int, Problem]  # of the records that this party withholds
    notes: Sequence[str] = ()  # for the miner, about its prediction table

    @property
    def withheld(self) -> NDArray[np.bool_]:
        found = np.zeros(len(self.rows), np.bool_)
        found[list(self.problems)] = True
        return found


class Batches:
    """Nothing here leaves the party."""

    def __init__(self, site: Site, piece: Piece, job: Job, barring_values: Sequence[str]) -> None:
        """`barring_values` are the parties that do not list the miner under `predict_values`."""
        self._site, self._piece, self._barring_values = site, piece, barring_values
        self._features = list(piece.forest.features().values())
        self._is_horizontal = piece.partition is Partition.HORIZONTAL
        # A party without a test needs no records, unless only it might know that an ID exists.
        self._looks_up = bool(self._is_horizontal or self._features or job.unknown_as_missing)
        self._takes_ids = not self._looks_up  # until `key` has found a table to look in

    def key(self) -> Key | None:
        """How the prediction table writes its IDs, if this party needs one and has one.

        Without any table, it can still score the records that come with its values.
        """
        site = self._site
        if not self._looks_up or (site.table_is_removed and not site.has_prediction_table):
            return None
        table = site.tables.prediction(self._piece)
        self._takes_ids = self._is_horizontal or bool(table.ids)
        return Key.of(table)

    def require_answerable(self, records: int, given: Sequence[wire.Given]) -> None:
        """The checks that look at no record. They come before the charge, so a failure is free."""
        me = self._site.name
        owners = _owners_of_values(given, records, me).values()
        with_values = sum(self._is_horizontal or party == me for party in owners)
        if not self._takes_ids and with_values < records:
            require_ids(me, self._site.tables.prediction(self._piece))

    def of(self, ids: OwnIds, given: Sequence[wire.Given], is_refused: Finder) -> Batch:
        """`is_refused` finds the IDs that the policy bars, since the model was trained on them."""
        me, count = self._site.name, len(ids.in_iso)
        owners = _owners_of_values(given, count, me)
        # A horizontal record with values uses nobody's row, so its ID is only a label.
        by_id = np.ones(count, np.bool_)
        by_id[list(owners)] = not self._is_horizontal
        problems = self._problems_of_ids(ids, by_id, is_refused)
        if self._barring_values:
            barring = " and ".join(self._barring_values)
            problems |= dict.fromkeys(owners, Problem(Fault.REFUSED, barring, "predict_values"))

        own = {}
        for each in given:
            if each.party == me and each.record not in problems:
                try:
                    own[each.record] = self._read(each.values)
                except UnreadableValuesError as error:
                    problems[each.record] = Problem(Fault.BAD_VALUES, me, str(error))

        # A refused record is looked up too, so that the time taken does not show the refusal.
        by_id[[record for record, party in owners.items() if party == me]] = False
        rows, table = np.full(count, MISSING, np.intp), None
        notes: Sequence[str] = ()
        if self._looks_up and by_id.any():
            wanted, spellings = np.flatnonzero(by_id), (ids.in_iso, ids.as_written)
            in_iso, as_written = ([each[k] for k in wanted.tolist()] for each in spellings)
            whole = self._site.tables.prediction(self._piece, in_iso)
            if self._is_horizontal and not whole.ids:  # Another site may have these IDs.
                notes = [f"{me}'s table has no ID column, so no ID is found there."]
            else:
                found = look_up(me, whole, in_iso, as_written)
                for place in np.flatnonzero(found.are_bad):
                    detail = BAD_ROWS[NoRow(found.reasons[place])]
                    problems.setdefault(int(wanted[place]), Problem(Fault.BAD_ROW, me, detail))
                has_row = found.rows != MISSING
                table = whole.at(found.rows[has_row])
                rows[wanted[has_row]] = np.arange(table.rows)
                notes = count_for_miner(me, "prediction_table", whole.warnings)
        elif not self._looks_up:
            rows[by_id] = 0
        if own or table is None:
            table = followed_by(table, list(own.values()), self._features)
            rows[list(own)] = np.arange(table.rows - len(own), table.rows)
        rows[list(problems)] = MISSING
        return Batch(table, rows, problems, notes)

    def _problems_of_ids(
        self, ids: OwnIds, are_used: NDArray[np.bool_], is_refused: Finder
    ) -> dict[int, Problem]:
        refused = is_refused(ids.in_iso)
        if ids.as_written != ids.in_iso:
            refused = refused | is_refused(ids.as_written)
        problems = dict.fromkeys(
            np.flatnonzero(refused & are_used).tolist(),
            Problem(Fault.REFUSED, self._site.name, "predict_training_ids"),
        )
        unclear = Problem(Fault.BAD_ID, "", "its date is unclear; write it like 2024-12-31")
        return problems | {record: unclear for record in ids.unclear if are_used[record]}

    def _read(self, text: bytes) -> Row:
        if len(text) > MAX_VALUES_BYTES:
            raise UnreadableValuesError(f"they take over {MAX_VALUES_BYTES:,} bytes")
        try:
            values = _VALUES.validate_json(text, strict=True)
        except ValidationError:  # Its words would quote the values.
            raise UnreadableValuesError("they are not an object of plain values") from None
        if self._reader is None:
            raise UnreadableValuesError("it cannot read its own table, and its log says why")
        return self._reader.read(values)

    @cached_property
    def _reader(self) -> GivenValuesReader | None:
        """Only a piece of an earlier release needs the training table to know all its columns."""
        forest = self._piece.forest
        if self._piece.columns:
            return GivenValuesReader(forest, self._piece.columns)
        try:
            training = self._site.tables.training()
        except PpdtError as error:
            log.error("Values are read like the table, which cannot be read: %s", error.in_full)
            return None
        assert training, "every owner has a table"
        forest = forest.with_readings({**forest.readings, **training.outline.readings})
        return GivenValuesReader(forest, TableColumns.of(training.outline))


def _owners_of_values(given: Sequence[wire.Given], records: int, me: str) -> dict[int, str]:
    """The party that has values for each record that comes with some."""
    owners = {each.record: each.party for each in given}
    if len(owners) < len(given) or max(owners, default=-1) >= records:
        raise RefusedError(
            f"{me} was told of values for a record twice, or for one that was not asked about.",
            fix="Start a new run.",
            shareable=True,
        )
    return owners
