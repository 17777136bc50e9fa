"""Tables of up to a billion rows, made of a few rows that each have many copies."""

from types import SimpleNamespace

import numpy as np

from ppdt_core.jobs.job import Declared, Job
from ppdt_core.learning import plain_scoring, rules
from ppdt_core.learning.nodes import Node, finished_tree
from ppdt_core.learning.pruning import Branch, attach, prune
from ppdt_core.learning.sampling import sampling_keys
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.schema import bin_numbers
from ppdt_party.matching.horizontal_schema import agree_on_columns
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.site import Leniency
from ppdt_party.training.horizontal.trainer import agree_on_bins
from tests.support.memory import run_engines


class Repeated(LoadedTable):
    """A `Dataset` in which each row of the table stands for its number of `copies`."""

    def __init__(self, table, copies):
        super().__init__(table)
        self._rows, self._copies, self.rows = table, copies, int(copies.sum())

    def ranks(self, column):
        numbers = self._numeric(column).numbers
        return lambda probes: (numbers < probes[..., None]) @ self._copies

    def rows_by_category(self, column):
        codes = self._column(column).codes
        return np.bincount(codes[codes >= 0], self._copies[codes >= 0]).astype(np.int64)

    def counter(self, schema, fraction_bits):
        return _Counter(schema, self._rows, self._copies, 2.0**-fraction_bits)

    def scored_rows(self, schema, *scale_and_keys, by_id):
        each = (LoadedTable(self._rows.at(np.array([row]))) for row in range(self._rows.rows))
        rows = [one.scored_rows(schema, *scale_and_keys, by_id=by_id) for one in each]
        return _ScoredCopies(rows, self._copies)


class _ScoredCopies:
    """Each row is boosted alone. Their sums are Python's integers, which cannot wrap unnoticed."""

    def __init__(self, rows, copies):
        self._rows, self._copies = rows, copies.tolist()

    def target_totals(self):
        return self._added(row.target_totals() for row in self._rows)

    def weigh_classes(self, class_weights):
        for row in self._rows:
            row.weigh_classes(class_weights)

    def start(self, baselines):
        for row in self._rows:
            row.start(baselines)

    def roots(self, number):
        return list(zip(*(row.roots(number) for row in self._rows), strict=True))

    def totals(self, nodes):
        return self._added(row.totals(own) for row, *own in zip(self._rows, *nodes, strict=True))

    def histograms(self, nodes):
        pairs = zip(self._rows, *nodes, strict=True)
        return self._added(row.histograms(own) for row, *own in pairs)

    def divide(self, node, test):
        pairs = zip(self._rows, node, strict=True)
        return tuple(zip(*(row.divide(own, test) for row, own in pairs), strict=True))

    def add(self, trees, values):
        for row in self._rows:
            row.add(trees, values)

    def _added(self, sums):
        pairs = zip(sums, self._copies, strict=True)
        return sum(each.astype(object) * copies for each, copies in pairs).astype(np.int64)


class _Counter:
    """A node is the weight there of one copy of each row. Sums are doubles, as a real one's."""

    def __init__(self, schema, table, copies, unit):
        self._sizes, self._copies, self._unit = [f.bins for f in schema.features], copies, unit
        self._bins = list(map(bin_numbers, table.features, schema.features))
        self._is_class = np.eye(len(schema.classes))[table.label.codes]

    def root(self, by_class=None):
        return np.ones(len(self._copies)) if by_class is None else self._is_class @ by_class

    def class_weights(self, nodes):
        return np.array(nodes) * self._copies @ self._is_class

    def count(self, nodes):
        slots = np.hstack([np.eye(n + 1)[b] for b, n in zip(self._bins, self._sizes, strict=True)])
        return np.einsum("rs,rc,nr->scn", slots, self._is_class, np.array(nodes) * self._copies)

    def known_rows(self, nodes):
        known = np.array(self._bins) < np.array(self._sizes)[:, None]
        return known * self._copies @ (np.array(nodes) > 0).T

    def known_weights(self, requests):
        return [
            _routes(self._bins, self._sizes, split) @ (node * self._copies)
            for node, split in requests
        ]

    def divide(self, requests, proportions):
        routes = [_routes(self._bins, self._sizes, split) for _, split in requests]
        return list(map(self._children, (node for node, _ in requests), routes, proportions))

    def _children(self, node, takes, shares):
        parts = np.maximum(np.rint(np.outer(shares, node) / self._unit), 1) * self._unit
        spread = np.outer(shares > EPSILON, ~takes.any(axis=0) & (node > 0))
        return list(takes * node + spread * parts)


def _routes(bins, sizes, split):
    """(branches, rows): whether the row's value leads there. A divided row leads nowhere."""
    own, size = bins[split.column], sizes[split.column]
    return split.branch_of_slot(size)[own] == np.arange(split.branches(size))[:, None]


def on_bins(step, table, copies_by_party, options, *, dealer=True):
    """The first party's `step(binned rows)`. Values are declared, unless they must be binned."""
    owners = tuple("abc"[: len(copies_by_party)])
    columns = {each.name: each for each in table.features}
    numbers = {n: np.unique(c.numbers) for n, c in columns.items() if hasattr(c, "numbers")}
    declared = Declared(
        classes=() if options.is_regression else table.label.values,
        categories={n: c.values for n, c in columns.items() if n not in numbers},
        cuts={n: x[~np.isnan(x)].tolist() for n, x in numbers.items() if len(x) < options.max_bins},
    )
    job = Job(
        run="0" * 32,
        purpose="train",
        partition="horizontal",
        parties=owners,
        model="m",
        training=options,
        declared=declared,
    )

    def run(engine):
        def work():
            own = Repeated(table, copies_by_party[owners.index(engine.link.me)])
            columns = agree_on_columns(engine.link, owners, own, declared)
            return step(agree_on_bins(engine, job, own, columns, Leniency(), lambda percent: None))

        return engine.among_owners(work)

    return run_engines(run, owners, dealer=dealer)[0]["a"]


def new_tree(binned):
    rounds = []
    journal = SimpleNamespace(
        record=lambda splits: None,
        rounds=rounds,
        record_round=rounds.append,
        keys=sampling_keys(1),
        is_seeded=False,
    )
    return binned.load().new_model(journal)


def grow(binned):
    growth = new_tree(binned)
    while growth.remaining:
        growth.advance()
    return growth.finish().piece.forest


def plain_tree(table, copies_by_party, binned):
    """As `grow`, in the clear, from weights that are never rounded."""
    schema, options = binned.schema, binned.job.training
    copies = sum(copies_by_party)
    features, sizes = schema.features, [each.bins for each in schema.features]
    bins = list(map(bin_numbers, table.features, features))
    is_class = np.eye(len(schema.classes))[table.label.codes]
    by_class = rules.class_weights(copies @ is_class, options)

    def histogram(weights, column):
        in_bin = bins[column] == np.arange(sizes[column])[:, None]
        present = np.flatnonzero(in_bin @ weights)
        rows = int(copies @ (in_bin.any(axis=0) & (weights > 0)))
        in_slot = np.array([*in_bin[present], ~in_bin.any(axis=0)]) & (weights > 0)
        by_party = in_slot @ np.transpose(copies_by_party)
        counts = in_bin[present] * weights @ is_class
        return plain_scoring.Histogram(present, counts, rows, by_party)

    def choose(weights):
        histograms = [histogram(weights, column) for column in range(len(features))]
        return plain_scoring.best_split(schema, copies.sum(), histograms, weights.sum(), options)

    def divide(weights, split):
        takes = _routes(bins, sizes, split)
        shares = takes @ weights / (takes @ weights).sum()
        parts = takes + np.outer(shares * (shares > EPSILON), ~takes.any(axis=0))
        return [Branch(each, each @ is_class) for each in parts * weights]

    def expand(node, depth):
        is_searched = rules.is_shallow(depth, options) and rules.may_split(node.counts, options)
        if is_searched and (split := choose(rows[node])):
            attach(node, split, divide(rows[node], split), rows)
            for child in node.children:
                expand(child, depth + 1)

    everything = copies * (is_class @ by_class)
    root = Node(everything @ is_class)
    rows = {root: everything}
    expand(root, 0)
    prune(root, options, rows, lambda batch: [divide(*each) for each in batch])
    return finished_tree(schema, root)
