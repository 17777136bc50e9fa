"""Cross-validation on shares: the plain trainer's figures, with no record tied to a fold."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from ppdt_core.disclosure.row import Topic
from ppdt_core.errors import ConfigError, DataError
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.learning.sampling import Dice
from ppdt_core.metrics.folds import fold_keys, train_in_the_clear
from ppdt_core.model.prediction import predictions, probabilities
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import MISSING
from ppdt_miner.validation import validate_in_the_clear
from ppdt_party.inference import own_figures
from ppdt_party.mpc.link import Link
from ppdt_party.oversight.quotas import Quotas
from tests.support.federation import federation, mixed, with_ids
from tests.support.metrics import assert_errors, assert_figures, auc_of
from tests.support.noisy import noisy, weighted
from tests.support.plain_model import plain_table
from tests.support.tables import random_case, table_from

SEED = 7
TREE, BOOSTED = TrainingOptions(max_depth=3), TrainingOptions(boost=3, max_depth=2)
slow = pytest.mark.slow


def drawn(table, folds):
    return Dice(fold_keys(SEED), table.rows, row_ids(table)).folds(folds)


def out_of_fold(table, options, folds):
    """The classes and probabilities of the rows that have a class, and those rows' folds."""
    found, label = np.zeros((table.rows, len(table.label.values))), table.label
    for fold in np.unique(folds).tolist():
        hidden = replace(label, codes=np.where(folds == fold, MISSING, label.codes))
        model = train_in_the_clear(replace(table, label=hidden), options, SEED, fold=fold)
        every = probabilities(model, table)
        found[folds == fold] = every[folds == fold]
    labelled = label.codes != MISSING
    return label.codes[labelled], found[labelled], folds[labelled]


@pytest.mark.parametrize(
    ("options", "partition", "parties", "class_at", "classes"),
    [
        (TREE, "horizontal", 2, (), 2),
        (BOOSTED, "horizontal", 3, (), 3),
        (TREE, "vertical", 4, (3,), 3),
        (BOOSTED, "vertical", 2, (0,), 2),
        pytest.param(BOOSTED, "vertical", 4, (1, 2), 3, marks=slow),
        *(
            pytest.param(TrainingOptions(**options), partition, 3, (-1,), 3, marks=slow)
            for options in ({"pruning": "raise"}, {"class_weight": "balanced"}, {"min_branch": 6})
            for partition in ("horizontal", "vertical")
        ),
    ],
)
def test_the_figures_are_the_plain_trainers_on_the_same_folds(
    options, partition, parties, class_at, classes
):
    table = mixed(classes=classes)
    sites = federation(table, partition, parties, class_at, seed=SEED)
    if partition == "horizontal":
        table, _ = plain_table(sites, options)
    found, folds = sites.validate(options, folds=2), drawn(table, 2)
    assert_figures(found, *out_of_fold(table, options, folds))
    assert list(found.by_round) == list(range(1, 1 + (options.boost or 0)))
    for rounds, totals in found.by_round.items():
        fewer = out_of_fold(table, options.model_copy(update={"boost": rounds}), folds)
        assert totals.auc == pytest.approx(auc_of(*fewer), abs=0.015)  # earlier ones are coarse
    for name, site in sites.sites.items():
        assert Quotas(site).usage().runs == 2
        assert not site.models.newest.names() + site.checkpoints.names()
        text, has_class = (
            own_figures.latest(site, None),
            getattr(sites.tables.get(name), "label", 0),
        )
        assert f"{found.auc:.4f}" in text if has_class else text is None


@slow
@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize("seed", range(12))
def test_random_tables_and_options(seed, partition):
    table, options = random_case(seed)
    table = with_ids(table, list(map(str, range(table.rows))))
    found = federation(table, partition, 2, seed=SEED).validate(options, folds=3)
    expected = validate_in_the_clear(table, options, 3, SEED)
    assert found.confusion == expected.confusion
    assert found.auc == pytest.approx(expected.auc, abs=0.002)


@pytest.mark.parametrize("options", [TREE, BOOSTED])
def test_plain_validation_is_scikit_learns(options):
    table = mixed()
    found = validate_in_the_clear(table, options, 5, SEED)
    assert_figures(found, *out_of_fold(table, options, drawn(table, 5)))


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize(
    "options", [TrainingOptions(max_depth=0), TrainingOptions(boost=2, max_depth=0)]
)
def test_a_model_without_a_test_has_an_auc_of_a_half_in_every_view(options, partition):
    sites = federation(mixed(classes=2), partition, 2, seed=SEED)
    found = sites.validate(options, folds=3)
    assert {found.auc, *(each.auc for each in found.by_round.values())} == {0.5}
    _, table, *_ = own_figures.latest(sites.sites["p2"], None).split("\n\n")
    assert {line.split()[-3] for line in table.splitlines()[1:]} == {"0.5000"}
    assert "AUC +0.0000 (95%: +0.0000 to +0.0000)" in own_figures.latest(sites.sites["p2"], None)


def test_sites_that_differ_only_in_their_share_of_a_class_give_an_auc_of_a_half():
    rows = [(k % 7, "ill" if k % 50 < 5 + k // 50 * 15 else "well") for k in range(150)]
    sites = federation(table_from(["x", "class"], rows, ["x"]), "horizontal")
    assert sites.validate(TrainingOptions(max_depth=0), by_site=True).auc == 0.5


def regression_table():
    table = weighted(noisy(0, 120, classes=0))
    return with_ids(table, list(map(str, range(table.rows))))


def out_of_fold_numbers(table, options, folds):
    """The outcomes, predictions and folds of the rows that have an outcome and some weight."""
    found = np.zeros(table.rows)
    for fold in np.unique(folds).tolist():
        weights = replace(table.weights, numbers=np.where(folds == fold, 0, table.weights.numbers))
        model = train_in_the_clear(replace(table, weights=weights), options)
        found[folds == fold] = predictions(model, table)[folds == fold]
    counted = ~np.isnan(table.outcome.numbers) & (table.weights.numbers > 0)
    return table.outcome.numbers[counted], found[counted], folds[counted]


@pytest.mark.parametrize(
    ("partition", "parties", "dealer"),
    [
        ("vertical", 4, True),
        ("horizontal", 2, True),
        pytest.param("vertical", 2, False, marks=slow),
        pytest.param("horizontal", 3, False, marks=slow),
    ],
)
def test_a_regressions_figures_are_scikit_learns_without_weights(partition, parties, dealer):
    table = regression_table()
    options = TrainingOptions(boost=2, max_depth=1, objective="regression", learning_rate=0.5)
    options = with_changes(options, {"monotone": {"x": "+"}})
    sites = federation(table, partition, parties, dealer=dealer, seed=SEED)
    for found in (sites.validate(options, folds=2), validate_in_the_clear(table, options, 2, SEED)):
        assert_errors(found, *out_of_fold_numbers(table, options, drawn(table, 2)))
        first = with_changes(options, {"boost": 1})
        assert_errors(found.by_round[1], *out_of_fold_numbers(table, first, drawn(table, 2)))
        assert list(found.as_json()["by_round"][0]) == ["round", "rows", "rmse", "mae", "r2"]
        assert "The RMSE is least after round 2" in str(found)
    text = own_figures.latest(sites.sites[f"p{parties}"], None)
    assert f"{found.r2:.4f}" in text
    assert f"p{parties} alone" in text


@slow
def test_a_regression_by_site():
    table, sites = regression_table(), np.repeat([0, 1, 2], 40)
    options = TrainingOptions(boost=1, max_depth=1, objective="regression")
    found = federation(table, "horizontal").validate(options, by_site=True)
    outcomes, expected, folds = out_of_fold_numbers(table, options, sites)
    assert_errors(found, outcomes, expected, folds)
    first = found.by_site["p1"]
    assert_errors(first, outcomes[: first.rows], expected[: first.rows])


@slow
@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_a_boosted_validation_opens_no_held_out_row_and_no_folds_size(partition, monkeypatch):
    """With no test to find, the folds are all that differs between two seeds."""

    def view(seed):
        seen = defaultdict(list)
        monkeypatch.setattr(
            Link, "observe", lambda link, row, _: seen[link.me, link.strand].append(row.topic)
        )
        sites = federation(mixed(classes=2), partition, 2, seed=seed)
        sites.validate(TrainingOptions(boost=2, max_depth=0), folds=2)
        assert not {Topic.ROUTING, Topic.DIVIDED_ROWS} & set(chain(*seen.values()))
        received = sites.network.received
        return seen, {
            to: sorted((by, kind, len(data)) for by, kind, data in received[to]) for to in received
        }

    assert view(1) == view(2)


def test_by_site_gives_each_sites_figures_under_the_others_model():
    table, sites = mixed(classes=2), np.repeat([0, 1, 2], 50)
    parties = federation(table, "horizontal", seed=SEED)
    found = parties.validate(TREE, by_site=True)
    actual, scores, folds = out_of_fold(table, TREE, sites)
    assert_figures(found, actual, scores, folds)
    for site, reply in enumerate(parties.replies[-3:]):
        own = folds == site
        rows, correct, *_ = reply.figures.own_totals
        assert (rows, correct) == (own.sum(), (scores[own].round(6).argmax(1) == actual[own]).sum())
    assert Quotas(parties.sites["p1"]).usage().runs == 3


def test_a_party_sees_the_same_method_on_its_own_table():
    sites = federation(mixed(classes=2), "horizontal", seed=SEED)
    sites.validate(TREE, folds=2)
    own = sites.tables["p2"]
    alone = own_figures.latest(sites.sites["p2"], None).split("p2 alone")[1].split()
    expected = auc_of(*out_of_fold(own, TREE, drawn(own, 2)))
    assert float(alone[1]) == pytest.approx(expected, abs=0.002)


def test_no_horizontal_reply_shows_its_own_sites_figures():
    sites = federation(mixed(), "horizontal")
    sites.validate(TrainingOptions(max_depth=1), folds=2)
    for name, reply in zip(sites.names, sites.replies[-3:], strict=True):
        terms = [*reply.confusion, *reply.figures.totals, *reply.figures.bands]
        # Random words are that large all but once in 10^7 times.
        assert min(terms) > 2**32 if name in ("p1", "p2") else not terms
        assert not reply.figures.own_totals


@pytest.mark.slow
def test_the_holders_open_the_training_rows_only_after_a_fresh_shuffle(monkeypatch):
    table = mixed(classes=2)
    trained = (drawn(table, 2) != 0) & (table.label.codes != MISSING)
    trained = trained[np.argsort(row_ids(table))]  # in the order in which rows are aligned

    def opened():
        seen = {}
        monkeypatch.setattr(
            Link,
            "observe",
            lambda link, row, value: seen.setdefault((link.me, link.strand, row.topic), value),
        )
        sites = federation(table, "vertical", seed=SEED)
        sites.validate(TrainingOptions(max_depth=0, match="open"), folds=2)
        assert not sites.received("p3", Topic.ROUTING)
        (in_first_fold,) = seen["p1", 1, Topic.ROUTING]
        return in_first_fold

    first, second = opened(), opened()
    assert first.sum() == second.sum() == trained.sum()
    assert (first != trained).sum() > 30 < (first != second).sum()


def test_without_a_seed_each_run_has_other_folds():
    table = mixed(rows=2000)
    first, second = (Dice(fold_keys(None), table.rows).folds(5) for _ in range(2))
    assert 0.7 < (first != second).mean() < 0.9
    assert np.bincount(first).min() > 280


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize("options", [TREE, TrainingOptions(boost=2, max_depth=1)])
def test_an_empty_fold_is_passed_over_and_a_full_one_named(partition, options):
    rows = [(1, 1, "a"), (2, 2, "b"), (3, 3, "b")]
    table = with_ids(table_from(["x", "w", "class"], rows, ["x", "w"]), ["0", "1", "2"])
    assert federation(table, partition, 2, seed=SEED).validate(options, folds=5).rows == 3
    folds, codes = drawn(table, 2), np.full(3, MISSING, np.int32)
    codes[np.flatnonzero(folds == np.bincount(folds).argmax())[:2]] = 0, 1
    lone = replace(table, label=replace(table.label, codes=codes))
    with pytest.raises(DataError, match="One fold holds every row that has a class"):
        federation(lone, partition, 2, seed=SEED).validate(options, folds=2)


def test_what_cannot_be_validated_is_refused_before_any_charge():
    sites = federation(mixed(), "vertical")
    with pytest.raises(ConfigError, match="no site can be left out"):
        sites.open("validate", by_site=True)
    with pytest.raises(DataError, match="folds that no party knows"):
        sites.open("validate", training=TrainingOptions(protocol="commutative"))
    assert Quotas(sites.sites["p1"]).usage().runs == 0


def test_the_figures_cannot_be_had_before_every_fold_has_run():
    sites = federation(mixed(), "horizontal")
    sites.sites["p1"] = replace(sites.sites["p1"], memory_limit=1)  # One fold grows at a time.
    sites.open("validate", training=TrainingOptions(max_depth=0), folds=2)
    sites.step(Rpc.SECURE_UNION)
    sites._grow()
    with pytest.raises(Exception, match="out of order"):
        sites.step(Rpc.EVALUATE)
