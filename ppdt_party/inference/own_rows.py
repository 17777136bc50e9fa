"""Predicts every row of a party's own table with a horizontal model, on its machine alone."""

from collections import defaultdict

import numpy as np

from ppdt_core.exports.predictions import PREDICTED, Predictions
from ppdt_core.jobs.statuses import Fault, Problem
from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import outputs
from ppdt_core.model.reasons import effects
from ppdt_core.tables.reading.delimited import TORN
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table
from ppdt_party.site.lookup import BAD_ROWS, NoRow


def predict_rows(me: str, forest: Forest, table: Table, explain: bool | str) -> Predictions:
    """In the table's order. Each row stands for itself here, so an ID may be blank or repeated."""
    ids = _ids_by_row(table)
    records = table.at(np.array(list(ids), np.intp))
    are_bad = [row in table.unreadable for row in ids]
    found = np.where(np.array(are_bad)[:, None], np.nan, outputs(forest, records))
    status = Problem(Fault.BAD_ROW, me, BAD_ROWS[NoRow.UNREADABLE]).status
    statuses = [status if is_bad else PREDICTED for is_bad in are_bad]
    why = None
    if explain is not False:
        reasons = zip(effects(forest, records, explain), are_bad, strict=True)
        why = [None if is_bad else own for own, is_bad in reasons]
    return Predictions.of(list(ids.values()), statuses, forest.classes, found, effects=why)


def _ids_by_row(table: Table) -> dict[int, str]:
    """Without the rows that the reader added for each ID that a ragged line may have.

    Such a line gets its ID only if it can have no other.
    """
    ids, ragged = dict(enumerate(row_ids(table))), defaultdict(list)
    for row, flaw in sorted(table.unreadable.items()):
        if flaw.startswith(TORN):
            ragged[flaw].append(row)
    for line, *added in ragged.values():
        possible = [ids.pop(row) for row in added]
        if len(possible) == 1:
            ids[line] = possible[0]
    return ids
