"""The held-out table, and scoring a model on it where that is done in the clear."""

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.suitability import require_outcome
from ppdt_core.metrics.folds import known_classes
from ppdt_core.metrics.tally import Tally
from ppdt_core.tables.table import Table
from ppdt_party.inference.class_coding import require_coding_of_training
from ppdt_party.inference.handover import Handover
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.scales import require_scales_of_training
from ppdt_party.site.site import Site

_BATCH = 100_000


def held_out(site: Site, piece: Piece) -> Dataset:
    table = site.tables.holdout(piece)
    if piece.forest.class_owner not in (None, site.name):
        return table
    if table.label is None:
        raise ConfigError(
            f"{site.name}'s held-out table has no class column.",
            fix=f"Check holdout_table in {site.name}'s party.yaml.",
            shareable=True,
        )
    if piece.training.is_regression:
        require_outcome(table.outline, f"{site.name}'s held-out table")
    return table


def floor_for(piece: Piece, of_policies: int) -> int:
    """The highest of the policies' floors and the one that the model was trained under.

    The job's own does not count. A miner that varied it would get bands that differ by a few rows.
    """
    return max(of_policies, piece.training.min_branch)


def require_as_in_training(site: Site, piece: Piece, table: Dataset, floor: int) -> None:
    """Stop if the held-out table has other scales than training had, or codes classes otherwise."""
    require_scales_of_training(site, piece, table, floor)
    if piece.forest.classes and piece.forest.class_owner in (None, site.name):
        require_coding_of_training(site.name, table, piece.forest.classes, floor)


def flattery(me: str) -> str:
    return (
        f"Going by their IDs, the model was trained on some of {me}'s held-out rows, "
        "or on other rows of the same people. If so, these figures flatter it."
    )


def require_common_classes(me: str, piece: Piece, table: Table, floor: int) -> None:
    """Before a hidden matching: each class must have no held-out row here, or `floor` or more.

    The class owner knows who has each class. The confusion matrix's line for a class that only one
    of its records has would tell it whether the others have that record.
    """
    forest = piece.forest
    if forest.class_owner != me or forest.is_regression:
        return
    # The classes that training did not see share a line.
    _, actual = known_classes(table, forest.classes, np.arange(table.rows))
    rows = np.bincount(actual)
    if ((rows > 0) & (rows < floor)).any():
        raise RefusedError(
            f"Some class has fewer than {floor:,} rows in {me}'s held-out table, which is the "
            "floor. The figures would show whether the other parties have those few records.",
            fix=f"{me}'s steward can hold out more rows, or list rare classes under "
            "holdout_table.missing.",
            shareable=True,
        )


def by_columns(
    me: str, predictor: Handover, piece: Piece, table: Table, rows: NDArray[np.intp]
) -> Tally | None:
    """For a tree of the commutative protocol. Only the class owner gets a tally.

    Gives: each party, its aligned `rows`. Learns: each party, what predicting them shows it.
    """
    batches = np.array_split(rows, -(-len(rows) // _BATCH))
    probabilities = np.concatenate([predictor.run(batch).probabilities for batch in batches])
    if piece.forest.class_owner != me:
        return None
    labelled, actual = known_classes(table, piece.forest.classes, rows)
    tally = Tally(len(piece.forest.classes))
    tally.add(probabilities[labelled], actual)
    return tally


def class_column(table: Table, classes: tuple[str, ...]) -> NDArray[np.uint16]:
    """Each row's class. The two numbers after the classes are for an unseen one, and for none."""
    labelled, actual = known_classes(table, classes, np.arange(table.rows))
    column = np.full(table.rows, len(classes) + 1, np.uint16)
    column[labelled] = actual
    return column
