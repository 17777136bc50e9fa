"""The arithmetic at the limit on pooled rows, on made-up counts."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from ppdt_core.errors import DataError
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.limits import MAX_POOLED_ROWS, MAX_ROWS
from ppdt_core.metrics.tally import Tally
from ppdt_core.tables.table import NumericColumn
from ppdt_party.figures.pooling import pooled_sums
from ppdt_party.splitting.layout import Layout
from tests.support.memory import run_engines
from tests.support.metrics import opened
from tests.support.repeated import grow, new_tree, on_bins, plain_tree
from tests.support.tables import table_from

BILLION = 1_000_000_000
either_engine = pytest.mark.parametrize("dealer", [True, False], ids=["dealer", "transfer"])


def made_up(seed, *, numeric=True, gaps=False, rows=BILLION):
    """Every combination of values, each with a very uneven number of copies."""
    rng, gap = np.random.default_rng(seed), [None] * gaps
    cells = list(product([*"1234", *gap], [*"pqr", *gap], "uv", ["no", "yes", "rare"]))
    odds = np.exp(rng.normal(0, 2, len(cells))) * [0.02 if c[-1] == "rare" else 1 for c in cells]
    table = table_from(["x", "a", "b", "class"], cells, ["x"] * numeric)
    return table, rng.multinomial(rows, odds / odds.sum())


def among(parties, copies, seed=0):
    return list(np.random.default_rng(seed).multinomial(copies, [1 / parties] * parties).T)


def named_tests(tree):
    return [(node.column, node.threshold) for node in tree.trees[0]]


def assert_grows_as_plain(table, copies, options, *, dealer=True):
    parts = among(3 if dealer else 2, copies)
    binned, found = on_bins(lambda b: (b, grow(b)), table, parts, options, dealer=dealer)
    plain = plain_tree(table, parts, binned)
    expected = list(plain.trees[0])
    assert named_tests(found) == named_tests(plain)
    # At each test above a node, each row's weight is rounded to 23 bits.
    tolerance = copies.sum() * 2.0**-23
    for node, exact in zip(found.trees[0], expected, strict=True):
        assert node.counts == pytest.approx(exact.counts, abs=tolerance)
    return found.trees[0], expected


@either_engine
@pytest.mark.parametrize("algorithm", ["c45", "id3"])
def test_whole_counts_give_the_plain_tree_to_the_row(algorithm, dealer):
    table, copies = made_up(1, numeric=algorithm == "c45")
    options = TrainingOptions(algorithm=algorithm, max_depth=3)
    found, expected = assert_grows_as_plain(table, copies, options, dealer=dealer)
    assert len(expected) > 8
    assert [node.counts for node in found] == [node.counts for node in expected]


@pytest.mark.parametrize(
    "options",
    [
        {"pruning": "raise"},
        {"class_weight": "balanced"},
        {"min_leaf": 15_000_000, "min_branch": 2_000_000},
    ],
    ids=str,
)
def test_divided_rows_give_the_plain_tree(options):
    table, copies = made_up(2, gaps=True)
    _, expected = assert_grows_as_plain(table, copies, TrainingOptions(max_depth=3, **options))
    assert len(expected) > 6


def test_counts_are_the_same_to_the_last_bit_however_the_parties_divide_the_rows():
    cells = [("p", "no"), ("q", "yes"), (None, "yes"), (None, "no")]
    table = table_from(["a", "class"], cells)
    copies = np.array([10**8, 2 * 10**8, 350_000_003, 349_999_997])  # divided in thirds
    trees = [
        on_bins(grow, table, parts, TrainingOptions())
        for parts in (among(3, copies), [copies - 2, copies * 0 + 1, copies * 0 + 1])
    ]
    first, second = ([node.counts for node in tree.trees[0]] for tree in trees)
    assert len(first) == 3
    assert first == second


def test_one_row_with_a_gap_among_a_billion_is_divided():
    table = table_from(["a", "class"], [("p", "no"), ("q", "yes"), (None, "no")])
    copies = np.array([BILLION // 2 - 1, BILLION // 2 - 1, 1])
    tree = on_bins(grow, table, [copies, 0 * copies, 0 * copies], TrainingOptions())
    assert [list(leaf.counts) for leaf in tree.trees[0][1:]] == [
        [499_999_999.5, 0],
        [0.5, 499_999_999],
    ]


def test_weight_lost_in_rounding_does_not_pass_for_fewer_errors():
    # Of six equal parts, each is rounded down, so the leaves lack some of the minority.
    cells = list(product([*"pqrstu", None], ["no", "yes"]))
    known = [[9 * 10**7 - k * 10**6, k * 10**6] for k in range(1, 7)]
    table, copies = table_from(["a", "class"], cells), np.ravel([*known, [25 * 10**7, 6 * 10**7]])
    options = TrainingOptions(pruning="none")

    def before_and_after_pruning(binned):
        growth = new_tree(binned)
        return growth.advance()[0].branches, growth.finish().piece.forest.trees[0][0]

    branches, root = on_bins(before_and_after_pruning, table, among(3, copies), options)
    assert (branches, root.column) == (6, None)


@pytest.mark.parametrize(("rare", "test"), [(24, (None, None)), (25, ("x", 1))])
def test_a_sides_minimum_holds_to_the_row_with_the_most_classes(rare, test):
    """With the fewest fraction bits. Among more rows, 25 would gain less than the tolerance."""
    cells = [(1, "k000"), *((2, f"k{k:03}") for k in range(1, 1000))]
    table = table_from(["x", "class"], cells, ["x"])
    copies = np.array([rare, 400_000_000 - rare, *[0] * 998])
    assert named_tests(on_bins(grow, table, among(3, copies), TrainingOptions()))[0] == test


def test_quantiles_are_those_of_a_billion_values():
    values = np.arange(-20, 20) / 3
    copies = np.random.default_rng(3).multinomial(BILLION, np.arange(40, 0, -1) / 820)
    table = table_from(["x", "class"], [(x, "k") for x in values], ["x"])
    schema = on_bins(lambda b: b.schema, table, among(3, copies), TrainingOptions(max_bins=8))
    at_ranks = np.searchsorted(copies.cumsum(), np.arange(1, 9) * BILLION // 8)
    assert schema.features[0].edges.tolist() == values[at_ranks].tolist()


def test_one_row_past_the_limit_is_refused():
    table, copies = made_up(0, rows=MAX_POOLED_ROWS + 1)
    with pytest.raises(DataError, match=r"1,000,000,001 rows together.* 1,000,000,000\."):
        on_bins(grow, table, among(3, copies), TrainingOptions())


def test_too_many_rows_times_classes_are_refused():
    with pytest.raises(DataError, match="into 400 or fewer") as caught:
        Layout(BILLION, 401, (2,), (False,))
    assert caught.value.shareable


@pytest.mark.parametrize(
    ("rows", "classes", "bits"),
    [
        (14, 2, 32),
        (2**23 - 1, 2, 30),
        (MAX_ROWS, 2, 29),
        (MAX_ROWS, 1000, 25),
        (100_000_000, 2, 26),
        (400_000_000, 1000, 20),
        (2**29 - 1, 2, 23),  # class weights that are rounded up take the total past 2**29
        (BILLION, 54, 23),
        (BILLION, 400, 20),
    ],
)
def test_fraction_bits(rows, classes, bits):
    assert Layout(rows, classes, (2,), (False,)).fraction_bits == bits


def newton_step(table, copies, options):
    """In floats, by XGBoost's formulas: the baselines, and each score's leaves for the cut of x."""
    weights, is_left = copies * table.weights.numbers, table.features[0].numbers <= 2
    if options.is_regression:
        starts = np.average(table.outcome.numbers, weights=weights, keepdims=True)
        gradients, hessians = starts[:, None] - table.outcome.numbers, np.ones(1)
    else:
        is_class = np.arange(len(table.label.values))[:, None] == table.label.codes
        if options.class_weight:
            weights = weights * weights.sum() / len(is_class) / (is_class @ weights @ is_class)
        shares = is_class @ weights / weights.sum()
        starts, gradients = np.log(shares), shares[:, None] - is_class
        hessians = 2 * shares * (1 - shares)
        if len(shares) == 2:
            starts, gradients, hessians = np.diff(starts), gradients[1:], hessians[1:] / 2
    sides = np.array([is_left, ~is_left]) * weights
    return starts, -0.3 * (gradients @ sides.T) / np.outer(hessians, sides.sum(axis=1))


@pytest.mark.parametrize(
    ("classes", "changes", "dealer"),
    [
        (2, {"objective": "regression"}, True),
        (2, {}, False),
        (3, {"class_weight": "balanced"}, True),
    ],
    ids=["regression", "logistic", "softmax"],
)
def test_boostings_sums_do_not_wrap(classes, changes, dealer):
    """Nearly every row has the largest weight and an extreme outcome, and x nearly decides it."""
    cells = list(product("1234", "uv", [f"k{k}" for k in range(classes)]))
    table = table_from(["x", "b", "class"], cells, ["x"])
    x, codes = table.features[0].numbers, table.label.codes
    odds = np.where((x > 2) == (codes == 1), 50, 1) * (1 + codes)
    copies = np.random.default_rng(4).multinomial(BILLION, odds / odds.sum())
    table = replace(
        table,
        outcome=NumericColumn("class", np.where(codes == 1, 819.0, -819.0)),
        weights=NumericColumn("weight", np.where(odds == 1, 1.0, 4.0)),
    )
    options = TrainingOptions(boost=1, max_depth=1, learning_rate=0.3, **changes)
    model = on_bins(grow, table, among(3 if dealer else 2, copies), options, dealer=dealer)
    starts, leaves = newton_step(table, copies, options)
    assert [(tree[0].column, tree[0].threshold) for tree in model.trees] == [("x", 2)] * len(starts)
    assert model.baselines == pytest.approx(starts, rel=1e-4, abs=0.01)
    found = [[leaf.score for leaf in tree[1:]] for tree in model.trees]
    assert found == pytest.approx(leaves, rel=0.02)


def pooled_figures(scores, rows_by_party):
    """Each party has, at each score, that many rows without and with the class."""

    def part(engine):
        rows = np.pad(rows_by_party[engine.link.me], [(0, 0), (0, 1)]).astype(np.uint64)
        (tally := Tally(2, 256)).add_part(np.stack([1 - scores, scores], axis=1), rows)
        return pooled_sums(engine, [tally], scores=True)

    shares, _ = run_engines(part, ("a", "b"), dealer=False)
    return opened(shares["a"], shares["b"]).scores()


def test_figures_of_a_billion_held_out_rows():
    scores = np.array([0, 0.25, 0.75, 1])
    # Most have the costliest mistake, and the rest the highest ranks.
    rows = np.array([[1, 700], [30, 7], [20, 90], [2, 150]]) * 10**6
    found = pooled_figures(scores, {"a": rows // 4, "b": rows - rows // 4})
    others, members = rows.T.tolist()
    wins = sum(m * (2 * sum(others[:k]) + others[k]) for k, m in enumerate(members))
    loss = sum(
        -count * math.log(max(p, 2**-52))
        for score, pair in zip(scores, rows.tolist(), strict=True)
        for p, count in zip((1 - score, score), pair, strict=True)
    )
    assert found.totals.rows == BILLION
    assert found.totals.auc == wins / (2 * sum(members) * sum(others))
    assert found.totals.log_loss == pytest.approx(loss / BILLION, abs=1e-6)
    assert [(band.rows, band.predicted) for band in found.bands[0]] == list(
        zip(rows.sum(axis=1).tolist(), scores.tolist(), strict=True)
    )


def test_one_held_out_row_past_the_limit_is_refused():
    rows = {"a": np.array([[MAX_POOLED_ROWS, 0]]), "b": np.array([[0, 1]])}
    with pytest.raises(DataError, match="more than 1,000,000,000 rows"):
        pooled_figures(np.array([0.5]), rows)
