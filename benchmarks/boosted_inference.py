"""What each of two vertical holders can infer of the other's data from boosted trees: lower bounds.

Each has the trees' shapes, its own tests and the other's as serial numbers, and no count or leaf.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from benchmarks.accuracy import FLOOR, Floats, Rows, auc, indexed, splits
from benchmarks.views import DIVISIONS, BoostedTest, Mask, boosted_tests, own_tables, own_tests
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import probabilities
from ppdt_core.tables.table import Table

OPTIONS, REPEATS, TOP = TrainingOptions(boost=30, min_branch=FLOOR), 3, 50
FIRST_TREES = (3, 10, 30)  # the early trees follow the class, and the late ones what is left of it
LEAST_SIDE = 0.05  # of the rows, for a test to be scored: a rarer outcome's AUC is mostly noise

Figures = Iterator[tuple[str, list[list[float]]]]  # for each line of a table, each method's


def tables() -> Iterator[tuple[str, Table]]:
    adult, rng = indexed("adult"), np.random.default_rng(0)
    common, rare = (rng.permutation(np.flatnonzero(adult.label.codes == k)) for k in range(2))
    yield "adult, cut to 5% of one class", adult.at(np.append(common[:5_700], rare[:300]))
    yield "credit-g", indexed("credit-g")
    yield "mushroom", indexed("mushroom")


def run() -> None:
    of_classes, of_tests = [], []
    for name, table in tables():
        classes, tests = [], []
        for seed, training, fresh in islice(splits(table), REPEATS):
            model = boost(table.at(training), OPTIONS)
            classes.append(dict(_class_figures(model, table, seed, training, fresh)))
            tests.append(dict(_test_figures(model, table, training, fresh)))
        of_classes += _lines(name, classes, "{:.3f} | {:.3f} | {:.1f}")
        of_tests += _lines(name, tests, "{:.3f} | {:.3f} | {:.3f} | {:.0f}")
    print("\n30 boosted trees. The classes, to the holder without them:\n")
    print("| Table | The partner has | The holder has | AUC | On fresh rows | Of its top 50 |")
    print("| --- " * 6 + "|", *of_classes, sep="\n")
    print("\n30 boosted trees. The other's tests, to the party with the class:\n")
    print("| Table | It has | It uses | Mean AUC | On fresh rows | Highest | Tests |")
    print("| --- " * 7 + "|", *of_tests, sep="\n")


def is_scored(outcomes: Mask) -> bool:
    return LEAST_SIDE <= outcomes.mean() <= 1 - LEAST_SIDE


def _lines(name: str, by_split: list[dict[str, list[list[float]]]], cells: str) -> Iterator[str]:
    for line in by_split[0]:
        by_method = np.mean([each[line] for each in by_split], axis=0)
        yield f"| {name} | {line} | {cells.format(*by_method[by_method[:, 0].argmax()])} |"


def _class_figures(model: Forest, table: Table, seed: int, training: Rows, fresh: Rows) -> Figures:
    rarer = np.bincount(table.label.codes).argmin()
    truth, known = table.label.codes == rarer, table.at(training)

    def figures(guess: Floats) -> list[float]:
        # Ties are broken at random, and not by the table's order.
        order = np.random.default_rng(seed).permutation(training)
        top = order[np.argsort(-guess[order], kind="stable")[:TOP]]
        return [*(auc(truth[rows], guess[rows]) for rows in (training, fresh)), truth[top].sum()]

    codes = np.random.default_rng(seed).permutation(known.label.codes)
    control = boost(replace(known, label=replace(known.label, codes=codes)), OPTIONS)
    for division, part in DIVISIONS.items():
        own, _ = own_tables(table, part)
        for kind, forest in (("its tests", model), ("tests of shuffled classes", control)):
            tests = own_tests(forest, own)
            early = [[each for each in tests if each.tree < trees] for trees in FIRST_TREES]
            guesses = [guess for some in early for guess in _from_tests_alone(some, own.rows)]
            yield f"{division} | {kind}", list(map(figures, guesses))
            guesses = [_with_sides(some, truth, training) for some in early]
            yield f"{division} | {kind}, and each one's riskier side", list(map(figures, guesses))
        told = model if part == 1 else boost(replace(own, label=table.label).at(training), OPTIONS)
        yield f"{division} | the true classes", [figures(probabilities(told, own)[:, rarer])]


def _from_tests_alone(tests: list[BoostedTest], rows: int) -> Iterator[Floats]:
    """Trees spend their tests on setting the rarer class apart, and often ask the same thing."""
    surprise, reached, agreed = np.zeros((3, rows))
    for test in tests:
        left = test.chances @ test.goes_left / test.chances.sum()
        surprise -= test.chances * np.log(np.where(test.goes_left, left, 1 - left).clip(1e-9))
        reached += test.chances
    yield from (surprise, surprise / reached.clip(1e-9), reached)
    if tests:
        # The direction in which the tests agree most. The holder is taken to know which end it is.
        outcomes = np.array([test.centred for test in tests])
        agreed = np.linalg.eigh(outcomes @ outcomes.T)[1][:, -1] @ outcomes
        agreed *= np.sign((agreed**3).sum())
    for end in (agreed, -agreed):
        yield from (end, end * surprise.std() + surprise * end.std())


def _with_sides(tests: list[BoostedTest], truth: Mask, training: Rows) -> Floats:
    """Someone who knows the field can often tell which side of a test has more of the class."""
    excess = truth[training] - truth[training].mean()
    signed = (np.sign(test.goes_left[training] @ excess) * test.centred for test in tests)
    return sum(signed, np.zeros(len(truth)))


def _test_figures(model: Forest, table: Table, training: Rows, fresh: Rows) -> Figures:
    """The party with the class is told which side of each of the other's tests is the riskier.

    Such a test was chosen because it explains the class, or what the party's own columns leave of
    it, among the rows that reach the test.
    """
    classes = 1.0 * table.label.codes
    for division, part in DIVISIONS.items():
        other, own = own_tables(table, part)
        left_over, risks = classes - classes[training].mean(), np.zeros(table.rows)
        if own.features:
            risks = probabilities(boost(own.at(training), OPTIONS), own)[:, 1]
            left_over = classes - risks
        outcomes, reached = {}, {}
        for seen, true in zip(boosted_tests(model, own), boosted_tests(model, other), strict=True):
            if seen.goes_left is None and is_scored(true.goes_left[training]):
                key = seen.node.column, seen.node.threshold, seen.node.category
                outcomes.setdefault(key, true.goes_left)
                reached[key] = reached.get(key, 0) + seen.chances
        aucs = []  # (tests, methods, the training and the fresh rows)
        for key, outcome in outcomes.items():
            guesses = (classes, classes + risks, left_over, left_over * reached[key])
            found = np.array([[auc(outcome[k], g[k]) for k in (training, fresh)] for g in guesses])
            is_riskier = found[0, 0] >= 0.5
            aucs.append(found if is_riskier else 1 - found)
        figures = [[*each.mean(axis=0), each[:, 0].max(), len(each)] for each in np.stack(aucs, 1)]
        yield f"{division} | the class alone", figures[:1]
        if own.features:
            yield f"{division} | also its columns", figures[1:3]
            yield f"{division} | also the trees", figures[3:]
