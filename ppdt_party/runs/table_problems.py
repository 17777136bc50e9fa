"""What is wrong with this party's training table, as far as the party can tell by itself.

The steward's commands and the daemon both list these, the daemon before it charges a job.
"""

from collections.abc import Iterator

from ppdt_core.errors import ConfigError, DataError, PpdtError, raised
from ppdt_core.learning.boosting.floor import too_few_to_train
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.pooled_schema import rare_class_refusal
from ppdt_core.learning.suitability import (
    require_even_weights,
    require_no_quantity,
    require_suitable_label,
    require_varied_label,
)
from ppdt_core.limits import MAX_CATEGORIES
from ppdt_core.tables.warnings import some_of
from ppdt_party.matching.alignment import require_memory_to_hide, small_overlap_refusal
from ppdt_party.matching.vertical_schema import no_class
from ppdt_party.site.bins import common_categories
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.declarations import departures
from ppdt_party.site.ids import index_of
from ppdt_party.site.site import Site


def table_problems(
    site: Site, dataset: Dataset, partition: Partition | None, options: TrainingOptions
) -> Iterator[PpdtError]:
    """The problems that only the steward can mend.

    Rows are counted against this party's own floor, and values are compared with its own copy of
    `declared`. If the job supplied either, a miner could vary it in free checks, and so find out
    how many rows a class has, or which values there are.
    """
    if partition is Partition.VERTICAL:
        yield from id_problems(site, dataset)
    if partition is Partition.HORIZONTAL:
        yield from _lacking_columns(site.name, dataset)
        yield from departures(dataset, site.declared, site.policy.min_branch)
    yield from _crowded_columns(site, dataset)
    if not dataset.label or any(raised(require_suitable_label, dataset.outline, options)):
        return
    if partition is Partition.VERTICAL:  # Other horizontal sites may make up for this one's labels.
        yield from _label_problems(site, dataset, options)
    if heaviest := dataset.largest_weight():
        owner, totals = f"{site.name}'s table", dataset.weight_totals
        yield from raised(require_even_weights, options, dataset.rows, heaviest, totals, owner)


def size_problems(site: Site, dataset: Dataset, partition: Partition | None) -> Iterator[PpdtError]:
    """A vertical table that is too short, whatever it shares with the others."""
    least = site.policy.min_overlap
    if partition is Partition.VERTICAL and dataset.rows < least:
        yield small_overlap_refusal(site.name, least).told_in_full(
            f"The table has {dataset.rows:,} rows, and policy.min_overlap asks for {least:,} that "
            "all the parties have.",
            fix="Add rows, widen the study's cohort, or lower policy.min_overlap.",
        )


def id_problems(site: Site, dataset: Dataset) -> Iterator[PpdtError]:
    yield from raised(lambda: index_of(site.name, dataset.identified()))


def fold_problems(site: Site, dataset: Dataset) -> Iterator[PpdtError]:
    """A vertical party that has neither the class nor a group leaves the folds to the others."""
    if dataset.label or dataset.outline.groups:
        yield from raised(dataset.require_people, f"{site.name}'s table")


def label_misfits(
    me: str, dataset: Dataset, options: TrainingOptions, *, lists_classes: bool
) -> Iterator[PpdtError]:
    """Options that do not suit the kind of label, which the analyst can mend.

    The miner may hear these words, since it could tell as much from which objective is refused.
    """
    owner = f"{me}'s table"
    if options.is_regression and lists_classes:
        yield ConfigError(
            "The topology declares classes, and a regression has none.",
            fix="Remove `classes` under `declared:`, or leave --objective out.",
            shareable=True,
        )
    elif unsuitable := list(raised(require_suitable_label, dataset.outline, options, owner)):
        yield from unsuitable
    elif not lists_classes:  # To list the classes is to say that the label is nominal.
        yield from raised(require_no_quantity, dataset.outline, options, owner)


def memory_problems(site: Site, dataset: Dataset) -> Iterator[PpdtError]:
    """The least that hidden matching could need: this party's own IDs and cells."""
    cells = dataset.rows * len(dataset.features)
    yield from raised(require_memory_to_hide, site.name, dataset.rows, cells, site.memory_limit)


def rare_classes_of(site: Site, dataset: Dataset) -> list[str]:
    assert dataset.label is not None
    name = dataset.label.name
    common = common_categories(dataset, name, site.policy.min_branch)
    return sorted(set(dataset.categories(name)) - set(common))


def _lacking_columns(me: str, dataset: Dataset) -> Iterator[PpdtError]:
    if dataset.label is None or not dataset.features:
        lacking = "no column besides the class" if dataset.label else "no class column"
        yield DataError(
            f"{me}'s table has {lacking}. On horizontal data, all the parties' tables need a class "
            "column and at least one other.",
            fix="Set table.label (--label), and ignore fewer columns. If the parties hold "
            "different columns of the same rows, set `partition: vertical` in the topology.",
            shareable=True,
        )


def _crowded_columns(site: Site, dataset: Dataset) -> Iterator[PpdtError]:
    for name, _ in dataset.features:
        if len(dataset.categories(name)) <= MAX_CATEGORIES:
            continue
        if len(common_categories(dataset, name, site.policy.min_branch)) > MAX_CATEGORIES:
            yield DataError(
                f"Column {name!r} has more than {MAX_CATEGORIES:,} categories, the limit.",
                fix="Ignore it under table.columns (--ignore), or group its values.",
            )


def _label_problems(site: Site, dataset: Dataset, options: TrainingOptions) -> Iterator[PpdtError]:
    assert dataset.label is not None
    floor = site.policy.min_branch
    if dataset.labelled_rows < floor:
        told = too_few_to_train(floor, by_party=False) if floor > 1 else no_class(site.name)
        yield told.told_in_full(
            f"Only {dataset.labelled_rows:,} rows have a value in {dataset.label.name!r}, and a "
            f"training needs at least {floor:,}.",
            fix="Check table.label (--label) and table.missing (--missing).",
        )
        return
    yield from raised(
        require_varied_label, dataset.label_range(options), options, f"{site.name}'s rows"
    )
    has_classes = not (options.is_regression or dataset.outline.label_is_quantity)
    if has_classes and (rare := rare_classes_of(site, dataset)):
        yield rare_class_refusal(floor).told_in_full(
            f"Column {dataset.label.name!r} has classes in fewer than {floor:,} rows, which is the "
            f"floor: {some_of(rare)}.",
            fix="Map each to another class under table.values (--map), or list it under "
            "table.missing (--missing).",
        )
