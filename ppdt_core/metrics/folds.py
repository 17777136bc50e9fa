"""Cross-validation: which rows each fold holds out, and the whole of it in the clear."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.sampling import Dice, Keys, sampling_keys
from ppdt_core.metrics.tally import Tally, new_tallies, rounds_shown
from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import stages
from ppdt_core.model.schema import NominalFeature, bin_numbers
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import MISSING, Table


def fold_keys(seed: int | None) -> Keys:
    return sampling_keys(seed, "folds")


def train_in_the_clear(
    table: Table,
    options: TrainingOptions,
    seed: int | None = None,
    ids: Sequence[str] = (),
    fold: int | None = None,
) -> Forest:
    return boost(table, options, seed, ids, fold) if options.boost else plain.train(table, options)


def cross_validate(
    table: Table,
    options: TrainingOptions,
    folds: int,
    keys: Keys,
    seed: int | None,
    between: Callable[[], None] = lambda: None,
) -> list[Tally]:
    """A fold's rows stay in the table without their class, so all folds have the same bins."""
    label = plain.require_trainable(table, options)
    drawn = Dice(keys, table.rows, () if seed is None else row_ids(table)).folds(folds)
    tallies = new_tallies(len(label.values), options.boost)
    for fold in range(folds):
        between()
        codes = np.where(drawn == fold, MISSING, label.codes)
        require_training_rows(int((codes != MISSING).sum()))
        training = replace(table, label=replace(label, codes=codes))
        model = train_in_the_clear(training, options, seed, fold=fold)
        tally_rows(tallies, model, table.at(np.flatnonzero(drawn == fold)))
    return tallies


def require_training_rows(rows: float, *, in_fold: bool = True) -> None:
    if not (rows or in_fold):  # hidden matching finds that out only now
        raise DataError(
            "None of the common records has a class.",
            fix="Check table.label and table.missing where the class is.",
            shareable=True,
        )
    if not rows:
        raise DataError(
            "One fold holds every row that has a class, which leaves none to train on.",
            fix="Validate on more rows.",
            shareable=True,
        )


def tally_rows(tallies: Sequence[Tally], model: Forest, table: Table) -> None:
    """Score a table with a whole model. With several tallies, also after `rounds_shown`."""
    rounds = rounds_shown(model.rounds)[-len(tallies) :]
    labelled, actual = known_classes(table, model.classes, np.arange(table.rows))
    for tally, stage in zip(tallies, stages(model, table, rounds), strict=True):
        tally.add(stage[labelled], actual)


def known_classes(
    table: Table, classes: tuple[str, ...], rows: NDArray[np.intp]
) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    """Which of these rows have a class, and those rows' classes as `Tally.add` takes them."""
    assert table.label is not None
    labelled = table.label.codes[rows] != MISSING
    return labelled, bin_numbers(table.label, NominalFeature("", classes))[rows[labelled]]
