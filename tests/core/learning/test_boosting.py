"""The plain booster, against the formulas in floating point."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.learning.boosting.bins import spread_feature
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.learning.sampling import Dice, sampling_keys
from ppdt_core.limits import MAX_BOOST, MAX_BOOSTED_DEPTH
from ppdt_core.model.prediction import predictions, probabilities, stages
from ppdt_core.tables.table import MISSING, NominalColumn, NumericColumn, Table
from tests.support.noisy import division, gains_of_all_tests, gaps_of, noisy, rows_by_node, weighted
from tests.support.reference import needs_reference
from tests.support.tables import reference_table, table_from

KEYS = sampling_keys(1)
STATED = {"boost": 3, "learning_rate": 0.3, "reg_lambda": 2, "min_child_weight": 1}


def options_for(table, **options):
    return TrainingOptions(objective="regression" if table.outcome else None, **options)


def statistics_of(table, model, scores):
    """Each row's weight, and its (scores, rows) gradients and Hessians, as XGBoost defines them."""
    weights = (table.label.codes != MISSING) * (table.weights.numbers if table.weights else 1.0)
    if table.outcome:
        return weights, scores - np.nan_to_num(table.outcome.numbers), np.ones_like(scores)
    truth = np.arange(len(model.classes))[:, None] == table.label.codes
    if len(scores) == 1:
        chances = 1 / (1 + np.exp(-scores))
        return weights, chances - truth[1:], chances * (1 - chances)
    chances = np.exp(scores) / np.exp(scores).sum(axis=0)
    return weights, chances - truth, 2 * chances * (1 - chances)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("weigh", [lambda table: table, weighted], ids=["plain", "weighted"])
def test_tests_leaves_covers_and_gains_follow_the_formulas(classes, weigh):
    table = weigh(noisy(classes, classes=classes, values=(12, 6, 5, 2)))
    model = boost(table, options_for(table, **STATED | {"boost": 2, "max_depth": 3}))
    scores = np.tile(np.array(model.baselines)[:, None], table.rows)
    unit = np.nanstd(table.outcome.numbers) if table.outcome else 1

    for tree, score in zip(model.trees, model.adds_to, strict=True):
        if score == 0:
            weights, gradients, hessians = statistics_of(table, model, scores)
        g, h = gradients[score] * weights, hessians[score] * weights
        reaching, first_child = rows_by_node(table, tree), 1
        for node, everyone in zip(tree, reaching, strict=True):
            rows = everyone & (weights > 0)
            value = -0.3 * g[rows].sum() / (h[rows].sum() + 2)
            assert node.score == pytest.approx(value, rel=0.02, abs=0.004 * unit)
            assert node.cover == pytest.approx(h[rows].sum(), rel=0.02)
            if not node.branches:
                scores[score, everyone] += node.score
                continue
            gains = gains_of_all_tests(
                table, rows, g, h, 2, lambda side, h=h: side.sum() >= 2 and h[side].sum() >= 0.98
            )
            own = gains[division(rows, reaching[first_child])]
            surely = gains_of_all_tests(
                table, rows, g, h, 2, lambda side, h=h: side.sum() >= 2 and h[side].sum() >= 1.02
            )
            best = max(surely.values(), default=own)
            assert own >= best - 0.03 * abs(best) - 0.03 * unit**2
            assert node.gain == pytest.approx(own, rel=0.05, abs=0.15 * unit**2)
            first_child += 2


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_scores_start_at_the_weighted_mean(classes):
    table = weighted(noisy(6, classes=classes))
    known = table.label.codes != MISSING
    truth = table.outcome.numbers[:, None] if table.outcome else np.eye(classes)[table.label.codes]

    model = boost(table, options_for(table, boost=2, max_depth=0))

    assert [len(tree) for tree in model.trees] == [1] * len(model.trees)
    expected = np.average(truth[known], axis=0, weights=table.weights.numbers[known])
    assert model.link.apply(np.array([model.baselines]))[0] == pytest.approx(expected, rel=0.01)


def test_being_missing_is_itself_a_test():
    rows = [(None, "yes")] * 30 + [(x, "no") for x in range(70)]

    root, left, right = boost(
        table_from(["x", "class"], rows, ["x"]), TrainingOptions(boost=1)
    ).trees[0]

    assert (root.column, root.threshold, root.missing) == ("x", None, "left")
    assert left.score > 0 > right.score


@pytest.mark.parametrize(("like", "side"), [("low", "left"), ("high", "right")])
def test_missing_values_take_the_side_that_gains_more(like, side):
    rows = [(1, "low")] * 60 + [(2, "high")] * 30 + [(None, like)] * 10

    model = boost(table_from(["x", "class"], rows, ["x"]), TrainingOptions(boost=1))

    assert (model.trees[0][0].threshold, model.trees[0][0].missing) == (1, side)


@pytest.mark.parametrize("floor", ["min_leaf", "min_branch"])
@pytest.mark.parametrize("classes", [0, 2])
def test_the_floor_counts_rows_whatever_they_weigh(floor, classes):
    table = weighted(noisy(5, classes=classes), largest=50)
    is_used = (table.label.codes != MISSING) & (table.weights.numbers > 0)

    def smallest(**options):
        model = boost(table, options_for(table, boost=5, **options))
        return min(rows[is_used].sum() for t in model.trees for rows in rows_by_node(table, t))

    assert smallest() < 20 <= smallest(**{floor: 20})


def test_a_whole_weight_counts_as_that_many_rows():
    table, options = noisy(1, values=(6, 4, 3, 2)), TrainingOptions(**STATED, min_leaf=1)
    copies = np.random.default_rng(0).integers(0, 4, table.rows)

    found = boost(replace(table, weights=NumericColumn("w", copies * 1.0)), options)

    expected = boost(table.at(np.repeat(np.arange(table.rows), copies)), options)
    np.testing.assert_allclose(
        probabilities(found, table), probabilities(expected, table), atol=1e-3
    )


def test_class_weights_make_the_classes_equally_heavy():
    table = noisy(2, 900, classes=3)
    table = table.at(np.flatnonzero((table.label.codes != 1) | (np.arange(900) % 9 == 0)))

    model = boost(table, TrainingOptions(boost=1, class_weight="balanced"))

    assert model.link.apply(np.array([model.baselines]))[0] == pytest.approx([1 / 3] * 3, abs=0.005)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_a_monotone_column_moves_the_score_one_way_only(classes, seed):
    table = noisy(seed, classes=classes)

    def steps(column, **options):
        model, along = boost(table, options_for(table, boost=8, **options)), []
        for value in range(30):
            features = list(table.features)
            features[column] = replace(features[column], numbers=np.full(table.rows, value * 1.0))
            along.append(next(stages(model, replace(table, features=tuple(features)), [8]))[:, -1])
        return np.diff(along, axis=0)

    assert steps(0).min() < 0 < steps(0).max()
    assert steps(0, monotone={"X": "+", "y": "-"}).min() >= 0
    assert steps(1, monotone={"X": "+", "y": "-"}).max() <= 0


@pytest.mark.parametrize(
    ("classes", "column", "message"),
    [(3, "x", "two classes"), (2, "a", "no order"), (2, "z", "not a column")],
)
def test_a_monotone_column_that_cannot_be_is_named(classes, column, message):
    with pytest.raises(ConfigError, match=message):
        boost(noisy(0, classes=classes), TrainingOptions(boost=1, monotone={column: "+"}))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 2e5)])
def test_a_regression_does_not_depend_on_the_outcomes_unit(scale, shift):
    table = noisy(3, classes=0)
    moved = replace(table, outcome=NumericColumn("label", table.outcome.numbers * scale + shift))

    def error(of):
        found = predictions(boost(of, options_for(of, boost=20)), of)
        return np.sqrt(np.nanmean((found - of.outcome.numbers) ** 2))

    assert error(moved) / scale == pytest.approx(error(table), rel=0.03)


def test_a_few_huge_outcomes_leave_the_others_their_precision():
    x = np.arange(2000) % 20 * 1.0
    outcome = NumericColumn("y", np.where(x == 19, 1e5, x))
    label = NominalColumn("y", ("any",), np.zeros(2000, np.int32))
    table = Table(2000, (NumericColumn("x", x),), label, outcome=outcome)

    model = boost(table, options_for(table, boost=60, learning_rate=0.5))

    assert np.abs(predictions(model, table) - outcome.numbers).max() < 0.1


def test_a_heavy_value_takes_one_bin_and_leaves_the_others_to_the_rest():
    numbers = np.append(np.zeros(9200), np.arange(1, 801))

    edges = spread_feature(NumericColumn("x", numbers), 64).edges

    assert 60 <= len(edges) <= 64
    assert np.bincount(np.searchsorted(edges, numbers))[1:].max() <= 2 * 800 / 63


def test_without_subsample_nothing_is_random_and_the_order_of_rows_is_nothing():
    table, options = noisy(7, classes=3), TrainingOptions(boost=3)

    assert boost(table, options) == boost(table.at(np.arange(table.rows)[::-1]), options, seed=5)


def test_a_sample_has_its_share_of_the_rows():
    table = noisy(7, 4000, classes=0)

    model = boost(table, options_for(table, boost=4, subsample=0.3), seed=1)

    covers = [tree[0].cover for tree in model.trees]
    assert covers == pytest.approx([0.3 * 0.97 * 4000] * 4, rel=0.08)
    assert len(set(covers)) == 4


@pytest.mark.parametrize(
    ("keys", "number"), [(KEYS, 2), ((KEYS[0], bytes(16)), 1), ((bytes(16), KEYS[1]), 1)]
)
def test_draws_differ_by_round_and_key(keys, number):
    usual, other = Dice(KEYS, 5000).throw(1), Dice(keys, 5000).throw(number)

    assert (usual == other).mean() < 0.005
    assert abs(np.corrcoef(usual, other)[0, 1]) < 0.06


def test_draws_are_the_xor_of_each_keys():
    first, second = (Dice([key], 100).throw(3) for key in KEYS)

    assert (Dice(KEYS, 100).throw(3) == first ^ second).all()


def test_draws_are_pinned():
    """Parties of different releases must agree on them."""
    ids, digest = ["1", "r2", "Zoë"], hashlib.sha256(b"ppdt seed 1").digest()

    def by_hand(row):
        block, found = row + bytes([7, 0, 0, 0, 0, 0, 0, 0]), 0
        for key in (digest[:16], digest[16:]):
            hashed = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(block)
            found ^= int.from_bytes(hashed, "little") % 1024
        return found

    hashes = [hashlib.blake2b(each.encode(), digest_size=8).digest() for each in ids]
    positions = [row.to_bytes(8, "little") for row in range(3)]
    assert Dice(KEYS, 3, ids).throw(7).tolist() == list(map(by_hand, hashes))
    assert Dice(KEYS, 3).throw(7).tolist() == list(map(by_hand, positions))


def test_seeded_draws_follow_ids_and_not_positions():
    table, options = noisy(7), TrainingOptions(boost=3, subsample=0.5)
    order = np.random.default_rng(0).permutation(table.rows)
    ids = tuple(f"r{row:03}" for row in range(table.rows))
    column = NominalColumn("id", ids, order.astype(np.int32))

    model = boost(table, options, 1, ids)

    assert boost(table.at(order), options, 1, [ids[row] for row in order]) == model
    assert boost(replace(table.at(order), ids=(column,)), options, 1) == model
    assert boost(table.at(order), options, 1, ids) != model
    assert boost(table, options, 2, ids) != model


def test_keys_are_fresh_without_a_seed():
    assert len({*sampling_keys(None), *sampling_keys(None)}) == 4


def test_one_class_is_nothing_to_learn():
    table = table_from(["x", "class"], [(x, "only") for x in range(20)], ["x"])

    with pytest.raises(DataError, match="same class"):
        boost(table, TrainingOptions(boost=3))


def test_columns_without_values_change_nothing():
    table, options = noisy(9), TrainingOptions(boost=3)
    empty = table_from(["p", "q", "label"], [(None, None, "k")] * table.rows, ["q"]).features

    padded = boost(replace(table, features=empty + table.features), options)

    assert padded == boost(table, options)
    assert not list(boost(replace(table, features=empty), options).tests())


def test_rare_class_is_learned():
    """It is the majority nowhere, so no test would save an error."""
    rng = np.random.default_rng(0)
    x, noise = rng.integers(0, 20, (2, 6000)) * 1.0
    rare = rng.random(6000) < np.where(x >= 18, 0.25, 0.005)
    features = NumericColumn("x", x), NumericColumn("noise", noise)
    table = Table(6000, features, NominalColumn("class", ("no", "yes"), rare.astype(np.int32)))

    model = boost(table, TrainingOptions(boost=30))

    chances = probabilities(model, table)[:, 1]
    assert chances[x >= 18].mean() == pytest.approx(0.25, abs=0.05)
    assert chances[x < 18].mean() < 0.015


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm": "id3"}, "needs the algorithm c45"),
        ({"protocol": "commutative"}, "the protocol shares"),
        ({"class_weight": "balanced", "objective": "regression"}, "a regression has none"),
        ({"boost": 0, "objective": "regression"}, "objective needs boost"),
        ({"learning_rate": 0}, "learning_rate: .* greater than or equal"),
        ({"max_depth": MAX_BOOSTED_DEPTH + 1}, "max_depth is at most"),
        ({"boost": MAX_BOOST + 1}, "boost: .* less than or equal"),
        ({"boost": -1}, "boost: .* greater than or equal"),
    ],
)
def test_bad_options_are_refused(changes, message):
    with pytest.raises(ConfigError, match=message):
        with_changes(TrainingOptions(boost=3), changes)


def test_boosting_has_fewer_bins_unless_they_are_stated():
    assert with_changes(TrainingOptions(), {"boost": 3}).max_bins == 64
    assert with_changes(TrainingOptions(boost=3), {"boost": 0}).max_bins == 255
    assert with_changes(TrainingOptions(max_bins=255), {"boost": 3}).max_bins == 255


def test_no_rounds_is_one_tree():
    assert TrainingOptions(boost=0, algorithm="id3") == TrainingOptions(algorithm="id3")


@pytest.mark.slow
@needs_reference
@pytest.mark.parametrize(
    ("name", "less_auc", "more_loss"),
    [
        ("adult", 0.01, 0.02),
        ("car", 0.01, 0.15),  # it has no noise, and scikit-learn's 100 rounds grow surer than 30
        ("credit-g", 0.025, 0.05),
        ("diabetes", 0.025, 0.05),
    ],
)
def test_about_as_accurate_as_scikit_learn(name, less_auc, more_loss, request):
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import log_loss, roc_auc_score
    from threadpoolctl import threadpool_limits

    # Its threads spin while they wait, which takes minutes beside other tests.
    request.addfinalizer(threadpool_limits(1).restore_original_limits)
    table, results = reference_table(name), []
    nominal, classes = [isinstance(c, NominalColumn) for c in table.features], table.label.codes
    cells = np.column_stack(
        [
            np.where(gaps_of(column), np.nan, column.codes if coded else column.numbers)
            for column, coded in zip(table.features, nominal, strict=True)
        ]
    )
    for seed in range(1 if name == "adult" else 5):
        order = np.random.default_rng(seed).permutation(table.rows)
        known, fresh = np.split(order, [table.rows * 7 // 10])
        ours = boost(table.at(known), TrainingOptions(boost=30))
        theirs = HistGradientBoostingClassifier(
            max_depth=4, categorical_features=nominal, early_stopping=False, random_state=0
        ).fit(cells[known], classes[known])
        truth = np.eye(len(table.label.values))[classes[fresh]]
        both = probabilities(ours, table.at(fresh)), theirs.predict_proba(cells[fresh])
        results.append([(roc_auc_score(truth, each), log_loss(truth, each)) for each in both])

    (auc, loss), (their_auc, their_loss) = np.mean(results, axis=0)
    assert auc > their_auc - less_auc
    assert loss < their_loss + more_loss
