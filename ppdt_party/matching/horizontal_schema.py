"""How parties with the same columns agree on them, and on their bins and classes."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import ConfigError, DataError, PpdtError, noted_in, raise_all
from ppdt_core.jobs.job import Declared
from ppdt_core.learning.boosting.setup import monotone_among, no_order, require_monotone_columns
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.pooled_schema import rare_class_refusal
from ppdt_core.learning.round_cuts import Grid, declared_grid, grid_for
from ppdt_core.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_PARTIES
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature, Schema
from ppdt_core.tables.table import Kind, column_key
from ppdt_party.matching.coding import require_one_coding
from ppdt_party.matching.pooled_values import Union, floored_edges, quantile_edges, unions
from ppdt_party.matching.scales import require_one_scale
from ppdt_party.matching.vertical_schema import pooled_names
from ppdt_party.mpc.cipher.intersection import all_equal
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.sums import open_sum
from ppdt_party.mpc.sharing.votes import anyone_objects, sums_are_positive
from ppdt_party.site.bins import common_categories
from ppdt_party.site.dataset import Dataset, Heading
from ppdt_party.site.declarations import undeclared_values
from ppdt_party.site.site import Leniency

log = logging.getLogger(__name__)

# What a party can say of a column, besides its `Kind`. These words appear in the log.
_CLASS = "the class"
_EMPTY = "empty"  # It has no values, so it fits any kind of feature.
_ABSENT = "absent"

Columns = tuple[list[Heading], Heading]  # the features and the class


def agree_on_columns(
    link: Link, owners: Sequence[str], dataset: Dataset, declared: Declared
) -> Columns:
    """The features and the class, in the first party's order and spelling.

    Gives: each owner, its column names and types. Learns: each owner, everyone's. If they
    differ, the error names the parties, and only the local log names the columns.
    """
    _require_a_common_column(link, owners, dataset, declared)
    own = [(name, kind or _EMPTY) for name, kind in dataset.features]
    if dataset.label:
        own.append((dataset.label.name, _CLASS))
    told = link.tell_each_other(owners, catalogue.general.COLUMNS, own, list[tuple[str, str]])
    kinds = {party: {column_key(name): kind for name, kind in told[party]} for party in owners}
    agreed = {}
    differing = set()
    for key in dict.fromkeys(key for party in owners for key in kinds[party]):
        stated = {party: kinds[party].get(key, _ABSENT) for party in owners}
        agreed[key] = _commonest_kind(stated.values())
        for party, kind in stated.items():
            is_empty_feature = kind == _EMPTY and agreed[key] not in (_ABSENT, _CLASS)
            if kind != agreed[key] and not is_empty_feature:
                differing.add(party)
                log.error("Column %r is %s at %s but %s elsewhere.", key, kind, party, agreed[key])
    if differing:
        raise DataError(
            f"The columns of {', '.join(sorted(differing, key=owners.index))} differ in name or "
            "type from the other parties'.",
            fix="Every party's log names the columns. Correct the header, or state the type "
            "under table.columns in party.yaml.",
            shareable=True,
        )
    if dataset.label is None or not dataset.features:
        raise DataError(
            "The parties' tables need a class column and at least one other.",
            fix="Set table.label in each party.yaml, and ignore fewer columns.",
            shareable=True,
        )
    *features, (label, _) = told[owners[0]]
    headings = [Heading(name, Kind(agreed[column_key(name)])) for name, _ in features]
    return headings, Heading(label, Kind.NOMINAL)


def require_monotone_fit(options: TrainingOptions, features: Sequence[Heading]) -> None:
    """Every owner knows the agreed `features`, so all stop together, before any value is pooled."""
    require_monotone_columns(options, [column.name for column in features])
    nominal = [column.name for column in features if column.kind is Kind.NOMINAL]
    if named := monotone_among(options, nominal):
        raise no_order(options, named[0])


def _require_a_common_column(
    link: Link, owners: Sequence[str], dataset: Dataset, declared: Declared
) -> None:
    """Stop the run if no two owners have a column in common.

    Otherwise a miner could call vertical tables horizontal, and have each party name its columns.

    Gives: each owner, its column names.
    Learns: each owner, how many owners have exactly the declared columns. Unless all do, it learns
    whether all have the same names. If they do not, it learns the names, but not who has each.
    """
    own = sorted(column_key(column.name) for column in dataset.features)
    if listed := sorted(map(column_key, [*declared.categories, *declared.cuts])):
        (agreeing,) = open_sum(link, owners, catalogue.general.COLUMNS, [own == listed])
        if agreeing == len(owners):  # This shortcut spares the slow cipher.
            return
    names = json.dumps(own)
    if all_equal(link, owners, hashlib.sha256(names.encode()).digest(), catalogue.general.COLUMNS):
        return
    features, *_ = pooled_names(link, owners, dataset)
    if len(set(features)) == len(features):
        raise DataError(
            "The parties' columns differ: no two tables have one in common besides the class.",
            fix="If they hold different columns of the same rows, set `partition: vertical` in "
            "the topology. Otherwise give the columns the same names, with table.rename.",
            shareable=True,
        )


def agree_on_schema(
    engine: Engine,
    dataset: Dataset,
    features: Sequence[Heading],
    label: Heading,
    declared: Declared,
    options: TrainingOptions,
    leniency: Leniency,
    pooled_rows: int,
) -> Schema:
    """Agree on the classes, and on each column's bins.

    Without a floor, declared values are taken as they are. Another column's bins are the union of
    the parties' values or, for a numeric column with more than `max_bins` values, their joint
    quantiles. In a regression there are no classes, and the label's values stay with their parties.

    Under a floor a party gives only the categories and classes that enough of its rows have.
    Numbers are never pooled: the cuts are round or declared numbers that leave no bin too light.

    Gives: each owner, the values in its columns.
    Learns: each owner, those unions and cuts, but not who has which value. Before that, what
    `require_one_scale` shows it.
    """
    floor = options.min_branch
    found = declared_features(engine, dataset, features, label, declared, floor)
    require_one_scale(engine, dataset, _measured(features, label, options), leniency, floor)
    classes = _pool_values(engine, dataset, features, label, declared, options, leniency, found)

    numeric = [column for column in features if column.kind is not Kind.NOMINAL]
    if floor == 1:
        numeric = [column for column in numeric if column.name not in found]
        names = [column.name for column in numeric]
        edges = quantile_edges(engine, dataset, names, options, pooled_rows)
    else:
        grids = {c.name: _grid(c, found.get(c.name), options.max_bins) for c in numeric}
        edges = floored_edges(engine, dataset, grids, floor, pooled_rows)
    for column, each in zip(numeric, edges, strict=True):
        found[column.name] = NumericFeature(column.name, each, True, column.kind is Kind.DATE)
    return Schema(tuple(found[column.name] for column in features), label.name, classes)


def compare_values(
    engine: Engine,
    dataset: Dataset,
    features: Sequence[Heading],
    label: Heading,
    declared: Declared,
    options: TrainingOptions,
    leniency: Leniency,
) -> dict[str, Feature]:
    """Every check of `agree_on_schema`, with all the failures at once. No number is pooled.

    Returns the bins of the nominal and the declared columns, and any classes.

    Gives and learns: as there, but without any cut. The owners learn of each failure together, so
    they all go on to the next check.
    """
    floor, problems = options.min_branch, list[PpdtError]()
    found = declared_features(engine, dataset, features, label, declared, floor)
    with noted_in(problems):
        require_one_scale(engine, dataset, _measured(features, label, options), leniency, floor)
    nominal = [column for column in features if column.kind is Kind.NOMINAL]
    with noted_in(problems):
        _pool_values(engine, dataset, nominal, label, declared, options, leniency, found)
    raise_all(problems)
    return found


def common_values(
    engine: Engine,
    dataset: Dataset,
    features: Sequence[Heading],
    label: Heading,
    declared: Declared,
    options: TrainingOptions,
    leniency: Leniency,
) -> Schema:
    """The nominal columns and the classes, with only the values that some party could name.

    Whatever is declared, the result is the same. So declaring a rare value does not test for it.

    Gives and learns: as `compare_values`, and which declared values are common.
    """
    found = compare_values(engine, dataset, features, label, declared, options, leniency)
    listed = {*map(column_key, declared.categories), declared.classes and column_key(label.name)}
    common = {}
    for column in (*features, label):
        if isinstance(feature := found.get(column.name), NominalFeature):
            values = feature.values
            if values and column_key(column.name) in listed:
                values = _common_among(engine, dataset, column, values, options.min_branch)
            common[column.name] = values
    classes = common.pop(label.name, ())
    return Schema(tuple(NominalFeature(*each) for each in common.items()), label.name, classes)


def _measured(features: Sequence[Heading], label: Heading, options: TrainingOptions) -> list[str]:
    """Dates have no unit to get wrong, since every party reads them as days."""
    measured = [column.name for column in features if column.kind is Kind.NUMERIC]
    return [*measured, label.name] if options.is_regression else measured


def _pool_values(
    engine: Engine,
    dataset: Dataset,
    features: Sequence[Heading],
    label: Heading,
    declared: Declared,
    options: TrainingOptions,
    leniency: Leniency,
    found: dict[str, Feature],
) -> tuple[str, ...]:
    """Add to `found` the columns whose bins are a union, and return the classes."""
    floor = options.min_branch
    limits = {c: MAX_CATEGORIES for c in features if c.kind is Kind.NOMINAL}
    if floor == 1:
        limits = {c: limits.get(c, options.max_bins) for c in features}
    if not options.is_regression:
        limits[label] = MAX_CLASSES
    limits = {column: limit for column, limit in limits.items() if column.name not in found}
    nominal = {}
    for column, union in _unions_of_columns(engine, dataset, limits, floor).items():
        if union is not None:
            found[column.name] = _feature(column, union)
            if column.kind is Kind.NOMINAL:
                nominal[column.name] = union
        elif column.kind is Kind.NOMINAL:
            raise _too_many(column, limits[column])
    if nominal:
        require_one_coding(engine, dataset, nominal, leniency, floor)
    named = None if options.is_regression else found[label.name]
    classes = named.values if isinstance(named, NominalFeature) else ()
    if floor > 1 and not options.is_regression:
        common = classes
        if declared.classes:
            common = _common_among(engine, dataset, label, classes, floor)
        _require_no_other_class(engine, dataset, label, common, floor)
    return classes


def _grid(column: Heading, declared: Feature | None, max_bins: int) -> tuple[Grid, int]:
    """The numbers that may be a column's cuts under a floor, and the most bins."""
    if isinstance(declared, NumericFeature):
        # With room for twice the bins, none is ever passed over for the sake of a heavier one.
        return declared_grid(declared.edges[:-1].tolist()), 2 * declared.bins
    return grid_for(dates=column.kind is Kind.DATE), max_bins


def _common_among(
    engine: Engine, dataset: Dataset, column: Heading, declared: tuple[str, ...], floor: int
) -> tuple[str, ...]:
    """Which of a column's declared values some party could have named.

    A rare class must stop the job even if it is declared. Otherwise a miner could guess it, and
    would know the guess to be right when the job went on.

    Gives: each owner, which of them enough of its rows have. Learns: each owner, which any has.
    """
    own = set(common_categories(dataset, column.name, floor))
    votes = np.array([each in own for each in declared], np.int64)
    row = catalogue.training.BINS
    return tuple(
        compress(declared, sums_are_positive(engine, row, votes, MAX_PARTIES.bit_length()))
    )


def _require_no_other_class(
    engine: Engine, dataset: Dataset, label: Heading, common: Collection[str], floor: int
) -> None:
    """Gives: each owner, whether it has a class that is not `common`. Learns: whether any has."""
    if rare := sorted(set(dataset.categories(label.name)) - set(common)):
        log.error("No party has %d rows of the classes %r.", floor, rare[:5])
    if anyone_objects(engine, bool(rare)):
        raise rare_class_refusal(floor)


def union_of_column(
    engine: Engine, dataset: Dataset, columns: Sequence[Heading], name: str, floor: int
) -> list[str]:
    """Every value of one of the agreed `columns` that `floor` rows of some party have, as text."""
    column = next((c for c in columns if column_key(c.name) == column_key(name)), None)
    if column is None:
        raise _no_such_column(name, "a")
    (union,) = _unions_of_columns(engine, dataset, {column: MAX_CATEGORIES}, floor).values()
    if union is None:
        raise _too_many(column, MAX_CATEGORIES)
    feature = _feature(column, union)
    if isinstance(feature, NumericFeature):
        return list(map(feature.text, range(feature.bins)))
    return list(feature.values)


def _unions_of_columns(
    engine: Engine, dataset: Dataset, limits: Mapping[Heading, int], floor: int
) -> dict[Heading, Union | None]:
    """Each column's pooled values, or None if there are more than its limit.

    Rare values are left out first, so that the sizes of the sets do not depend on them either.
    """
    if not limits:
        return {}
    sets = [
        [value.encode() for value in common_categories(dataset, name, floor)[: 2 * limit]]
        if kind is Kind.NOMINAL
        else [number.tobytes() for number in dataset.distinct_numbers(name, 2 * limit, floor)]
        for (name, kind), limit in limits.items()
    ]
    found = unions(engine, sets, list(limits.values()))
    return dict(zip(limits, found, strict=True))


def _commonest_kind(stated: Collection[str]) -> str:
    """What most parties say of a column. An empty column votes for the first kind that is named."""
    votes = Counter(kind for kind in stated if kind != _EMPTY)
    named = next((kind for kind in votes if kind != _ABSENT), Kind.NOMINAL)
    votes[named] += len(stated) - votes.total()
    return max(votes, key=votes.__getitem__)


def _feature(column: Heading, union: Union) -> Feature:
    if column.kind is Kind.NOMINAL:
        # UTF-8 sorts as its code points do.
        return NominalFeature(column.name, tuple(item.decode() for item in union.items))
    edges = np.sort(np.frombuffer(b"".join(union.items)))
    return NumericFeature(column.name, edges, dates=column.kind is Kind.DATE)


def declared_features(
    engine: Engine,
    dataset: Dataset,
    features: Sequence[Heading],
    label: Heading,
    declared: Declared,
    floor: int,
    may_object: Callable[[], bool] = lambda: True,
) -> dict[str, Feature]:
    """The columns whose bins the topology declares. Each party checks its own common values.

    If a rare value stopped the run, a miner could test for it by leaving it out. A party that has
    an undeclared value keeps that to itself unless it `may_object`.
    """
    by_key = {column_key(column.name): column for column in features}
    found: dict[str, Feature] = {}
    for name, cuts in declared.cuts.items():
        column = by_key.get(column_key(name))
        if column is None or column.kind is Kind.NOMINAL:
            raise _no_such_column(name, "a numeric")
        edges = np.unique([*cuts, np.inf])
        found[column.name] = NumericFeature(column.name, edges, True, column.kind is Kind.DATE)
    listed = [(label, declared.classes)] if declared.classes else []
    for name, values in declared.categories.items():
        column = by_key.get(column_key(name))
        if column is None or column.kind is not Kind.NOMINAL:
            raise _no_such_column(name, "a nominal")
        listed.append((column, values))
    incomplete = False
    for column, values in listed:
        if undeclared := undeclared_values(dataset, column.name, values, floor):
            log.error("Column %r has undeclared values, such as %r.", column.name, undeclared[:5])
            incomplete = True
        found[column.name] = NominalFeature(column.name, tuple(sorted(set(values))))
    # Naming the party would let a miner find out who has a value by leaving it out.
    if listed and anyone_objects(engine, incomplete and may_object()):
        raise DataError(
            "A party has a class or category that the topology does not declare.",
            fix="That party's log names it. Ask the stewards, then add it under `declared:`.",
            shareable=True,
        )
    return found


def _no_such_column(name: str, kind: str) -> ConfigError:
    return ConfigError(
        f"{name!r} is not {kind} column of the parties' tables.",
        fix="Check its spelling and type with a steward.",
        shareable=True,
    )


def _too_many(column: Heading, limit: int) -> DataError:
    log.error("Column %r has more than %d values across the parties.", column.name, limit)
    return DataError(
        f"A column has more than {limit:,} values across the parties, the limit.",
        fix="Every party's log names it. Ignore it under table.columns in party.yaml, or group "
        "its values.",
        shareable=True,
    )
