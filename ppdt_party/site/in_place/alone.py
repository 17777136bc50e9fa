"""Cross-validation of one party's table in the clear, from nothing but counts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ppdt_core.learning import rules
from ppdt_core.learning.nodes import Node, Split, finished_tree
from ppdt_core.learning.options import TrainingOptions, under_floor
from ppdt_core.learning.plain_scoring import Histogram, best_split
from ppdt_core.learning.pruning import Branch, attach, prune
from ppdt_core.learning.sampling import Keys
from ppdt_core.limits import MAX_COUNTS_PER_NODE
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.metrics.tally import Tally, new_tallies
from ppdt_core.model.forest import Forest
from ppdt_core.model.schema import Feature, NominalFeature, Schema
from ppdt_core.tables.table import Kind
from ppdt_party.site.bins import own_bins
from ppdt_party.site.dataset import Counter, Dataset, FoldChoice, WeightArray


def cross_validate_counts(
    dataset: Dataset,
    options: TrainingOptions,
    folds: int,
    keys: Keys,
    seed: int | None,
    between: Callable[[], None],
) -> list[Tally]:
    """As `cross_validate`, but only the whole model is tallied."""
    assert dataset.label is not None
    features: list[Feature] = [
        own_bins(dataset, column, options)
        if column.kind in (Kind.NUMERIC, Kind.DATE)
        else NominalFeature(column.name, tuple(dataset.categories(column.name)))
        for column in dataset.features
    ]
    label = dataset.label.name
    schema = Schema(tuple(features), label, tuple(dataset.categories(label)))
    everything = dataset.counter(schema, min(32, 52 - dataset.rows.bit_length()))
    tallies = new_tallies(len(schema.classes), None)
    for number in range(folds):
        between()
        fold = FoldChoice(number, folds, keys, seed is not None, None)
        counter = everything.without(fold)
        (class_rows,) = counter.class_weights([counter.root()])
        require_training_rows(class_rows.sum())
        if options.boost:
            raise NotImplementedError  # TRANSITION
        model = _tree(counter, schema, dataset.rows, class_rows, under_floor(options))
        dataset.tally(tallies, model, fold)
    return tallies


def _tree(
    counter: Counter[Any],
    schema: Schema,
    size: int,
    class_rows: WeightArray,
    options: TrainingOptions,
) -> Forest:
    by_class, floor = rules.weighting(class_rows, options)
    ends = np.cumsum([feature.bins + 1 for feature in schema.features])

    def search(nodes: Sequence[Node]) -> list[Split | None]:
        counts = counter.count(own := [rows[node] for node in nodes])
        tables, known, splits = np.split(counts, ends[:-1]), counter.known_rows(own), []
        for k, node in enumerate(nodes):
            by_bin = [table[:-1, :, k] for table in tables]
            present = [np.flatnonzero(each.any(axis=1)) for each in by_bin]
            found = list(
                map(Histogram, present, map(np.ndarray.__getitem__, by_bin, present), known[:, k])
            )
            splits.append(best_split(schema, size, found, node.weight, floor, options))
        return splits

    def divide(requests: Sequence[tuple[Any, Split]]) -> list[list[Branch[Any]]]:
        proportions = [known / (known.sum() or 1) for known in counter.known_weights(requests)]
        divided = counter.divide(requests, proportions)
        return [list(map(Branch, each, counter.class_weights(each))) for each in divided]

    start = counter.root(by_class)
    root = Node(counter.class_weights([start])[0])
    rows, level, depth = {root: start}, [root], 0
    step = max(1, MAX_COUNTS_PER_NODE // (int(ends[-1]) * len(schema.classes)))
    while level := [node for node in level if rules.may_split(node.counts, depth, options)]:
        splits = [s for k in range(0, len(level), step) for s in search(level[k : k + step])]
        chosen = [(node, split) for node, split in zip(level, splits, strict=True) if split]
        divided = divide([(rows[node], split) for node, split in chosen]) if chosen else []
        for (node, split), branches in zip(chosen, divided, strict=True):
            attach(node, split, branches, rows)
        level, depth = [child for node, _ in chosen for child in node.children], depth + 1
    prune(root, options, rows, divide)
    return finished_tree(schema, root)
