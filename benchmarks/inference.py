"""What each of two vertical holders can infer of the other's data from one tree: lower bounds.

Both see the grown tree, each node's number of rows, the tests as serial numbers, and which tests
the pruning kept. Only the one with the class sees class counts. All their records are common, which
is the worst case of hidden matching, because the number of common rows then tells them so.
Boosted trees are in `boosted_inference.py`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import rel_entr
from sklearn.ensemble import ExtraTreesRegressor

from benchmarks import boosted_inference
from benchmarks.accuracy import FLOOR, INDEX, Floats, Rows, auc, indexed, splits
from benchmarks.boosted_inference import is_scored
from benchmarks.views import DIVISIONS, Holder, Mask, Seen, grown, holders
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.rules import is_many_valued
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.schema import NominalFeature, Schema
from ppdt_core.tables.table import Table

TABLES = ("adult", "credit-g", "mushroom")
PRACTICE = ("breast-cancer-wisconsin", "diabetes", "kr-vs-kp")  # more tables to learn clues from
OPTIONS = TrainingOptions(min_branch=FLOOR)
FITTING_STEPS = (0, 20)  # none is plain averaging by the branches' counts
SMOOTHING = 1e-3  # added to each count, so that none is 0
RIDGE = 30  # in rows
LEVELS = 4  # of a leaf's ancestors, whose sizes and tests are clues to its class
SURE_GAIN = 20 * EPSILON  # no test divides the rows so finely that this gain's ratio counts as 0


class Trial(NamedTuple):
    """One training. Only the scoring may read it: a method gets a `Holder`."""

    table: Table
    trained: Mask  # the other rows are fresh: the holders have their cells, but no count has them
    schema: Schema
    root: Seen

    @property
    def rarer(self) -> int:
        return int(np.bincount(self.table.label.codes).argmin())

    def holders(self, part: float) -> tuple[Holder, Holder]:
        return holders(self.table, self.schema, self.root, part)


class Reach:
    """The leaves of one tree that each row may reach, for all that a holder knows."""

    def __init__(self, holder: Holder, trained: Mask) -> None:
        self._holder, self._trained = holder, trained
        self.paths: list[tuple[Seen, ...]] = []  # from the root to each leaf
        self.rows: list[Rows] = []
        self._weights: list[Floats] = []
        self._descend((holder.root,), np.arange(len(trained)), np.ones(len(trained)))
        self.shares = sparse.csc_array(
            (
                np.concatenate(self._weights),
                np.concatenate(self.rows),
                np.cumsum([0, *map(len, self.rows)]),
            ),
            (len(trained), len(self.rows)),
        )
        self.counts = np.array([path[-1].counts for path in self.paths])

    def _descend(self, path: tuple[Seen, ...], rows: Rows, weights: Floats) -> None:
        node, holder = path[-1], self._holder
        if node.split is None:
            self.paths.append(path)
            self.rows.append(rows)
            self._weights.append(weights)
            return
        if node.split.column in holder.bins:
            shares = holder.branches(node.split, rows) == np.arange(len(node.children))[:, None]
        else:
            counts = np.array([child.counts for child in node.children]) + SMOOTHING
            shares = (counts / counts.sum(axis=0))[:, holder.classes[rows]]
        for child, share in zip(node.children, shares, strict=True):
            self._descend((*path, child), rows[share > 0], (weights * share)[share > 0])

    def fitted(self, steps: int) -> sparse.csc_array:
        """(rows, leaves) chances, scaled until the training rows fill the leaves as counted.

        This iterative proportional fitting finds how the holder's columns go with the other's.
        """
        classes, wanted = self._holder.classes, self.counts + SMOOTHING
        masses = np.eye(wanted.shape[1])[classes] * self._trained[:, None]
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
    _one_tree()
    boosted_inference.run()
    print("\nThese are lower bounds: a better method may infer more.")


def _one_tree() -> None:
    trials = {name: list(_trials(name)) for name in (*TABLES, *PRACTICE)}
    for name in TABLES:
        require_symmetry(trials[name][0])
    print("One tree. The classes, to the holder without them:\n")
    print("| Table | The partner has | The holder has | AUC | On fresh rows | Provably alike |")
    print("| --- " * 6 + "|")
    for division, part in DIVISIONS.items():
        studies = {name: [Study(each, part) for each in own] for name, own in trials.items()}
        for name in TABLES:
            practice = [each for other in studies if other != name for each in studies[other]]
            alike = np.mean([each.alike_rows() for each in studies[name]])
            for knowledge, figures in _class_figures(studies[name], practice):
                cells = "{:.3f} | {:.3f}".format(*_strongest(figures))
                print(f"| {name} | {division} | {knowledge} | {cells} | {alike:,.1f} |", flush=True)

    print("\nOne tree. The other's tests, to the party with the class:\n")
    print("| Table | It has | Mean AUC | On fresh rows | Highest | Tests | Certain rows |")
    print("| --- " * 7 + "|")
    for name in TABLES:
        for division, part in DIVISIONS.items():
            figures = _strongest([score_tests(each, part) for each in trials[name]])
            cells = "{:.3f} | {:.3f} | {:.3f} | {:.0f} | {:,.1f}".format(*figures)
            print(f"| {name} | {division} | {cells} |", flush=True)


def _trials(name: str) -> Iterator[Trial]:
    table = indexed(name)
    for _, training, _ in islice(splits(table), None if name in TABLES else 3):
        yield trial_of(table, training)


def trial_of(table: Table, training: Rows) -> Trial:
    trained = np.isin(np.arange(table.rows), training)
    return Trial(table, trained, *grown(table.at(training), OPTIONS))


def _strongest(results: Sequence[list[list[float]]]) -> Floats:
    """Of (splits, methods, figures), the means of the method whose first figure is best."""
    means = np.mean([each for each in results if each], axis=0)
    return means[means[:, 0].argmax()]


def require_symmetry(trial: Trial) -> None:
    """With the two classes exchanged, the holder without them sees the very same.

    So what it sees cannot make it certain of any record's class.
    """
    known = trial.table.at(np.flatnonzero(trial.trained))
    exchanged = replace(known, label=replace(known.label, codes=1 - known.label.codes))
    before, after = (
        [(node.rows, node.split, node.is_kept) for node in root.walk()]
        for root in (trial.root, grown(exchanged, OPTIONS)[1])
    )
    assert before == after


class Study:
    """The holder without the class, in one trial."""

    def __init__(self, trial: Trial, part: float) -> None:
        self._trial, (self._holder, _) = trial, trial.holders(part)
        self._truth = trial.table.label.codes == trial.rarer
        self._reach = Reach(self._holder, trial.trained)
        self._chances = list(map(self._reach.fitted, FITTING_STEPS))
        self._smoothed = _smoother(self._holder, trial.trained)
        self.clues = shape_clues(self._reach.paths)
        self.sides = self._riskier_sides()
        counts = np.array([node.counts for node in trial.root.walk() if not node.children])
        self.risks = counts[:, trial.rarer] / counts.sum(axis=1)  # each leaf's true share
        self.sizes = counts.sum(axis=1) / counts.sum()

    def figures(self, by_leaf: Floats) -> list[list[float]]:
        """For each way to score the rows by their leaves, the AUC on training and on fresh rows."""
        trained, guesses = self._trial.trained, [each @ by_leaf for each in self._chances]
        smoothed = self._smoothed(guesses[0])
        guesses += [smoothed, smoothed + guesses[-1]]
        return [[auc(self._truth[k], each[k]) for k in (trained, ~trained)] for each in guesses]

    def alike_rows(self) -> int:
        """How many records it can put into groups that provably have one class each."""
        features = self._trial.schema.features
        nominal = [k for k in self._holder.bins if isinstance(features[k], NominalFeature)]
        groups = list(pure_groups(self._holder, self._reach, self._trial.trained, nominal))
        assert all(len(set(self._truth[rows])) == 1 for rows in groups)
        return len(set().union(*groups))

    def _riskier_sides(self) -> Floats:
        """(leaves, clues), if it is told which branches of its own tests have more of the class.

        That is over the whole table, as someone who knows the field might guess it.
        """
        rows = np.flatnonzero(self._trial.trained)
        excess, sides = self._truth[rows] - self._truth[rows].mean(), {}
        for node in self._holder.root.walk():
            if node.split and node.split.column in self._holder.bins:
                taken = self._holder.branches(node.split, rows)
                signs = np.sign(np.bincount(taken, excess, len(node.children)))
                signs -= signs @ [child.rows for child in node.children] / node.rows
                sides.update(zip(node.children, signs, strict=True))
        clues = []
        for path in self._reach.paths:
            signs = np.array([sides.get(node, 0) for node in path[1:]])
            kept = signs * [node.is_kept for node in path[:-1]]
            fading = 0.7 ** np.arange(len(signs))
            clues.append([signs.sum(), kept.sum(), signs @ fading, kept @ fading[::-1]])
        return np.array(clues)


def _smoother(holder: Holder, trained: Mask) -> Callable[[Floats], Floats]:
    """A ridge regression on the holder's own bins, which evens out the errors of single leaves."""
    one_hots = [
        sparse.eye_array(holder.sizes[k] + 1).tocsr()[bins] for k, bins in holder.bins.items()
    ]
    cells = sparse.hstack(one_hots, format="csr")
    known = cells[trained]
    inverse = np.linalg.inv((known.T @ known).toarray() + RIDGE * np.eye(cells.shape[1]))
    return lambda guess: cells @ (inverse @ (known.T @ (guess[trained] - guess[trained].mean())))


def shape_clues(paths: Sequence[tuple[Seen, ...]]) -> Floats:
    """(leaves, clues): what the sizes and the pruning suggest of each leaf's classes.

    A large leaf is probably pure, and tests are dense where the classes mix. A test is kept only
    if some leaves below it differ in their commonest class, which a small branch often does.
    """
    root, tests, kept_tests = paths[0][0], {}, {}
    for node in reversed(list(root.walk())):
        tests[node] = bool(node.children) + sum(tests[child] for child in node.children)
        kept_tests[node] = node.is_kept + sum(kept_tests[child] for child in node.children)
    clues = []
    for path in paths:
        end = sum(node.is_kept for node in path)  # the leaf of the pruned tree
        parts = np.array([node.rows for node in path]) / root.rows
        is_small = parts[1 : end + 1] < parts[:end] / 2
        own = [np.log(parts[-1]), np.log(path[-1].rows), end, len(path) - end]
        own += [is_small.sum(), is_small.sum() % 2]
        for node in (path[max(end - up, 0)] for up in range(LEVELS)):
            own += [np.log(node.rows / root.rows), path[end].rows / node.rows]
            own += [tests[node] / node.rows, kept_tests[node] / node.rows]
        own += [np.mean([each[node] / node.rows for node in path]) for each in (tests, kept_tests)]
        clues.append(own)
    return np.array(clues)


def _class_figures(
    studies: Sequence[Study], practice: Sequence[Study]
) -> Iterator[tuple[str, list[list[list[float]]]]]:
    """For each thing that the holder might have, (splits, methods, figures).

    A method is one clue, either way up, or a forest that has learned the clues on other tables.
    """
    for knowledge, clues_of in (
        ("what it sees", lambda study: study.clues),
        ("also each own test's riskier side", lambda study: np.hstack([study.clues, study.sides])),
    ):
        forest = ExtraTreesRegressor(40, min_samples_leaf=10, max_features=0.3, random_state=0)
        forest.fit(
            np.vstack(list(map(clues_of, practice))),
            np.concatenate([each.risks - each.risks @ each.sizes for each in practice]),
            np.concatenate([each.sizes for each in practice]),
        )
        figures = []
        for study in studies:
            clues = clues_of(study)
            found = [k for each in (forest.predict(clues), *clues.T) for k in study.figures(each)]
            figures.append(found + (1 - np.array(found)).tolist())
        yield knowledge, figures
    yield "for scale: the class counts", [study.figures(study.risks) for study in studies]


def pure_groups(holder: Holder, reach: Reach, trained: Mask, nominal: list[int]) -> Iterator[Rows]:
    """Training rows that must share a class, since otherwise their leaf would have been split.

    That needs a leaf whose rows the holder can name. A nominal test is taken if it gains at all,
    whereas a cut must gain more than its cost, and so proves nothing by its absence.
    """
    for path, candidates in zip(reach.paths, reach.rows, strict=True):
        rows = candidates[trained[candidates]]
        if len(rows) != path[-1].rows:
            continue
        for column in nominal:
            bins, size = holder.bins[column][rows], holder.sizes[column]
            counts = np.bincount(bins, minlength=size + 1)
            is_heavy = np.append(counts[:-1] >= FLOOR, False)
            is_tried = is_heavy.sum() > 1 and not is_many_valued(size, holder.root.rows)
            if is_tried and least_information(counts[is_heavy]) > SURE_GAIN * len(rows):
                yield rows[is_heavy[bins]]


def least_information(branches: NDArray[np.intp]) -> float:
    """A lower bound on the bits that branches of these sizes remove, if both classes are there."""
    shares, sizes = np.arange(1, branches.sum()) / branches.sum(), branches[:, None]
    nearest = np.stack([np.floor(sizes * shares), np.ceil(sizes * shares)]) / sizes
    distances = rel_entr(nearest, shares) + rel_entr(1 - nearest, 1 - shares)
    return float((sizes * distances.min(axis=0)).sum(axis=0).min() / np.log(2))


def score_tests(trial: Trial, part: float) -> list[list[float]]:
    """For each method of the party with the class, the figures of the second table."""
    (other, holder), trained = trial.holders(part), trial.trained
    tests, outcomes = [], []
    for column, passing in _questions(holder):
        if is_scored((outcome := passing[other.bins[column]])[trained]):
            tests.append((column, passing))
            outcomes.append(outcome)
    if not tests:
        return []
    truth, reach = np.array(outcomes), Reach(holder, trained)
    passes, fails = (each[trained] for each in certain_outcomes(reach, holder, tests))
    assert truth.T[trained][passes].all()
    assert not truth.T[trained][fails].any()
    certain, results = (passes | fails).any(axis=1).sum(), []
    for guesses in _guess_outcomes(reach, holder, trained, tests):
        known, fresh = (list(map(auc, truth[:, k], guesses.T[:, k])) for k in (trained, ~trained))
        results.append([np.mean(known), np.mean(fresh), max(known), len(tests), certain])
    return results


def _questions(holder: Holder) -> Iterable[tuple[int, Mask]]:
    """Each cut and each category that the other's tests name, as a column and its passing slots."""
    found = {}
    for split in (node.split for node in holder.root.walk() if node.split):
        if split.column not in holder.bins:
            size = holder.sizes[split.column]
            if split.cut is not None:
                passing = split.branch_of_slot(size) == 0
                found.setdefault((split.column, split.cut), (split.column, passing))
            for category in (split.categories or ())[: 1 if size == 2 else None]:
                found[split.column, category] = split.column, np.arange(size + 1) == category
    return found.values()


def certain_outcomes(
    reach: Reach, holder: Holder, tests: list[tuple[int, Mask]]
) -> tuple[Mask, Mask]:
    """(rows, tests): whether a training row surely passes, and whether it surely fails.

    It is in one of the leaves that it may reach and that have a row of its class.
    """
    leaves = np.repeat(np.arange(len(reach.rows)), np.diff(reach.shares.indptr))
    possible = reach.shares.copy()
    possible.data = 1.0 * (reach.counts[leaves, holder.classes[possible.indices]] > 0)
    passes, fails = _settled(reach, holder, tests, exactly=True)
    return possible @ (1 - passes) == 0, possible @ (1 - fails) == 0


def _guess_outcomes(
    reach: Reach, holder: Holder, trained: Mask, tests: list[tuple[int, Mask]]
) -> Iterator[Floats]:
    """For each method, (rows, tests) chances that a row passes."""
    classes = holder.classes
    passes, fails = _settled(reach, holder, tests, exactly=False)
    for steps in FITTING_STEPS:
        chances = reach.fitted(steps).tocsr()
        passing, known = chances @ passes, chances @ (passes + fails)
        # Where a row's leaves do not settle a test, it is taken to be like others of its class.
        members = np.eye(2)[classes].T * trained
        usual = ((members @ passing + 0.5) / (members @ known + 1))[classes]
        yield (passing + (1 - known).clip(min=0) * usual) / known.clip(min=1)


def _settled(
    reach: Reach, holder: Holder, tests: list[tuple[int, Mask]], *, exactly: bool
) -> tuple[Floats, Floats]:
    """(leaves, tests): whether all of a leaf's rows pass, and whether they all fail.

    Unless `exactly`, the few rows that only follow the largest branch are ignored.
    """
    passes, fails = np.zeros((2, len(reach.paths), len(tests)))
    for column in {column for column, _ in tests}:
        size = holder.sizes[column]
        allowed = np.ones((len(reach.paths), size + 1), np.bool_)
        for leaf, path in enumerate(reach.paths):
            for node, child in pairwise(path):
                if node.split.column == column:
                    split = node.split if exactly else replace(node.split, largest=None)
                    allowed[leaf] &= split.branch_of_slot(size) == node.children.index(child)
        for number, (tested, passing) in enumerate(tests):
            if tested == column:
                passes[:, number] = ~(allowed & ~passing).any(axis=1)
                fails[:, number] = ~(allowed & passing).any(axis=1)
    return passes, fails
