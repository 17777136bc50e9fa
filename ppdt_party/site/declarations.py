"""Where a horizontal table departs from what the topology declares."""

from collections.abc import Collection, Iterator, Sequence

from ppdt_core.errors import DataError
from ppdt_core.jobs.job import Declared
from ppdt_core.tables.table import Kind, column_key
from ppdt_party.site.bins import common_categories
from ppdt_party.site.dataset import Dataset

_VALUES_NAMED = 20
_VALUES_FIX = (
    "Map each to a declared one under table.values (--map), list it under table.missing "
    "(--missing), or ask the analyst to declare it."
)


def undeclared_values(
    dataset: Dataset, column: str, declared: Collection[str], floor: int
) -> list[str]:
    """A value in fewer rows than the `floor` counts as missing, and so need not be declared."""
    return sorted(set(common_categories(dataset, column, floor)) - set(declared))


def departures(dataset: Dataset, declared: Declared, floor: int) -> Iterator[DataError]:
    """One for each column. They name values, and so are for the steward alone."""
    kinds = {column_key(name): kind for name, kind in dataset.features}
    for name in declared.cuts:
        if column_key(name) not in kinds:
            yield _absent(name)
        elif kinds[column_key(name)] is Kind.NOMINAL:
            yield DataError(
                f"The topology declares cuts for {name!r}, but that column has text here.",
                fix="List its words for unknown under table.missing (--missing), or correct them.",
            )
    for name, values in declared.categories.items():
        if column_key(name) not in kinds:
            yield _absent(name)
        elif kinds[column_key(name)] not in (Kind.NOMINAL, None):
            yield DataError(
                f"The topology declares categories for {name!r}, but that column has numbers or "
                "dates here.",
                fix="State it as nominal under table.columns (--nominal).",
            )
        elif found := undeclared_values(dataset, name, values, floor):
            yield _undeclared(name, "categories", found)
    if declared.classes and dataset.label:
        # A class is never taken as missing, so even one row of another stops a job.
        name = dataset.label.name
        if found := undeclared_values(dataset, name, declared.classes, 1):
            yield _undeclared(name, "classes", found)


def _absent(name: str) -> DataError:
    return DataError(
        f"The topology declares values for {name!r}, which is not one of the table's predictors.",
        fix="Give a column that name with table.rename (--rename), or tell the analyst.",
    )


def _undeclared(name: str, what: str, values: Sequence[str]) -> DataError:
    shown = ", ".join(repr(value[:60]) for value in values[:_VALUES_NAMED])
    more = f" and {len(values) - _VALUES_NAMED:,} more" if len(values) > _VALUES_NAMED else ""
    return DataError(
        f"Column {name!r} has {what} that the topology does not declare: {shown}{more}.",
        fix=_VALUES_FIX,
    )
