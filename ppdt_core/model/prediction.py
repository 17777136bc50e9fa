"""Class probabilities for the rows of a table, from a whole tree."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning.rules import EPSILON
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature, bin_numbers
from ppdt_core.model.tree import Node, Split, Tree
from ppdt_core.tables.table import (
    MISSING,
    Column,
    NominalColumn,
    NumericColumn,
    Table,
    column_key,
    has_two_spellings,
    spelling_key,
)

# For some rows at each of a level's tests, the branch that each takes, or MISSING.
Route = Callable[[Sequence[tuple[Split, NDArray[np.intp]]]], Sequence[NDArray[np.int32]]]


def tested_features(tree: Tree) -> list[Feature]:
    """The columns that prediction needs, in the schema's order."""
    return [tree.schema.features[column] for column in _tested_columns(tree)]


def probabilities(tree: Tree, table: Table) -> NDArray[np.float64]:
    """(rows, classes). A category that training did not see counts as a missing value."""
    return descend(tree.root, table.rows, route_by(tree, table))


def route_by(tree: Tree, table: Table) -> Route:
    bins = {k: known_bins(table, tree.schema.features[k]) for k in _tested_columns(tree)}
    return lambda level: [branch_of(bins[split.column][rows], split.cut) for split, rows in level]


def descend(root: Node, count: int, route: Route) -> NDArray[np.float64]:
    """The probabilities of `count` rows. It goes by levels, since a route may cost round trips."""
    result = np.zeros((count, len(root.counts)))
    level = [(root, root, np.arange(count), np.ones(count))]
    while level:
        tests = [(node.split, rows) for node, _, rows, _ in level if node.split]
        routes, below = iter(route(tests) if tests else ()), []
        for node, parent, rows, weights in level:
            if node.split is None:
                source = parent if node.is_empty else node
                result[rows] += np.outer(weights, source.counts / source.weight)
                continue
            branches, sizes = next(routes), [child.weight for child in node.children]
            total = sum(sizes)
            for child, goes in zip(node.children, branches_taken(branches, sizes), strict=True):
                if goes.any():
                    parts = np.where(branches[goes] == MISSING, child.weight / total, 1.0)
                    below.append((child, node, rows[goes], weights[goes] * parts))
        level = below
    return result


def branch_of(bins: NDArray[np.int32], cut: int | None) -> NDArray[np.int32]:
    return bins if cut is None else np.where(bins == MISSING, bins, bins > cut)


def branches_taken(
    branches: NDArray[np.int32], weights: Sequence[float]
) -> Iterator[NDArray[np.bool_]]:
    """Which rows take each branch. A missing value takes all that had weight in training."""
    missing = branches == MISSING
    for branch, weight in enumerate(weights):
        yield np.where(missing, weight >= EPSILON, branches == branch)


def predicted(probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
    """Each row's class: `rules.majority` for all rows at once, so a near tie goes to the first."""
    winners, records = np.zeros(len(probabilities), np.intp), np.zeros(len(probabilities))
    for position, scores in enumerate(probabilities.T):
        better = scores - records > EPSILON
        winners[better], records[better] = position, scores[better]
    return winners


def as_in_training(column: NominalColumn, categories: Sequence[str]) -> NominalColumn:
    """With each value that is only another spelling of a category replaced by that."""
    respelled = list(map(speller(categories), column.values))
    values = sorted(set(respelled))
    codes = np.array([*(bisect_left(values, each) for each in respelled), MISSING], np.int32)
    return NominalColumn(column.name, tuple(values), codes[column.codes])


def speller(categories: Sequence[str]) -> Callable[[str], str]:
    """Categories that differ only in spelling show that spelling matters, so it is then kept."""
    known = {} if has_two_spellings(categories) else {spelling_key(c): c for c in categories}
    return lambda value: known.get(spelling_key(value), value)


def unseen_warning(name: str, cells: int, example: object) -> str:
    return (
        f"Column {name!r} has {cells:,} {'cell' if cells == 1 else 'cells'} with a category that "
        f"training did not see, such as {example!r:.40}. They count as missing."
    )


def _tested_columns(tree: Tree) -> list[int]:
    return sorted({node.split.column for node in tree.root.walk() if node.split})


def bins_by_name(table: Table, features: Mapping[str, Feature]) -> dict[str, NDArray[np.int32]]:
    """As `known_bins`, and then the row MISSING: one that the table lacks, and so has no value."""
    lacking = np.int32(MISSING)
    return {name: np.append(known_bins(table, each), lacking) for name, each in features.items()}


def known_bins(table: Table, feature: Feature) -> NDArray[np.int32]:
    """Each row's bin, or MISSING. A number above the last edge is known, and beyond every cut."""
    column = _find_column(table, feature.name)
    bins = bin_numbers(column, feature)
    if isinstance(column, NumericColumn):
        missing = np.isnan(column.numbers)
        fits = isinstance(feature, NumericFeature) or bool(missing.all())
    else:
        missing = bins == feature.bins
        fits = isinstance(feature, NominalFeature) or not column.values
    if not fits:
        kind = "numeric" if isinstance(column, NominalColumn) else "nominal"
        raise DataError(
            f"Column {column.name!r} is not {kind}, as it was in training.",
            fix=f"Check its values, or state its type as {kind}.",
        )
    return np.where(missing, MISSING, bins)


def _find_column(table: Table, name: str) -> Column:
    for column in table.features:
        if column_key(column.name) == column_key(name):
            return column
    raise DataError(
        f"The tree tests column {name!r}, which the table does not have.",
        fix="Add the column. Its cells may be empty where the value is unknown.",
    )
