import hashlib
import math
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ppdt_core.errors import ConfigError
from ppdt_core.learning import boosting
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.learning.sampling import Dice, ScoredRows, sampling_keys
from ppdt_core.limits import MAX_BOOST, MAX_BOOSTED_DEPTH
from ppdt_core.model.prediction import probabilities
from ppdt_core.model.schema import Schema
from ppdt_core.tables.table import MISSING, NominalColumn, NumericColumn, Table
from tests.support.reference import needs_reference
from tests.support.tables import reference_table, table_from

ONE = 2**boosting.SCORE_BITS
KEYS = sampling_keys(1)


def _noisy(seed, rows=400, classes=2):
    """Two numeric and two nominal columns with gaps. A few rows have no class."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, [30, 6, 5, 2], (rows, 4))
    gaps = rng.random((rows, 4)) < [0.1, 0.3, 0.2, 0]
    signal = (codes / codes.std(axis=0)) @ rng.normal(size=4) + gaps @ rng.normal(size=4)
    ranks = (signal + rng.normal(size=rows)).argsort().argsort()
    cells = np.column_stack([codes, ranks * classes // rows]).astype(str).astype(object)
    cells[np.column_stack([gaps, rng.random(rows) < 0.03])] = None
    return table_from(["x", "y", "a", "b", "class"], cells.tolist(), numeric=["x", "y"])


def _logistic(score):
    return 1 / (1 + np.exp(-score))


def _gaps(column):
    return (
        np.isnan(column.numbers) if isinstance(column, NumericColumn) else column.codes == MISSING
    )


def _passes(column, threshold=None, category=None):
    if threshold is not None:
        return column.numbers <= threshold
    if category is not None:
        return column.codes == column.values.index(category)
    return _gaps(column)


def _candidates(table, rows):
    """Every two-way test of these rows, as which of them go left."""
    for column in table.features:
        yield (gaps := _gaps(column)[rows])
        if isinstance(column, NumericColumn):
            lefts = [_passes(column, each) for each in np.unique(column.numbers[rows][~gaps])]
        else:
            lefts = [_passes(column, category=each) for each in column.values]
        for left in (each[rows] for each in lefts):
            yield left | gaps if left.sum() >= (~left & ~gaps).sum() else left


def _gini_gain(has_class, left):
    def impurity(rows):
        return 2 * rows.sum() * (~rows).sum() / len(rows)

    return impurity(has_class) - impurity(has_class[left]) - impurity(has_class[~left])


@pytest.fixture
def traced(monkeypatch):
    """Trains, and gives each node with its depth, its sample's rows and which of them go left."""
    samples, draw = [], ScoredRows.draw

    def recording(self, number):
        samples.extend(drawn := draw(self, number))
        return drawn

    def train(table, **options):
        monkeypatch.setattr(ScoredRows, "draw", recording)
        model, nodes = boost(table, TrainingOptions(**options), seed=1), []
        columns = {column.name: column for column in table.features}
        for tree, sample in zip(model.trees, samples, strict=True):
            reaching = [(0, sample.positions)]
            for node, (depth, rows) in zip(tree, reaching, strict=True):
                left = None
                if node.branches:
                    column = columns[node.column]
                    left = _passes(column, node.threshold, node.category)
                    left = np.where(_gaps(column), node.missing == "left", left)[rows]
                    reaching += [(depth + 1, rows[left]), (depth + 1, rows[~left])]
                nodes.append((node, depth, rows, left))
        return nodes

    return train


@pytest.mark.parametrize(("seed", "least"), [(0, 1), (1, 2), (2, 2), (3, 15)])
def test_chosen_test_has_nearly_the_best_gini_gain(traced, seed, least):
    table = _noisy(seed)

    for node, depth, rows, left in traced(table, boost=2, min_leaf=least):
        has_class = table.label.codes[rows] == 1
        assert node.counts == ((~has_class).sum(), has_class.sum())
        allowed = [c for c in _candidates(table, rows) if least <= c.sum() <= len(rows) - least]
        best = max(allowed, key=lambda each: _gini_gain(has_class, each), default=None)
        if left is None:
            assert depth == 4 or best is None or _gini_gain(has_class, best) < 1e-9
            continue
        # The gain goes as 1 / (q (1 - q)), and a side's share q is rounded by at most 1/1024.
        errors = [1 / (1024 * min(each.mean(), 1 - each.mean())) + 1e-3 for each in (left, best)]
        assert _gini_gain(has_class, left) >= _gini_gain(has_class, best) * (1 - sum(errors))


def test_missing_joins_the_larger_side(traced):
    table, sides = _noisy(4), set()
    gaps = {column.name: _gaps(column) for column in table.features}

    for node, _, rows, left in traced(table, boost=6):
        if node.threshold is not None or node.category is not None:
            known = left[~gaps[node.column][rows]]
            assert (node.missing == "left") == (known.sum() >= (~known).sum())
            sides.add(node.missing == "left")

    assert sides == {False, True}


def test_being_missing_is_itself_a_test():
    rows = [(None, "yes")] * 30 + [(x, "no") for x in range(70)]

    model = boost(table_from(["x", "class"], rows, ["x"]), TrainingOptions(boost=1), seed=1)

    root, left, right = model.trees[0]
    assert (root.column, root.threshold, root.missing) == ("x", None, "left")
    assert left.counts[0] == right.counts[1] == 0


@pytest.mark.parametrize("floor", ["min_leaf", "min_branch"])
def test_floor_holds_on_the_sample(floor):
    def smallest(**options):
        model = boost(_noisy(5), TrainingOptions(boost=5, **options), seed=1)
        return min(sum(node.counts) for tree in model.trees for node in tree[1:])

    assert smallest() < 20 <= smallest(**{floor: 20})


def test_baseline_and_leaves_follow_the_counts():
    table = _noisy(6)
    others, own = ((table.label.codes == code).sum() for code in (0, 1))

    model = boost(table, TrainingOptions(boost=4), seed=1)

    assert model.baselines == pytest.approx([math.log((own + 0.5) / (others + 0.5))], abs=1 / ONE)
    for number, tree in enumerate(model.trees):
        added = 1 + math.floor(64 * (sum(tree[0].counts) / table.rows) ** 2)
        for leaf in (node for node in tree if not node.branches):
            odds = (leaf.counts[1] + added) / (leaf.counts[0] + added)
            assert leaf.score == pytest.approx(4.5 / (15 + number) * math.log(odds), abs=1 / ONE)


@pytest.mark.parametrize("score", [-4, -1, 0, 0.5, 3])
def test_rows_are_kept_at_the_logistic_rate(score):
    each = 40_000
    classes = np.repeat(np.arange(3, dtype=np.uint16), each)  # the last stands for no class
    schema = Schema((), "class", ("no", "yes"))
    rows = ScoredRows(schema, [], classes, Dice(KEYS, 3 * each), [round(score * ONE)])

    (sample,) = rows.draw(0)

    rate = _logistic(score)
    tolerance = 4 * math.sqrt(rate * (1 - rate) / each) + 1 / 2048
    kept = np.bincount(classes[sample.positions], minlength=3) / each
    assert kept[:2] == pytest.approx([rate, 1 - rate], abs=tolerance)
    assert kept[2] == 0


@pytest.mark.parametrize(
    ("keys", "number", "scored"),
    [
        (KEYS, 1, 2),
        (KEYS, 2, 1),
        (KEYS, 2, 2),
        ((KEYS[0], bytes(16)), 1, 1),
        ((bytes(16), KEYS[1]), 1, 1),
    ],
)
def test_draws_differ_by_round_class_and_key(keys, number, scored):
    usual, other = Dice(KEYS, 5000).throw(1, 1), Dice(keys, 5000).throw(number, scored)

    assert (usual == other).mean() < 0.005
    assert abs(np.corrcoef(usual, other)[0, 1]) < 0.06


def test_draws_are_the_xor_of_each_keys():
    first, second = (Dice([key], 100).throw(3, 1) for key in KEYS)

    assert (Dice(KEYS, 100).throw(3, 1) == first ^ second).all()


def test_draws_are_pinned():
    """Parties of different releases must agree on them."""
    ids, digest = ["1", "r2", "Zoë"], hashlib.sha256(b"ppdt seed 1").digest()

    def by_hand(row):
        block, found = row + bytes([7, 0, 0, 0, 2, 0, 0, 0]), 0
        for key in (digest[:16], digest[16:]):
            hashed = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(block)
            found ^= int.from_bytes(hashed, "little") % 1024
        return found

    hashes = [hashlib.blake2b(each.encode(), digest_size=8).digest() for each in ids]
    positions = [row.to_bytes(8, "little") for row in range(3)]
    assert Dice(KEYS, 3, ids).throw(7, 2).tolist() == list(map(by_hand, hashes)) == [16, 735, 237]
    assert Dice(KEYS, 3).throw(7, 2).tolist() == list(map(by_hand, positions)) == [194, 439, 777]
    quantiles = (np.arange(1024) + 0.5) / 1024
    assert (boosting.logistic_draws() == np.round(np.log(quantiles / (1 - quantiles)) * ONE)).all()


def test_seeded_draws_follow_ids_and_not_positions():
    table, options = _noisy(7), TrainingOptions(boost=3)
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


@pytest.mark.parametrize(("classes", "max_bins"), [(2, 255), (3, 255), (3, 4)])
def test_training_scores_equal_predictions(monkeypatch, classes, max_bins):
    table, trainers, add = _noisy(8, classes=classes), [], ScoredRows.add
    monkeypatch.setattr(ScoredRows, "add", lambda *given: (trainers.append(given[0]), add(*given)))

    model = boost(table, TrainingOptions(boost=5, max_bins=max_bins), seed=1)

    chances = _logistic(trainers[-1]._scores.T / ONE)
    chances = np.hstack([1 - chances, chances]) if classes == 2 else chances
    expected = chances / chances.sum(axis=1, keepdims=True)
    assert len(model.trees) == (5 if classes == 2 else 15)
    np.testing.assert_allclose(probabilities(model, table), expected, atol=1e-12)


def test_one_class():
    table = table_from(["x", "class"], [(x, "only") for x in range(20)], ["x"])

    model = boost(table, TrainingOptions(boost=3), seed=1)

    assert not list(model.tests())
    assert probabilities(model, table).tolist() == [[1]] * 20


def test_columns_without_values_change_nothing():
    table, options = _noisy(9), TrainingOptions(boost=3)
    empty = table_from(["p", "q", "class"], [(None, None, "k")] * table.rows, ["q"]).features

    padded = boost(replace(table, features=empty + table.features), options, seed=1)

    assert padded == boost(table, options, seed=1)
    assert not list(boost(replace(table, features=empty), options, seed=1).tests())


def test_depth_0_predicts_the_class_shares():
    table = table_from(["x", "class"], [(x, "ny"[x < 400]) for x in range(2000)], ["x"])

    model = boost(table, TrainingOptions(boost=5, max_depth=0), seed=1)

    assert [len(tree) for tree in model.trees] == [1] * 5
    np.testing.assert_allclose(probabilities(model, table), [[0.8, 0.2]] * 2000, atol=0.03)


def test_rare_class_is_learned():
    """It is the majority nowhere, so no test would save an error."""
    rng = np.random.default_rng(0)
    x, noise = rng.integers(0, 20, (2, 6000)) * 1.0
    rare = rng.random(6000) < np.where(x >= 18, 0.25, 0.005)
    features = NumericColumn("x", x), NumericColumn("noise", noise)
    table = Table(6000, features, NominalColumn("class", ("no", "yes"), rare.astype(np.int32)))

    model = boost(table, TrainingOptions(boost=30), seed=1)

    chances = probabilities(model, table)[:, 1]
    assert model.trees[0][0].counts == pytest.approx((rare.sum(), rare.sum()), rel=0.25)
    assert chances[x >= 18].mean() == pytest.approx(0.25, abs=0.05)
    assert chances[x < 18].mean() < 0.015


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm": "id3"}, "needs the algorithm c45"),
        ({"protocol": "commutative"}, "the protocol shares"),
        ({"class_weight": "balanced"}, "leave class_weight out"),
        ({"max_depth": MAX_BOOSTED_DEPTH + 1}, "max_depth is at most"),
        ({"boost": MAX_BOOST + 1}, "boost: .* less than or equal"),
        ({"boost": -1}, "boost: .* greater than or equal"),
    ],
)
def test_bad_options_are_refused(changes, message):
    with pytest.raises(ConfigError, match=message):
        with_changes(TrainingOptions(boost=3), changes)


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
            np.where(_gaps(column), np.nan, column.codes if coded else column.numbers)
            for column, coded in zip(table.features, nominal, strict=True)
        ]
    )
    for seed in range(1 if name == "adult" else 5):
        order = np.random.default_rng(seed).permutation(table.rows)
        known, fresh = np.split(order, [table.rows * 7 // 10])
        ours = boost(table.at(known), TrainingOptions(boost=30), seed)
        theirs = HistGradientBoostingClassifier(
            max_depth=4, categorical_features=nominal, early_stopping=False, random_state=0
        ).fit(cells[known], classes[known])
        truth = np.eye(len(table.label.values))[classes[fresh]]
        both = probabilities(ours, table.at(fresh)), theirs.predict_proba(cells[fresh])
        results.append([(roc_auc_score(truth, each), log_loss(truth, each)) for each in both])

    (auc, loss), (their_auc, their_loss) = np.mean(results, axis=0)
    assert auc > their_auc - less_auc
    assert loss < their_loss + more_loss
