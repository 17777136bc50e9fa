"""The usual sizes of a party's own numbers, and whether its held-out table keeps to them."""

import logging
from collections.abc import Iterable
from functools import partial

from ppdt_core.errors import DataError, PpdtError
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.scales import Span, are_apart, usual_span
from ppdt_core.tables.table import Kind, column_key
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Leniency, Site

log = logging.getLogger(__name__)


def measured_columns(dataset: Dataset, *, is_regression: bool) -> list[str]:
    """The columns that may have a unit. Dates have none to get wrong: they are read as days."""
    names = [column.name for column in dataset.features if column.kind is Kind.NUMERIC]
    if is_regression and dataset.outline.outcome:
        names.append(dataset.outline.outcome.name)
    return names


def spans_of(
    dataset: Dataset, columns: Iterable[str], leniency: Leniency, floor: int
) -> list[Span | None]:
    """A column under `local_values` has None, and so is compared with nothing."""
    exempt = set(map(column_key, leniency.local_values))
    return [
        None
        if column_key(name) in exempt
        else usual_span(dataset.ranks(name), partial(dataset.distinct_numbers, name), floor)
        for name in columns
    ]


def require_scales_of_training(site: Site, piece: Piece, held_out: Dataset, floor: int) -> None:
    """Stop if a tested column or the outcome has another scale than in this party's `table`."""
    is_regression = piece.training.is_regression
    names = measured_columns(held_out, is_regression=is_regression)
    spans = zip(names, spans_of(held_out, names, site.leniency, floor), strict=True)
    held = {column_key(name): span for name, span in spans if span}
    if not held or (training := _training_table(site)) is None:
        return
    names = measured_columns(training, is_regression=is_regression)
    names = [name for name in names if column_key(name) in held]
    differs = False
    for name, usual in zip(names, spans_of(training, names, site.leniency, floor), strict=True):
        if are_apart(found := held[column_key(name)], usual):
            differs = True
            log.error(
                "Column %r has numbers of about %s in holdout_table, but %s in table.",
                name,
                found,
                usual,
            )
    if differs:
        raise DataError(
            f"{site.name}'s held-out table seems to measure a numeric column on another scale "
            "than its training table.",
            fix=f"{site.name}'s log names the column. Convert it to the same unit or, if those "
            "rows truly differ so much, list it under table.local_values in that party.yaml.",
            shareable=True,
        )


def _training_table(site: Site) -> Dataset | None:
    """A model outlives its training table, so an evaluation must not need that."""
    try:
        return site.tables.training()
    except PpdtError as error:
        log.warning("The held-out table's scales were not compared with training's. %s", error)
        return None
