"""Under `--match hidden`, which of its records a holder can tell were matched: lower bounds.

It has the first half of the columns, and a random half of its records are common. Of one tree it
sees each unpruned node's weight, its own tests, and the non-empty bins on either side of its own
cuts. Of boosted trees it sees only the shapes and its own tests.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy import INDEX, indexed
from benchmarks.boosted_inference import own_tests
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.bins import spread_feature
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.nodes import Node
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.forest import Missing
from ppdt_core.model.lookup import known_bins
from ppdt_core.model.schema import bin_numbers
from ppdt_core.tables.table import MISSING, Table

TABLES, FLOORS, REPEATS = ("adult", "credit-g", "diabetes"), (1, 5, 25), 3


def branch_of(bins: NDArray[np.int32], cut: int | None) -> NDArray[np.int32]:
    return bins if cut is None else np.where(bins == MISSING, bins, bins > cut)


def infer(table: Table, common: NDArray[np.bool_], floor: int) -> tuple[int, int, float]:
    """The records that are surely common, those that are surely not, and the AUC of a guess."""
    assert table.label is not None
    label = replace(table.label, codes=np.where(common, table.label.codes, MISSING))
    options = TrainingOptions(pruning="none", min_branch=floor)
    schema, root = plain.grow(replace(table, label=label), options)
    bins = [known_bins(table, feature) for feature in schema.features]
    surely_in, surely_out = np.zeros((2, table.rows), np.bool_)
    guess = np.zeros(table.rows)

    def descend(node: Node, rows: NDArray[np.intp], chance: NDArray, there: NDArray) -> None:
        """The holder thinks that `rows` may reach it. `there` are the common ones that do."""
        surely_in[rows] |= node.weight > len(rows) - 1 + 1e-6
        surely_out[rows[chance == 1]] |= node.is_empty
        if node.split is None:
            guess[rows] += chance * node.weight / max(chance.sum(), 1e-9)
            return
        column, cut = bins[node.split.column], node.split.cut
        is_own = node.split.column < len(bins) // 2
        if is_own and cut is not None:
            known = column[there][column[there] != MISSING]
            below, above = known[known <= cut].max(), known[known > cut].min()
            for side in (below, above):
                alike = rows[column[rows] == side]
                surely_in[alike] |= len(alike) == 1
            surely_out[rows[(chance == 1) & (column[rows] > below) & (column[rows] < above)]] = True
        seen = branch_of(column[rows], cut) if is_own else np.full(len(rows), MISSING)
        taken = branch_of(column[there], cut)
        for branch, child in enumerate(node.children):
            part = np.where(seen == MISSING, child.weight / node.weight, seen == branch)
            reaching = there[(taken == branch) | ((taken == MISSING) & (not child.is_empty))]
            descend(child, rows[part > 0], (chance * part)[part > 0], reaching)

    descend(root, np.arange(table.rows), np.ones(table.rows), np.flatnonzero(common))
    assert common[surely_in].all()
    assert not common[surely_out].any()
    guess[surely_in], guess[surely_out] = np.inf, 0
    return int(surely_in.sum()), int(surely_out.sum()), roc_auc_score(common, guess.clip(max=1e9))


def infer_boosted(table: Table, common: NDArray[np.bool_], floor: int) -> tuple[int, int, float]:
    """As `infer`. Each test shows that certain sets of records have some that are common."""
    options = TrainingOptions(boost=30, min_branch=floor)
    model = boost(table, options, common_rows=np.flatnonzero(common))
    own = Table(table.rows, table.features[: len(table.features) // 2], None)
    features = {column.name: spread_feature(column, options.max_bins) for column in own.features}
    bins = {column.name: bin_numbers(column, features[column.name]) for column in own.features}
    least = max(floor, options.min_leaf)
    surely_in, guess = np.zeros(table.rows, np.bool_), np.zeros(table.rows)
    for node, chances, goes_left in own_tests(model, own):
        sets = [(goes_left, least), (~goes_left, least)]
        if node.threshold is not None:
            # Ties go to the first cut, and then to missing values on the left. So the bin below
            # a later cut is not empty, and missing values go right only if there are some.
            feature, column = features[node.column], bins[node.column]
            if below := int(feature.edges.searchsorted(node.threshold)):
                sets.append((column == below, 1))
            if node.missing is Missing.RIGHT:
                sets.append((column == feature.bins, 1))
        for members, count in sets:
            rows = np.flatnonzero(members & (chances > 0))
            surely_in[rows] |= len(rows) == count
            guess[rows] = np.maximum(guess[rows], count / len(rows))
    assert common[surely_in].all()
    return int(surely_in.sum()), 0, roc_auc_score(common, guess)


MODELS = {"One tree": infer, "30 boosted trees": infer_boosted}


def run() -> None:
    if not INDEX.exists():
        print(f"Skipped: {INDEX} is absent.")
        return
    print("| Table (its records) | Model | Floor | Surely common | Surely not | AUC |")
    for name in TABLES:
        table, rng = indexed(name), np.random.default_rng(0)
        halves = [rng.permutation(table.rows) % 2 == 0 for _ in range(REPEATS)]
        for (model, method), floor in product(MODELS.items(), FLOORS):
            inside, outside, auc = np.mean([method(table, each, floor) for each in halves], axis=0)
            cells = f"{model} | {floor} | {inside:.1f} | {outside:.1f} | {auc:.3f}"
            print(f"| {name} ({table.rows:,}) | {cells} |", flush=True)
