"""The gain from joining: scikit-learn's figures of the plain trainer, on the same folds."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.study import Allows, Study
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.metrics.gain import Gain, gain_words
from ppdt_core.tables.row_ids import row_ids
from ppdt_party.inference import own_figures
from ppdt_party.oversight.ledger_summary import summarise
from ppdt_party.oversight.quotas import Quotas
from tests.party.training.test_validation import (
    SEED,
    TREE,
    drawn,
    out_of_fold,
    out_of_fold_numbers,
    regression_table,
)
from tests.support.federation import Federation, by_columns, federation, mixed, with_ids
from tests.support.plain_model import plain_table

FOLDS = 3
STUMP = TrainingOptions(boost=1, max_depth=1)
REGRESSION = TrainingOptions(boost=2, max_depth=1, objective="regression", learning_rate=0.5)
slow = pytest.mark.slow


def allowing(**rules):
    return Policy.allowing_everything("miner").model_copy(update={"partner_gain": True} | rules)


def with_interval(differences, sizes):
    """(classes, folds) each. The mean of the classes' ratios, with its interval."""
    whole = sizes.sum(axis=1, keepdims=True)
    gains = differences.sum(axis=1, keepdims=True) / whole
    residuals = ((differences - gains * sizes) / whole).mean(axis=0)
    margin = stats.t.ppf(0.975, FOLDS - 1) * 2**0.5 * stats.sem(residuals * FOLDS)
    return (gains.mean() + np.array([0, -margin, margin])).clip(-1, 1)


def step_of(probabilities):
    """Scores within one step of log odds tie."""
    return np.rint(special.logit(probabilities).clip(-16, 16) * 512)


def gain_in_auc(actual, joint, lesser, folds):
    classes = range(joint.shape[1] == 2, joint.shape[1])
    differences, pairs = np.zeros((2, len(classes), FOLDS))
    for place, scored in enumerate(classes):
        for fold in range(FOLDS):
            has = actual[folds == fold] == scored
            aucs = [roc_auc_score(has, step_of(p[folds == fold, scored])) for p in (joint, lesser)]
            pairs[place, fold] = has.sum() * (~has).sum()
            differences[place, fold] = (aucs[0] - aucs[1]) * pairs[place, fold]
    return with_interval(differences, pairs)


def gain_in_rmse(outcomes, joint, lesser, folds):
    ours, theirs = (np.bincount(folds, (outcomes - each) ** 2)[None] for each in (joint, lesser))
    shares = with_interval(theirs - ours, theirs + ours)
    return 1 - np.sqrt((1 - shares) / (1 + shares))


def assert_gain(found, expected):
    assert found[0] == pytest.approx(expected[0], abs=0.0001)
    assert found[1:] == pytest.approx(expected[1:], abs=0.0006)


def printed_gain(site):
    line = own_figures.latest(site, None).split("same rows and folds:")[1].splitlines()[0]
    found = re.findall(r"([-+]?\d+\.\d+)(%?)", line)
    return [float(number) / (100 if percent else 1) for number, percent in found]


def without(table, sites, parties):
    gone = {column.name for party in parties for column in sites.tables[party].features}
    return replace(table, features=tuple(c for c in table.features if c.name not in gone))


@pytest.mark.parametrize(
    ("options", "parties", "class_at", "classes", "match"),
    [
        (STUMP, 2, (1,), 2, "hidden"),
        pytest.param(TrainingOptions(max_depth=1), 3, (2,), 3, "open", marks=slow),
        pytest.param(TrainingOptions(max_depth=2, min_branch=6), 3, (0,), 2, "open", marks=slow),
        pytest.param(
            with_changes(STUMP, {"monotone": {"w": "+"}}), 3, (1, 2), 2, "open", marks=slow
        ),
    ],
)
def test_vertical_gains_are_of_the_same_rows_and_folds(options, parties, class_at, classes, match):
    table = mixed(classes=classes)
    sites = federation(table, "vertical", parties, class_at, seed=SEED, policy=allowing())
    found = sites.validate(with_changes(options, {"match": match}), folds=FOLDS)
    actual, joint, folds = out_of_fold(table, options, drawn(table, FOLDS))
    assert len(found.gains) == (1 if parties == 2 else 3)
    for gain in found.gains:
        own = without(table, sites, gain.added)
        has_w = any(column.name == "w" for column in own.features)
        its_options = options if has_w else options.model_copy(update={"monotone": None})
        _, lesser, _ = out_of_fold(own, its_options, drawn(table, FOLDS))
        assert_gain([gain.value, *gain.interval], gain_in_auc(actual, joint, lesser, folds))
        assert str(gain) in str(found)
    assert found.as_json()["gains"][0]["value"] == found.gains[0].value
    for name, own in sites.tables.items():
        text = own_figures.latest(sites.sites[name], None)
        if own.label:
            assert f"{name} alone" in text
        else:
            (gain,) = (each for each in found.gains if each.added == (name,))
            assert text.split("\n\n")[1:] == [str(gain)]
    charged = sum(len(each.added) < parties - 1 for each in found.gains)
    assert Quotas(sites.sites["p1"]).usage().runs == FOLDS * (1 + charged)


@slow
def test_rows_that_the_partner_lacks_are_in_neither_model():
    table = mixed(classes=2)
    partner, lender = by_columns(table, 2)
    partner = with_ids(partner.at(np.arange(100)), row_ids(partner)[:100])
    sites = Federation([partner, lender], "vertical", seed=SEED)
    # Hidden matching would draw other folds for the second job, whatever the seed.
    options = TrainingOptions(max_depth=1, match="open")
    alone = sites.validate(with_changes(options, {"columns": ["w"]}), folds=FOLDS)
    joint = sites.validate(options, folds=FOLDS)
    (gain,) = joint.gains
    assert joint.rows <= 100
    assert gain.value == pytest.approx(joint.auc - alone.auc, abs=0.00015)
    assert own_figures.latest(sites.sites["p1"], None) is None
    assert "Each fold is also trained without p1" in summarise(sites.ledgers["p1"].entries())


@pytest.mark.parametrize("options", [TrainingOptions(max_depth=1), STUMP])
@slow
def test_a_party_with_only_the_class_is_compared_with_a_model_that_knows_nothing(options):
    sites = federation(mixed(classes=2), "vertical", 4, seed=SEED)
    found = sites.validate(with_changes(options, {"match": "hidden"}), folds=2)
    assert found.gains[0].value == pytest.approx(found.auc - 0.5, abs=0.00015)


@slow
@pytest.mark.parametrize("obstacle", ["the class owner's policy", "too few runs"])
def test_partners_get_no_gain_but_the_class_owner_does(obstacle):
    sites = federation(mixed(classes=2), "vertical", policy=allowing())
    name, rules = (
        ("p3", {"partner_gain": False}) if "policy" in obstacle else ("p2", {"max_runs": 6})
    )
    sites.sites[name] = replace(sites.sites[name], policy=allowing(**rules))
    found = sites.validate(TrainingOptions(max_depth=1), folds=2)
    assert [each.added for each in found.gains] == [("p1", "p2")]
    assert own_figures.latest(sites.sites["p1"], None) is None
    assert any("would take 6 runs" in each for each in found.notes) == (name == "p2")
    assert Quotas(sites.sites["p2"]).usage().runs == 2


@slow
@pytest.mark.parametrize(("dealer", "is_allowed"), [(False, True), (True, False)])
def test_a_study_decides_on_the_partners_gain_which_needs_no_dealer(dealer, is_allowed):
    table, options = mixed(classes=2), with_changes(STUMP, {"match": "open"})
    sites = federation(table, "vertical", 2, dealer=dealer, seed=SEED, policy=allowing())
    study = Study(purpose="x", allows=Allows(partner_gain=is_allowed))
    sites.sites = {name: replace(site, study=study) for name, site in sites.sites.items()}
    (gain,) = sites.validate(options, folds=FOLDS, study=study.digest()).gains

    actual, joint, folds = out_of_fold(table, options, drawn(table, FOLDS))
    _, lesser, _ = out_of_fold(without(table, sites, ["p1"]), options, drawn(table, FOLDS))
    assert_gain([gain.value, *gain.interval], gain_in_auc(actual, joint, lesser, folds))
    assert (str(gain) in (own_figures.latest(sites.sites["p1"], None) or "")) == is_allowed
    assert Quotas(sites.sites["p1"]).usage_in_study().runs == FOLDS


@slow
def test_a_vertical_regressions_gain_is_the_fall_in_rmse():
    table = regression_table()
    sites = federation(table, "vertical", 2, seed=SEED)
    (gain,) = sites.validate(REGRESSION, folds=FOLDS).gains
    outcomes, joint, folds = out_of_fold_numbers(table, REGRESSION, drawn(table, FOLDS))
    own = without(table, sites, ["p1"])
    _, lesser, _ = out_of_fold_numbers(own, REGRESSION, drawn(table, FOLDS))
    assert_gain([gain.value, *gain.interval], gain_in_rmse(outcomes, joint, lesser, folds))


@pytest.mark.parametrize(("options", "classes"), [(TREE, 3), (REGRESSION, 0)])
def test_a_horizontal_partys_gain_is_of_its_own_rows_and_stays_with_it(options, classes):
    table = mixed(classes=classes) if classes else regression_table()
    sites = federation(table, "horizontal", 2, seed=SEED)
    assert not sites.validate(options, folds=FOLDS).gains
    pooled = plain_table(sites, options)[0] if classes else table
    scored, gain = (out_of_fold, gain_in_auc) if classes else (out_of_fold_numbers, gain_in_rmse)
    own = sites.tables["p1"]
    _, joint, _ = scored(pooled, options, drawn(table, FOLDS))
    actual, alone, folds = scored(own, options, drawn(own, FOLDS))
    assert_gain(printed_gain(sites.sites["p1"]), gain(actual, joint[: len(alone)], alone, folds))


@pytest.mark.parametrize("worth", [0, 0.7])
def test_the_interval_covers_the_methods_true_gain(worth):
    """A model gives each cell of its columns the share of members that training found there."""
    rng, gains, rows = np.random.default_rng(SEED), [], 500
    for _ in range(150):
        own, partners, folds = rng.integers(0, [[4], [3], [5]], (3, rows))
        has = rng.random(rows) < 1 / (1 + np.exp(2 - own / 2 - worth * partners))
        differences, pairs = np.zeros((2, 1, 5))
        for fold in range(5):
            held = folds == fold
            for sign, cells in ((1, own * 3 + partners), (-1, own)):
                members, seen = (np.bincount(cells, each, 12) for each in (has & ~held, ~held))
                scores = (members / seen.clip(1))[cells]
                signs = np.sign(scores[held & has, None] - scores[held & ~has])
                differences[0, fold] += sign * signs.sum() / 2
            pairs[0, fold] = signs.size
        gains.append(Gain.read(gain_words(differences, pairs), ["p2"], 5, is_regression=False))
    true = np.mean([each.value for each in gains])
    assert np.mean([low <= true <= high for low, high in (each.interval for each in gains)]) > 0.93
