"""Made-up trees on shares, against the tally of the same rows in the clear."""

from functools import partial

import numpy as np
import pytest

from ppdt_core.metrics.scale import FRACTION_BITS
from ppdt_core.metrics.tally import Sums, Tally
from ppdt_core.model.forest import Forest, Missing, TreeNode, children_in
from ppdt_core.model.links import LinkFunction
from ppdt_core.model.prediction import probabilities
from ppdt_core.tables.table import MISSING, NominalColumn, Table
from ppdt_party.figures import marks, shared_tree
from ppdt_party.figures.log_odds import LOGARITHM_BITS, PROBABILITY_BITS, logarithms
from ppdt_party.inference.shared_evaluation import of_aligned
from ppdt_party.inference.tree_evaluation import TreeScoring
from tests.support.memory import added, on_shares, run_engines
from tests.support.metrics import opened

slow = pytest.mark.slow
OWNERS, CATEGORIES = ("a", "b", "c", "d"), ("p", "q", "r", "s")


def random_tree(rng, tests, classes, divides, class_owner, owners=OWNERS):
    """Every test has a column of its own. Small counts give ties, zeros and the bands' bounds."""
    branches, waiting = [], 1
    while waiting:
        is_test = tests and (waiting == 1 or rng.random() < 0.6)
        branches.append(int(rng.choice([2, 2, 2, 3, 4])) if is_test else 0)
        tests, waiting = tests - bool(is_test), waiting + branches[-1] - 1
    counts = rng.integers(0, 5, (len(branches), classes)) * (rng.random((len(branches), 1)) < 0.9)
    counts[0, 0] += 1
    nodes = [TreeNode(branches=each, party=class_owner) for each in branches]
    categories = {}
    for number, children in reversed(list(enumerate(children_in(nodes)))):
        known = {}
        if children:
            counts[children[0], 0] += not counts[children].any()
            counts[number] = counts[children].sum(axis=0)
            values = categories[f"x{number}"] = CATEGORIES[: len(children)]
            known = {"party": str(rng.choice(owners)), "column": f"x{number}"}
            if divides:
                known |= {"missing": Missing.EVERY_BRANCH}
            else:
                others = int(rng.integers(len(values)))
                known |= {"missing": Missing.WITH_OTHERS, "listed": values, "others": others}
        nodes[number] = nodes[number].model_copy(update=known)
    return Forest(
        link=LinkFunction.PROPORTIONS,
        classes=tuple(f"k{k}" for k in range(classes)),
        categories=categories,
        trees=(
            tuple(
                n.model_copy(update={"counts": tuple(c)})
                for n, c in zip(nodes, counts.astype(float).tolist(), strict=True)
            ),
        ),
    )


def random_rows(rng, tree, rows):
    """Some rows lack values, some lack the class, and some have one that the tree has not seen."""

    def column(name, values):
        codes = rng.integers(0, len(values), rows)
        return NominalColumn(
            name, values, np.where(rng.random(rows) < 0.15, MISSING, codes).astype(np.int32)
        )

    features = tuple(column(*each) for each in tree.categories.items())
    return Table(rows, features, column("class", (*tree.classes, "unseen")))


def piece_of(tree, party):
    has_class = party == tree.class_owner
    nodes = tuple(
        (
            node if node.party == party else TreeNode(branches=node.branches, party=node.party)
        ).model_copy(update={"counts": node.counts if has_class else None})
        for node in tree.trees[0]
    )
    return tree.model_copy(update={"trees": (nodes,), "classes": tree.classes if has_class else ()})


def sums_on_shares(tree, table, dealer, owners=OWNERS):
    def score(engine):
        scoring = TreeScoring(engine, piece_of(tree, engine.link.me), table)
        return of_aligned(engine, scoring, np.arange(table.rows))

    results, network = run_engines(
        lambda engine: engine.among_owners(partial(score, engine)), owners, dealer=dealer
    )
    return opened(results["a"], results["b"]), network


def sums_in_the_clear(tree, table):
    tally, counted = Tally(len(tree.classes)), table.label.codes != MISSING
    tally.add(probabilities(tree, table)[counted], table.label.codes[counted])
    return Sums.of([tally])


@pytest.mark.parametrize("divides", [False, True])
@pytest.mark.parametrize(
    ("tests", "classes", "class_owner", "dealer"),
    [
        (12, 2, "d", True),
        (5, 3, "b", True),
        pytest.param(8, 2, "a", False, marks=slow),
        pytest.param(8, 5, "c", False, marks=slow),
        pytest.param(150, 4, "c", True, marks=slow),
        pytest.param(0, 2, "a", True, marks=slow),
        pytest.param(0, 1, "d", False, marks=slow),
    ],
)
def test_the_sums_are_those_in_the_clear(tests, classes, class_owner, dealer, divides):
    rng = np.random.default_rng(tests)
    tree = random_tree(rng, tests, classes, divides, class_owner)
    assert_same_sums(tree, random_rows(rng, tree, 80), dealer, divides)


@slow
@pytest.mark.parametrize("divides", [False, True])
def test_so_are_they_in_many_blocks(divides, monkeypatch):
    monkeypatch.setattr(shared_tree, "_BITS_AT_ONCE", 2_000)
    monkeypatch.setattr(shared_tree, "_NUMBERS_AT_ONCE", 500)
    monkeypatch.setattr(marks, "_NUMBERS_AT_ONCE", 20)
    tree = random_tree(rng := np.random.default_rng(0), 8, 2, divides, "d")
    assert_same_sums(tree, random_rows(rng, tree, 50), True, divides)


def assert_same_sums(tree, table, dealer, divides):
    found, expected = sums_on_shares(tree, table, dealer)[0], sums_in_the_clear(tree, table)
    if divides:  # A row's loss and scores may then be rounded the other way.
        for ours, theirs in (
            (found.totals[:, 2], expected.totals[:, 2]),
            (found.bands[2], expected.bands[2]),
        ):
            assert ours / 2**FRACTION_BITS == pytest.approx(
                theirs / 2**FRACTION_BITS, abs=1e-6 * table.rows
            )
            ours[...] = theirs
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.tolist() == theirs.tolist()


@slow
@pytest.mark.parametrize("divides", [False, True])
def test_no_length_and_no_request_depends_on_the_rows_or_the_leaves(divides):
    def procedure(seed):
        rng, owners = np.random.default_rng(seed), ("a", "b", "d")
        tree = random_tree(np.random.default_rng(0), 6, 2, divides, "d", owners)
        nodes = [n.model_copy(update={"counts": tuple(rng.random(2))}) for n in tree.trees[0]]
        tree = tree.model_copy(update={"trees": (tuple(nodes),)})
        _, network = sums_on_shares(tree, random_rows(rng, tree, 30), True, owners)
        return {
            (to, sender): [
                data if kind == "work-sizes" else len(data)
                for by, kind, data in got
                if by == sender
            ]
            for to, got in network.received.items()
            for sender in network.names
        }

    first = procedure(1)
    assert any(isinstance(each, bytes) for each in first["c", "a"])
    assert first == procedure(2)


def test_logarithms_of_any_probability():
    powers = 2 ** np.arange(PROBABILITY_BITS + 1)
    others = np.exp2(np.random.default_rng(0).uniform(0, PROBABILITY_BITS, 200)).astype(np.int64)
    whole = np.concatenate([powers, powers - 1, others])
    found = added(on_shares(logarithms, whole)) / 2**LOGARITHM_BITS
    assert found == pytest.approx(np.log((whole / powers[-1]).clip(2.0**-52)), abs=1e-7, rel=0)
