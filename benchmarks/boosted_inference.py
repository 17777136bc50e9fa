"""How well a vertical holder without the class can rank its records by boosted trees: lower bounds.

It has the first half of the columns. Its piece has each tree's shape and its own tests, and no
count or leaf. Training is in the clear, which gives the same tests as a secure run.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy import Rows, indexed, splits
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.forest import Forest, TreeNode, children_in
from ppdt_core.model.prediction import Router, probabilities
from ppdt_core.tables.table import Table

OPTIONS, REPEATS, TOP = TrainingOptions(boost=30, min_branch=5), 3, 50

Floats, Mask = NDArray[np.float64], NDArray[np.bool_]


class OwnTest(NamedTuple):
    node: TreeNode
    chances: Floats  # that each record reaches it, if each of the other's tests halves the records
    goes_left: Mask


def tables() -> Iterator[tuple[str, Table]]:
    adult, rng = indexed("adult"), np.random.default_rng(0)
    common, rare = (rng.permutation(np.flatnonzero(adult.label.codes == k)) for k in range(2))
    yield "adult, cut to 5% of one class", adult.at(np.append(common[:5_700], rare[:300]))
    yield "credit-g", indexed("credit-g")
    yield "mushroom", indexed("mushroom")


def run() -> None:
    print("| Table | Rarer class | The holder has | AUC | On fresh rows | Of its top 50 |")
    print("| --- " * 6 + "|")
    for name, table in tables():
        rarer = np.bincount(table.label.codes).argmin()
        truth = table.label.codes == rarer
        found = [dict(_study(table, truth, *split)) for split in islice(splits(table), REPEATS)]
        for knowledge in found[0]:
            by_method = np.mean([each[knowledge] for each in found], axis=0)
            auc, fresh, top = by_method[by_method[:, 0].argmax()]
            cells = f"{truth.mean():.1%} | {knowledge} | {auc:.3f} | {fresh:.3f} | {top:.1f}"
            print(f"| {name} | {cells} |", flush=True)


def own_tests(model: Forest, table: Table) -> Iterator[OwnTest]:
    """`table` has only the holder's columns. Nothing is read of the other's tests or the leaves."""
    names = {column.name for column in table.features}
    trees = tuple(
        tuple(node if node.column in names else TreeNode(branches=node.branches) for node in tree)
        for tree in model.trees
    )
    router, rows = Router(model.model_copy(update={"trees": trees}), table), np.arange(table.rows)
    for tree in trees:
        chances = [np.ones(table.rows)]
        for number, (node, children) in enumerate(zip(tree, children_in(tree), strict=True)):
            left = router.branches(node, rows) == 0 if node.column else 0.5
            if node.column:
                yield OwnTest(node, chances[number], left)
            if children:
                chances += [chances[number] * left, chances[number] * (1 - left)]


def _study(
    table: Table, truth: Mask, seed: int, training: Rows, fresh: Rows
) -> Iterator[tuple[str, list[list[float]]]]:
    """For each thing that the holder might have, each method's figures."""

    def figures(guess: Floats) -> list[float]:
        # Ties are broken at random, and not by the table's order.
        order = np.random.default_rng(seed).permutation(training)
        top = order[np.argsort(-guess[order], kind="stable")[:TOP]]
        aucs = (roc_auc_score(truth[rows], guess[rows].round(9)) for rows in (training, fresh))
        return [*aucs, truth[top].sum()]

    own = Table(table.rows, table.features[: len(table.features) // 2], table.label)
    known = table.at(training)
    shuffled = replace(
        known.label, codes=np.random.default_rng(seed).permutation(known.label.codes)
    )
    for kind, classes in (("its tests", known.label), ("tests of shuffled classes", shuffled)):
        tests = list(own_tests(boost(replace(known, label=classes), OPTIONS), own))
        yield kind, list(map(figures, _from_tests_alone(tests)))
        yield f"{kind}, and each one's riskier side", [figures(_with_sides(tests, truth, training))]
    told = probabilities(boost(own.at(training), OPTIONS), own)
    yield "the true classes", [figures(told[:, table.label.codes[truth][0]])]


def _from_tests_alone(tests: list[OwnTest]) -> Iterator[Floats]:
    """Trees spend their tests on setting the rarer class apart, and often ask the same thing."""
    surprise, reached = np.zeros((2, len(tests[0].chances)))
    for _, chances, goes_left in tests:
        left = chances @ goes_left / chances.sum()
        surprise -= chances * np.log(np.where(goes_left, left, 1 - left).clip(1e-9))
        reached += chances
    yield from (surprise, surprise / reached.clip(1e-9), reached)
    # The direction in which the tests agree most. The holder is taken to know which end is which.
    outcomes = np.array(list(map(_centred, tests)))
    direction = np.linalg.eigh(outcomes @ outcomes.T)[1][:, -1]
    agreed = direction @ outcomes
    agreed *= np.sign((agreed**3).sum())
    yield from (agreed, -agreed)


def _with_sides(tests: list[OwnTest], truth: Mask, training: Rows) -> Floats:
    """Someone who knows the field can often tell which side of a test has more of the class."""
    excess = truth[training] - truth[training].mean()
    return sum(np.sign(test.goes_left[training] @ excess) * _centred(test) for test in tests)


def _centred(test: OwnTest) -> Floats:
    return test.chances * (test.goes_left - test.chances @ test.goes_left / test.chances.sum())
