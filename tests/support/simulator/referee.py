"""Works out the sizes, and the surplus of agreeing on the table, from all the tables."""

from dataclasses import replace
from itertools import compress

import numpy as np

from ppdt_core.learning.boosting import targets
from ppdt_core.learning.boosting.arithmetic import outcome_exponent_for, weight_exponent_for
from ppdt_core.learning.boosting.bins import PASSES
from ppdt_core.learning.options import Match, Partition
from ppdt_core.learning.pooled_schema import common_values, feature_for, ranks_among, schema_of
from ppdt_core.learning.pooled_table import pooled_table
from ppdt_core.learning.round_cuts import Search, decide_in_the_clear, grid_for, run_searches
from ppdt_core.model.schema import NumericFeature
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import NominalColumn, NumericColumn, distinct_numbers
from ppdt_party.mpc.cipher.items import points_needed
from tests.support.simulator.knowledge import Public, PublicSurplus, Roles, Sizes, Surplus
from tests.support.simulator.schema_steps import power_of_two
from tests.support.simulator.views import overlaps_of


def referee_for(federation, options):
    return (_Vertical if federation.partition == "vertical" else _Horizontal)(federation, options)


class _Referee:
    schema = None  # the pooled one, where that is a part of the owners' result

    def __init__(self, federation, options):
        parties = tuple(n for n in federation.names if n not in (options.without_party or ()))
        self._options, self._study = options, federation.study
        self._tables = {
            name: replace(
                table, features=tuple(c for c in table.features if options.uses_column(c.name))
            )
            for name, table in federation.tables.items()
            if name in parties
        }
        class_parties = tuple(name for name, table in self._tables.items() if table.label)
        self._labelled = [self._tables[name] for name in class_parties]
        self._roles = Roles(
            federation.partition,
            parties,
            tuple(self._tables),
            *federation.roles,
            class_parties,
            tuple(name for name, table in self._tables.items() if table.groups),
        )
        self._ids = {name: row_ids(table) for name, table in self._tables.items()}
        self._common = sorted(set.intersection(*map(set, self._ids.values())))

    def with_id_sizes(self, public):
        """The sizes of a job that matches IDs. They are rounded as for up to 4,096 IDs."""
        common = len(self._common)
        sizes = public.sizes._replace(
            rows=common,
            ids={name: -(-len(each) // 256) * 256 for name, each in self._ids.items()},
            same_ids=all(len(each) == common for each in self._ids.values()),
        )
        return replace(public, sizes=sizes)

    def who_has(self, ids):
        return [[name for name, own in self._ids.items() if each in own] for each in ids]

    def outcome_exponent(self):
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
        return Public(self._roles, self._options, sizes, beyond, self._study)


class _Vertical(_Referee):
    def __init__(self, federation, options):
        super().__init__(federation, options)
        self._opens_ids = options.match is Match.OPEN
        binned_rows = dict(self._tables)
        if self._opens_ids and not options.has_floor:
            for name, table in self._tables.items():
                binned_rows[name] = table.at(np.flatnonzero(np.isin(self._ids[name], self._common)))
        features = [
            (name, feature_for(column, options))
            for name, table in binned_rows.items()
            for column in table.features
        ]
        label = binned_rows[self._roles.class_parties[0]].label
        others = [
            (name, key)
            for name, table in self._tables.items()
            for key in table.study_keys - {c.name for c in (*table.features, table.label) if c}
        ]
        sizes = Sizes(
            other_names=tuple(sorted(key for _, key in others)),
            other_owners=tuple(name for name, _ in others),
            rows=len(self._common),
            classes=0 if options.is_regression else len(label.values),
            columns=tuple((name, feature.bins) for name, feature in features),
            names=tuple(sorted(feature.name for _, feature in features)),
            label=label.name,
            ids={},
        )
        self.public = self.with_id_sizes(self._public(sizes, [each for _, each in features]))

    def surplus_of(self, role):
        is_told = role in self._tables and self._opens_ids
        return Surplus(common_ids=self._common if is_told else None)


class _Horizontal(_Referee):
    def __init__(self, federation, options):
        super().__init__(federation, options)
        tables = list(self._tables.values())
        by_column = list(zip(*(table.features for table in tables), strict=True))
        pooled = pooled_table(tables, Partition.HORIZONTAL, options)
        self.schema = schema_of(pooled, pooled.label, options)
        features, label, classes = self.schema.features, self.schema.label, self.schema.classes
        numeric = [columns for columns in by_column if isinstance(columns[0], NumericColumn)]
        if classes:
            by_column.append([table.label for table in tables])

        self._sets = [list(map(self._items, columns)) for columns in by_column]
        padded = tuple(
            (
                power_of_two(max(map(len, sets))),
                power_of_two(max(points_needed(item) for each in sets for item in each)),
            )
            for sets in self._sets
        )
        self._quantiles, self._dead_ends = [], None
        if options.has_floor:
            self._dead_ends = _dead_ends(numeric, options)
        else:
            pairs = zip(pooled.features, features, strict=True)
            crowded = [column.numbers for column, f in pairs if getattr(f, "binned", False)]
            self._quantiles = _passes(crowded, options.max_bins)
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

    def surplus_of(self, role):
        if role not in self._tables:
            return Surplus()
        surplus = Surplus(
            quantiles=self._quantiles,
            dead_ends=self._dead_ends,
            outcome_exponent=self.outcome_exponent(),
        )
        if role == min(self._tables):
            by_party = (dict(zip(self._tables, sets, strict=True)) for sets in self._sets)
            surplus.overlaps = list(map(overlaps_of, by_party))
        return surplus

    def _items(self, column):
        """What one party puts into the union of a column's values."""
        if isinstance(column, NominalColumn):
            return {value.encode() for value in common_values(column, self._options.min_branch)}
        return {each.tobytes() for each in distinct_numbers(column)[: 2 * self._options.max_bins]}


def _dead_ends(columns, options):
    """For each column, the candidates of the cells that are entered though no cut lies in them."""
    floor, grid = options.min_branch, grid_for(dates=False)
    searches = [
        Search([ranks_among(part.numbers) for part in parts], grid, options.max_bins, floor)
        for parts in columns
    ]
    entered = {search: [] for search in searches}

    def decide(asked):
        answers = decide_in_the_clear(asked, floor)
        cells = [(search, cell) for search in searches for cell in search.asked]
        for search, cell in compress(cells, answers[0]):
            entered[search].append(cell)
        return answers

    run_searches(searches, decide)
    return [
        [c.candidate for c in cells if not any(c.start < cut < c.end for cut in search.cuts)]
        for search, cells in entered.items()
    ]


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
