"""Works out the sizes and each role's surplus in the clear, from all the tables."""

import numpy as np

from ppdt_core.learning.boosting import targets
from ppdt_core.learning.boosting.arithmetic import outcome_exponent_for, weight_exponent_for
from ppdt_core.learning.boosting.bins import PASSES, spread_feature
from ppdt_core.model.schema import NumericFeature, Schema
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import NominalColumn, NumericColumn, distinct_numbers
from ppdt_party.mpc.cipher.items import points_needed
from tests.support.simulator.knowledge import Public, PublicSurplus, Roles, Sizes, Surplus
from tests.support.simulator.schema_steps import power_of_two
from tests.support.simulator.views import MINER, overlaps_of


def referee_for(federation, options):
    return (_Vertical if federation.partition == "vertical" else _Horizontal)(federation, options)


class _Referee:
    schema = None  # the pooled one, where that is a part of the owners' result

    def __init__(self, federation, options):
        self._tables, self._options = federation.tables, options
        class_parties = tuple(name for name, table in self._tables.items() if table.label)
        self._labelled = [self._tables[name] for name in class_parties]
        self._roles = Roles(
            federation.partition,
            tuple(federation.names),
            tuple(self._tables),
            *federation.roles,
            class_parties,
        )

    def _outcome_exponent(self):
        if not self._options.is_regression:
            return 0
        return outcome_exponent_for(
            max(targets.outcome_bound(each, self._options.min_branch) for each in self._labelled)
        )

    def _public(self, sizes, features, **surplus):
        numeric = tuple(isinstance(each, NumericFeature) for each in features)
        binned = tuple(isinstance(each, NumericFeature) and each.binned for each in features)
        weights = [targets.weight_bound(each, self._options.min_branch) for each in self._labelled]
        exponent = None if None in weights else weight_exponent_for(max(weights))
        beyond = PublicSurplus(numeric, binned, exponent, **surplus)
        return Public(self._roles, self._options, sizes, beyond)


class _Vertical(_Referee):
    def __init__(self, federation, options):
        super().__init__(federation, options)
        ids = {name: row_ids(table) for name, table in self._tables.items()}
        self._common = sorted(set.intersection(*map(set, ids.values())))
        binned_rows = {
            name: table
            if options.match
            else table.at(np.flatnonzero(np.isin(ids[name], self._common)))
            for name, table in self._tables.items()
        }
        features = [
            (name, spread_feature(column, options.max_bins))
            for name, table in binned_rows.items()
            for column in table.features
        ]
        label = binned_rows[self._roles.class_parties[0]].label
        sizes = Sizes(
            rows=len(self._common),
            classes=0 if options.is_regression else len(label.values),
            columns=tuple((name, feature.bins) for name, feature in features),
            names=tuple(sorted(feature.name for _, feature in features)),
            label=label.name,
            ids={name: -(-len(each) // 256) * 256 for name, each in ids.items()},  # up to 4,096
            same_ids=all(len(each) == len(self._common) for each in ids.values()),
        )
        self.public = self._public(sizes, [feature for _, feature in features])

    def surplus_of(self, role, ids):
        if role == MINER and ids:
            return Surplus(outcome_exponent=self._outcome_exponent())
        is_told = role in self._tables and not self._options.match
        return Surplus(common_ids=self._common if is_told else None)


class _Horizontal(_Referee):
    def __init__(self, federation, options):
        super().__init__(federation, options)
        tables = list(self._tables.values())
        by_column = list(zip(*(table.features for table in tables), strict=True))
        pooled = list(map(_pooled, by_column))
        features = tuple(spread_feature(column, options.max_bins) for column in pooled)
        label, classes = tables[0].label.name, ()
        if not options.is_regression:
            by_column.append([table.label for table in tables])
            classes = _pooled(by_column[-1]).values
        self.schema = Schema(features, label, classes)

        self._sets = [list(map(self._items, columns)) for columns in by_column]
        padded = tuple(
            (
                power_of_two(max(map(len, sets))),
                power_of_two(max(points_needed(item) for each in sets for item in each)),
            )
            for sets in self._sets
        )
        crowded = [c for c, f in zip(pooled, features, strict=True) if getattr(f, "binned", False)]
        self._quantiles = _passes([each.numbers for each in crowded], options.max_bins)
        new_cuts = tuple(tuple(len(set(each) - {None}) for each in p) for p in self._quantiles)
        sizes = Sizes(
            rows=sum(table.rows for table in tables),
            classes=len(classes),
            columns=tuple(("", feature.bins) for feature in features),
            names=tuple(feature.name for feature in features),
            label=label,
            ids={},
        )
        self.public = self._public(sizes, features, padded_unions=padded, new_cuts=new_cuts)

    def surplus_of(self, role, ids):
        if role == MINER:
            known = {name: set(row_ids(table)) for name, table in self._tables.items()}
            return Surplus(who_has=[[name for name in known if k in known[name]] for k in ids])
        if role not in self._tables:
            return Surplus()
        surplus = Surplus(quantiles=self._quantiles, outcome_exponent=self._outcome_exponent())
        if role == min(self._tables):
            by_party = (dict(zip(self._tables, sets, strict=True)) for sets in self._sets)
            surplus.overlaps = list(map(overlaps_of, by_party))
        return surplus

    def _items(self, column):
        """What one party puts into the union of a column's values."""
        if isinstance(column, NominalColumn):
            return {value.encode() for value in column.values}
        return {each.tobytes() for each in distinct_numbers(column)[: 2 * self._options.max_bins]}


def _pooled(columns):
    """Of a nominal column, only the values are pooled."""
    name = columns[0].name
    if isinstance(columns[0], NumericColumn):
        return NumericColumn(name, np.concatenate([each.numbers for each in columns]))
    values = sorted({value for each in columns for value in each.values})
    return NominalColumn(name, tuple(values), np.zeros(0, np.int32))


def _passes(columns, max_bins):
    """For each pass and column, the value at each rank among the rows whose value is no cut yet."""
    passes, cuts = [], [set() for _ in columns]
    while len(passes) < PASSES and any(len(each) < max_bins for each in cuts):
        passes.append([])
        for numbers, taken in zip(columns, cuts, strict=True):
            rest = sorted(each for each in numbers[~np.isnan(numbers)] if each not in taken)
            count = max_bins - len(taken)
            ranks = [-(-i * len(rest) // count) for i in range(1, count + 1)]
            passes[-1].append([rest[rank - 1] if rest else None for rank in ranks])
            taken.update(set(passes[-1][-1]) - {None})
    return passes
