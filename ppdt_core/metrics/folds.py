"""Cross-validation: which rows each fold holds out, and the whole of it in the clear."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.boosting.setup import monotone_among
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.sampling import Dice, Keys, sampling_keys
from ppdt_core.metrics.tally import AnyTally, ErrorTally, end_fold, new_tallies, rounds_shown
from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import stages
from ppdt_core.model.schema import NominalFeature, bin_numbers
from ppdt_core.tables.people import people, require_people
from ppdt_core.tables.table import MISSING, Table


def fold_keys(seed: int | None) -> Keys:
    return sampling_keys(seed, "folds")


def folds_of(table: Table, keys: Keys, count: int) -> NDArray[np.uint8]:
    """Each row's fold, which is a keyed hash of its person."""
    require_people(table)
    return Dice(keys, table.rows, people(table)).folds(count)


def train_in_the_clear(
    table: Table,
    options: TrainingOptions,
    seed: int | None = None,
    ids: Sequence[str] = (),
    fold: int | None = None,
) -> Forest:
    plain.require_learnable(table, options)
    return boost(table, options, seed, ids, fold) if options.boost else plain.train(table, options)


def for_going_alone(options: TrainingOptions, names: Iterable[str]) -> TrainingOptions:
    """The options for a party that has only these columns, where --monotone may name others."""
    own = {name: (options.monotone or {})[name] for name in monotone_among(options, names)}
    return options.model_copy(update={"monotone": own or None})


def cross_validate(
    table: Table,
    options: TrainingOptions,
    folds: int,
    keys: Keys,
    seed: int | None,
    between: Callable[[], None] = lambda: None,
) -> list[AnyTally]:
    """A fold's rows stay in the table without their label, so all folds have the same bins."""
    label = plain.require_learnable(table, options)
    drawn = folds_of(table, keys, folds)
    tallies = new_tallies(0 if options.is_regression else len(label.values), options.boost)
    common = np.arange(table.rows) if table.common_rows is None else table.common_rows
    is_common = np.isin(np.arange(table.rows), common)
    for fold in range(folds):
        between()
        is_held_out = is_common & (drawn == fold)
        require_training_rows(int((is_counted(table) & is_common & ~is_held_out).sum()))
        if options.boost:
            model = boost(table, options, seed, fold=fold, is_held_out=is_held_out[common])
        else:
            blanked = replace(label, codes=np.where(is_held_out, MISSING, label.codes))
            model = plain.train(replace(table, label=blanked), options)
        tally_rows(tallies, model, table.at(np.flatnonzero(is_held_out)))
        end_fold(tallies)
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
            fix="Validate on more people. Rows with one ID or `group` share a fold.",
            shareable=True,
        )


def tally_rows(tallies: Sequence[AnyTally], model: Forest, table: Table) -> None:
    """Score a table with a whole model. With several tallies, also after `rounds_shown`."""
    rounds = rounds_shown(model.rounds)[-len(tallies) :]
    counted = is_counted(table)
    for tally, stage in zip(tallies, stages(model, table, rounds), strict=True):
        if isinstance(tally, ErrorTally):
            assert table.outcome is not None
            tally.add(stage[counted, 0], table.outcome.numbers[counted])
        else:
            tally.add(stage[counted], known_classes(table, model.classes, np.arange(table.rows))[1])


def is_counted(table: Table) -> NDArray[np.bool_]:
    """Whether each row has a label and some weight. Such a row counts once in every figure."""
    assert table.label is not None
    counted: NDArray[np.bool_] = table.label.codes != MISSING
    return counted if table.weights is None else counted & (table.weights.numbers > 0)


def known_classes(
    table: Table, classes: tuple[str, ...], rows: NDArray[np.intp]
) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    """Which of these rows are counted, and those rows' classes as `Tally.add` takes them."""
    assert table.label is not None
    counted = is_counted(table)[rows]
    return counted, bin_numbers(table.label, NominalFeature("", classes))[rows[counted]]
