"""Whether a party's held-out classes are coded otherwise than those of training. Nothing is sent.

A class that training did not see is either truly new or an old one under another code. It is taken
for new only if it has a few rows, or a small share of them while every old class is there too.
"""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from ppdt_core.errors import DataError, PpdtError
from ppdt_core.learning.options import Partition
from ppdt_core.model.lookup import speller
from ppdt_core.net.config import PartyConfig
from ppdt_core.tables.warnings import some_of
from ppdt_party.site.cohort import Cohort
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.files import open_table

log = logging.getLogger(__name__)

_LEAST_MISCODED = 5  # rows
_MOST_NEW = 0.1  # as a share of the rows that have a class
_FIX_IN = (
    "Map them to the classes of training under {0}.values. If a class is truly new, "
    "list it under {0}.missing."
)
_FIX = _FIX_IN.format("holdout_table")


class _Unseen(NamedTuple):
    classes: list[str]
    is_every_class: bool
    looks_miscoded: bool


def require_coding_of_training(
    me: str, held_out: Dataset, classes: Sequence[str], floor: int, key: str = "holdout_table"
) -> None:
    """The error is shared, so it names no class.

    It takes the floor's number of rows of unseen classes. Given those, one other row can decide it.
    """
    unseen = _unseen(held_out, _own_classes(held_out), classes, floor)
    if unseen.looks_miscoded:
        log.error("%s", _described(unseen, classes, key))
        raise DataError(
            f"The classes in {me}'s held-out table seem to be coded otherwise than in training.",
            fix=f"{me}'s log names them. {_FIX_IN.format(key)}",
            shareable=True,
        )


def doubts_before_training(config: PartyConfig, training: Dataset | None) -> list[str]:
    """For the steward: the same check, against the classes of this party's own table.

    A horizontal party may lack some of the pooled classes. So unless the two tables have no class
    in common, it gets a warning and no error.
    """
    settings = config.holdout_table
    cohort = Cohort(config.study, settings) if config.study and settings else None
    settings = cohort.settings if cohort else settings
    if not (settings and settings.label and training and training.label):
        return []
    if training.outline.label_is_quantity:
        return []
    try:
        kinds = (cohort.filter_kinds if cohort else {}) | {settings.label: "nominal"}
        as_classes = settings.model_copy(update={"columns": kinds})
        held_out = open_table(as_classes, (), "holdout_table", cohort)
    except PpdtError as error:
        return [f"holdout_table cannot be read, so `evaluate` will fail. {error}"]
    classes, own = _own_classes(training), _own_classes(held_out)
    spelled = own if settings.case_sensitive else list(map(speller(classes), own))
    unseen = _unseen(held_out, spelled, classes, config.policy.min_branch)
    if not (classes and unseen.looks_miscoded):
        return []
    has_every_class = config.policy.partition is Partition.VERTICAL
    if has_every_class or (unseen.is_every_class and len(classes) > 1):
        raise DataError(_described(unseen, classes), fix=_FIX)
    return [f"{_described(unseen, classes)} Unless other parties have those: {_FIX}"]


def _own_classes(table: Dataset) -> Sequence[str]:
    assert table.label is not None
    return table.categories(table.label.name)


def _unseen(held_out: Dataset, own: Sequence[str], classes: Sequence[str], floor: int) -> _Unseen:
    """`own` has the table's classes in their order, spelled as in training."""
    assert held_out.label is not None
    places = [place for place, name in enumerate(own) if name not in classes]
    if not places:
        return _Unseen([], is_every_class=False, looks_miscoded=False)
    rows = int(held_out.rows_by_category(held_out.label.name)[places].sum())
    is_every_class = len(places) == len(own)
    replaces_one = not set(classes) <= set(own)
    is_suspect = replaces_one or rows > _MOST_NEW * held_out.labelled_rows
    looks_miscoded = rows >= floor and (is_every_class or (is_suspect and rows >= _LEAST_MISCODED))
    return _Unseen([own[place] for place in places], is_every_class, looks_miscoded)


def _described(unseen: _Unseen, classes: Sequence[str], key: str = "holdout_table") -> str:
    return (
        f"{key} has the classes {some_of(unseen.classes)}, but those of training are "
        f"{some_of(classes)}."
    )
