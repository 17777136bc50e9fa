"""What each of two vertical holders can infer of the other's data from one tree: lower bounds.

The first holder has the first half of the columns. The second has the rest and the class. Each
sees every node's class counts, its owner, and its test as serial numbers. So it can follow its own
tests for any row, and must guess at the other's. Boosted trees are in `boosted_inference.py`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from benchmarks import boosted_inference
from benchmarks.accuracy import INDEX, Rows, indexed, splits
from ppdt_core.learning import plain
from ppdt_core.learning.nodes import Node
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.lookup import known_bins
from ppdt_core.model.schema import Feature
from ppdt_core.tables.table import MISSING, Table

TABLES = ("adult", "credit-g", "mushroom")
FITTING_STEPS = (0, 20)  # none is plain averaging by the branches' counts
SMOOTHING = 1e-3  # added to each count, so that none is 0
LEAST_SIDE = 0.05  # of the rows, for a test to be scored: a rarer outcome's AUC is mostly noise

Floats, Mask = NDArray[np.float64], NDArray[np.bool_]


@dataclass
class Seen:
    """A node, as both holders see it."""

    counts: Floats
    column: int | None = None
    # For each branch: which of the column's bins, and then missing, take it.
    branches: list[tuple[Mask, "Seen"]] = field(default_factory=list)

    def walk(self) -> Iterator["Seen"]:
        yield self
        for _, child in self.branches:
            yield from child.walk()


class Holder(NamedTuple):
    bins: dict[int, NDArray[np.int32]]  # of its own columns
    trained: Mask  # the other rows are fresh: it has their cells, but they are in no count
    classes: NDArray[np.int32] | None = None


class Reach:
    """The leaves of one tree that each row may reach, for all that a holder knows."""

    def __init__(self, root: Seen, holder: Holder) -> None:
        self._holder = holder
        self.leaves: list[Seen] = []
        self.paths: list[dict[int, Mask]] = []  # the bins of the other's columns that lead there
        self.exposed = np.full(len(holder.trained), MISSING)  # classes that a count gives away
        self._cells: list[tuple[Rows, Floats]] = []
        self._descend(root, np.arange(len(holder.trained)), np.ones(len(holder.trained)), {})
        rows, weights = map(np.concatenate, zip(*self._cells, strict=True))
        starts = np.cumsum([0, *(len(each) for each, _ in self._cells)])
        self.shares = sparse.csc_array(
            (weights, rows, starts), (len(self.exposed), len(starts) - 1)
        )
        self.counts = np.array([leaf.counts for leaf in self.leaves])

    def _descend(self, node: Seen, rows: Rows, weights: Floats, path: dict[int, Mask]) -> None:
        named = rows[self._holder.trained[rows]]
        if node.counts.max() >= len(named):  # all that may be here are, and have one class
            self.exposed[named] = node.counts.argmax()
        if not node.branches:
            self.leaves.append(node)
            self.paths.append(path)
            self._cells.append((rows, weights))
            return
        counts = np.array([child.counts for _, child in node.branches]) + SMOOTHING
        if self._holder.classes is None:
            shares = np.repeat(counts.sum(axis=1, keepdims=True) / counts.sum(), len(rows), axis=1)
        else:
            shares = (counts / counts.sum(axis=0))[:, self._holder.classes[rows]]
        if own := node.column in self._holder.bins:
            bins = self._holder.bins[node.column][rows]
            taken = np.array([mask[bins] for mask, _ in node.branches])
            shares = np.where(taken.any(axis=0), taken, shares)  # J48 divides a missing value
        for (mask, child), share in zip(node.branches, shares, strict=True):
            below = path if own else path | {node.column: mask & path.get(node.column, True)}
            self._descend(child, rows[share > 0], (weights * share)[share > 0], below)

    def fitted(self, steps: int) -> sparse.csc_array:
        """(rows, leaves) chances, scaled until the training rows fill the leaves as counted.

        This iterative proportional fitting finds how the holder's columns go with the other's.
        """
        trained, classes = self._holder.trained, self._holder.classes
        wanted = self.counts + SMOOTHING
        if classes is None:
            classes, wanted = np.zeros(len(trained), np.int32), wanted.sum(axis=1, keepdims=True)
        masses = np.eye(wanted.shape[1])[classes] * trained[:, None]
        wanted, factors = wanted * masses.sum(axis=0) / wanted.sum(axis=0), np.ones(wanted.shape)
        for _ in range(steps):
            filled = self.shares.T @ (masses / (self.shares @ factors))
            factors = np.divide(wanted, filled, out=factors, where=filled > 0)
        found, rows = self.shares.copy(), self.shares.indices
        leaves = np.repeat(np.arange(len(wanted)), np.diff(found.indptr))
        found.data *= factors[leaves, classes[rows]]
        found.data /= found.sum(axis=1)[rows]
        return found


def run() -> None:
    if not INDEX.exists():
        print("Inference: skipped, since it needs the reference tables.")
        return
    of_classes = [
        "| Table | AUC | On fresh rows | Gap | Accuracy | Majority | Certain |",
        "| --- " * 7 + "|",
    ]
    of_tests = [
        "| Table | Tests | Mean AUC | On fresh rows | Gap | Highest AUC |",
        "| --- " * 6 + "|",
    ]
    for name in TABLES:
        table = indexed(name)
        found = [_study(table, training) for _, training, _ in splits(table)]
        classes, tests = zip(*found, strict=True)
        aucs, (accuracy, majority, certain) = _strongest(classes)
        of_classes.append(
            f"| {name} | {aucs} | {accuracy:.1%} | {majority:.1%} "
            f"| {certain:,.1f} of {table.rows * 7 // 10:,} |"
        )
        aucs, (highest, number) = _strongest(tests)
        of_tests.append(f"| {name} | {number:.0f} | {aucs} | {highest:.3f} |")
    print("One tree. The classes, to the holder without them:\n", *of_classes, sep="\n")
    print("\nThe other's tests, to the class holder (0.5 by guessing):\n", *of_tests, sep="\n")
    print("\n30 boosted trees. The classes, to the holder without them:\n")
    boosted_inference.run()
    print("\nThese are lower bounds: a better method may infer more. ± is a standard error.")


def _strongest(results: Sequence[list[list[float]]]) -> tuple[str, Floats]:
    """Of (splits, methods, figures), the method with the best mean AUC on the training rows."""
    figures = np.array([each for each in results if each])
    best = figures[:, figures[:, :, 0].mean(axis=0).argmax()]
    gaps, mean = best[:, 0] - best[:, 1], best.mean(axis=0)
    error = gaps.std(ddof=1) / np.sqrt(len(gaps))
    return f"{mean[0]:.3f} | {mean[1]:.3f} | {gaps.mean():+.3f} ± {error:.3f}", mean[2:]


def _study(table: Table, training: Rows) -> tuple[list[list[float]], list[list[float]]]:
    known, classes = table.at(training), table.label.codes
    with patch.object(plain, "prune"):  # the holders see the tree as grown
        schema, root = plain.grow(known, TrainingOptions())
    features, trained = schema.features, np.isin(np.arange(table.rows), training)
    bins = [known_bins(table, each).clip(max=each.bins - 1) for each in features]  # missing is last
    columns, half = list(enumerate(bins)), len(bins) // 2
    first = Holder(dict(columns[:half]), trained)
    second = Holder(dict(columns[half:]), trained, classes)
    seen = _seen(root, features)
    return _score_classes(seen, first, classes), _score_tests(seen, second, first)


def _seen(node: Node, features: Sequence[Feature]) -> Seen:
    if node.split is None:
        return Seen(node.counts)
    column, cut = node.split.column, node.split.cut
    bins = np.arange(features[column].bins)
    taken = np.append(bins if cut is None else bins > cut, MISSING)
    filled = [(k, child) for k, child in enumerate(node.children) if not child.is_empty]
    return Seen(node.counts, column, [(taken == k, _seen(each, features)) for k, each in filled])


def _score_classes(root: Seen, holder: Holder, truth: NDArray[np.int32]) -> list[list[float]]:
    """For each method: AUC on training and on fresh rows, accuracy, the majority's, and certain."""
    reach, trained = Reach(root, holder), holder.trained
    # Every row is in some leaf, so pure leaves give classes away.
    possible = (reach.shares @ reach.counts) > 0
    certain = np.where(trained & (possible.sum(axis=1) == 1), possible[:, 1], reach.exposed)
    assert (certain == truth)[certain != MISSING].all()
    share, results = truth[trained].mean(), []
    for steps in FITTING_STEPS:
        chances = reach.fitted(steps) @ (reach.counts[:, 1] / reach.counts.sum(axis=1))
        aucs = [roc_auc_score(truth[rows], chances[rows].round(9)) for rows in (trained, ~trained)]
        accuracy = ((chances > 0.5) == truth)[trained].mean()
        results.append([*aucs, accuracy, max(share, 1 - share), (certain != MISSING).sum()])
    return results


def _score_tests(root: Seen, holder: Holder, other: Holder) -> list[list[float]]:
    """For each method: mean AUC on training and on fresh rows, the highest, and how many tests."""
    tests, outcomes = {}, {}
    for node in (node for node in root.walk() if node.column in other.bins):
        for mask, _ in node.branches[: 1 if len(node.branches) == 2 else None]:
            mask = np.append(mask[:-1], not mask[:-1].any())  # one test, wherever missing goes
            if (key := (node.column, mask.tobytes())) not in outcomes:
                outcomes[key] = mask[other.bins[node.column]]
                if LEAST_SIDE <= outcomes[key][holder.trained].mean() <= 1 - LEAST_SIDE:
                    tests[key] = (node.column, mask)
    if not tests:
        return []
    truth, results = np.array([outcomes[key] for key in tests]), []
    for guesses in _infer_tests(Reach(root, holder), holder, list(tests.values())):
        trained, fresh = (
            list(map(_auc, truth[:, rows], guesses.T[:, rows]))
            for rows in (holder.trained, ~holder.trained)
        )
        results.append([np.mean(trained), np.mean(fresh), max(trained), len(tests)])
    return results


def _infer_tests(reach: Reach, holder: Holder, tests: list[tuple[int, Mask]]) -> Iterator[Floats]:
    """For each method, (rows, tests) log odds that a row passes."""
    classes, trained = holder.classes, holder.trained
    passes, fails = _settled(reach, tests)
    for steps in FITTING_STEPS:
        chances = reach.fitted(steps).tocsr()
        passing, known = chances @ passes, chances @ (passes + fails)
        # Where a row's leaves do not settle a test, it is taken to be like others of its class.
        members = np.eye(2)[classes].T * trained
        usual = ((members @ passing + 0.5) / (members @ known + 1))[classes]
        passing = (passing + (1 - known).clip(min=0) * usual) / known.clip(min=1)
        yield logit(passing.clip(1e-9, 1 - 1e-9))


def _settled(reach: Reach, tests: list[tuple[int, Mask]]) -> tuple[Floats, Floats]:
    """(leaves, tests): whether a leaf's rows pass, and whether they fail."""
    passes, fails = np.zeros((2, len(reach.leaves), len(tests)))
    for number, (column, mask) in enumerate(tests):
        leaves = [leaf for leaf, path in enumerate(reach.paths) if column in path]
        allowed = np.array([reach.paths[leaf][column] for leaf in leaves], np.bool_)
        allowed = allowed.reshape(len(leaves), len(mask))
        allowed[:, -1] &= mask[-1] | ~allowed[:, :-1].any(axis=1)  # missing only came along
        passes[leaves, number] = ~(allowed & ~mask).any(axis=1)
        fails[leaves, number] = ~(allowed & mask).any(axis=1)
    return passes, fails


def _auc(truth: Mask, guesses: Floats) -> float:
    """As `roc_auc_score`, which is too slow for thousands of calls."""
    guesses = guesses.round(9)
    others, own = np.sort(guesses[~truth]), np.sort(guesses[truth])
    below = sum(np.searchsorted(others, own, side).sum() for side in ("left", "right"))
    return below / (2 * len(own) * len(others))
