"""How a site that did not train a horizontal model gets it, and reads its own rows as it would."""

import logging
from collections.abc import Sequence

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import DataError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.suitability import require_outcome
from ppdt_core.model.for_scoring import for_scoring
from ppdt_core.tables.table import column_key
from ppdt_core.tables.warnings import some_of
from ppdt_party.inference.class_coding import require_coding_of_training
from ppdt_party.matching.scales import require_like_spans
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.agreement import another_run
from ppdt_party.site.bins import common_categories
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.scales import measured_columns, spans_of
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)

_OUTCOME = "the outcome"


def lend(link: Link, job: Job, piece: Piece | None, scored: Sequence[str]) -> Piece | None:
    """Returns the model that this site scores with. A new site keeps it only for this run.

    Gives: each trainer, its copy of the model `for_scoring`.
    Learns: each new site that is `scored`, those copies, which must be equal.
    """
    row, borrowers = catalogue.training.MODEL, [each for each in job.new_sites if each in scored]
    if piece:
        facts = piece.model_dump(include={"run", "partition", "parties", "training", "identity"})
        link.tell(borrowers, row, Piece(forest=for_scoring(piece.forest), **facts))
        return piece
    if link.me not in borrowers:
        return None
    first, *others = copies = [link.learn(each, row, Piece) for each in job.trainers]
    if any(each != first for each in others):
        pairs = zip(job.trainers, copies, strict=True)
        odd = [name for name, copy in pairs if 2 * copies.count(copy) <= len(copies)]
        raise another_run(job.model, ", ".join(odd))
    return first


def read_for(site: Site, piece: Piece, judged: Dataset, floor: int) -> Dataset:
    """The whole `table` of a new site, with its columns and classes read as the model's were.

    The model may test only columns of the table as the policy `judged` it, so no ignored one.
    """
    own = {column_key(each.name) for each in judged.features}
    if lacking := [name for name in piece.forest.features() if column_key(name) not in own]:
        log.error("The model tests %s, which `table` lacks or ignores.", some_of(lacking))
        raise DataError(
            f"{site.name}'s table lacks a column that the model tests.",
            fix=f"{site.name}'s log names it. The steward can add it, or give it the model's name.",
            shareable=True,
        )
    table = site.tables.whole(piece)
    if piece.forest.is_regression:
        require_outcome(table.outline, f"{site.name}'s table")
    else:
        require_coding_of_training(site.name, table, piece.forest.classes, floor, "table")
    exempt = set(map(column_key, site.leniency.local_values))
    for name, known in piece.forest.categories.items():
        common = common_categories(table, name, floor)
        # As in training, a lone value is no sign of another coding, and rare ones decide nothing.
        if len(common) > 1 and set(known).isdisjoint(common) and column_key(name) not in exempt:
            log.error("Column %r has %s, and the model %s.", name, some_of(common), some_of(known))
            raise DataError(
                f"A column seems to be coded differently at {site.name}: it shares no value with "
                "the model.",
                fix=f"{site.name}'s log names the column and its values. Map them under "
                "table.values in party.yaml, or list the column under table.local_values.",
                shareable=True,
            )
    return table


def require_one_scale(
    engine: Engine, site: Site, piece: Piece | None, rows: Dataset | None, count: int, floor: int
) -> None:
    """Compare the scales of the model's `count` numeric columns, as training did.

    A site takes part even if it has no `rows` to compare, or was not lent the model.
    """
    names = numeric_columns(piece) if piece else [""] * count
    own = {}
    if piece and rows:
        measured = measured_columns(rows, is_regression=piece.forest.is_regression)
        own = {column_key(name): name for name in measured}
        if piece.forest.is_regression and rows.outline.outcome:
            own[""] = rows.outline.outcome.name
    spans = [
        spans_of(rows, [own[key]], site.leniency, floor)[0] if rows and key in own else None
        for key in map(column_key, names)
    ]
    require_like_spans(engine, [name or _OUTCOME for name in names], spans)


def numeric_columns(piece: Piece) -> list[str]:
    """The tested ones that may have a unit. A blank stands for a regression's outcome."""
    forest = piece.forest
    names = [name for name in forest.features() if name not in (*forest.categories, *forest.dates)]
    return [*names, ""] if forest.is_regression else names
