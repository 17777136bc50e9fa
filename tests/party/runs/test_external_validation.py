"""Which horizontal sites an evaluation scores, and what a site that did not train is given."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from ppdt_core.errors import AwaitingApprovalError, ConfigError, DataError, RefusedError
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.folds import train_in_the_clear
from ppdt_core.model.for_scoring import for_scoring
from ppdt_core.model.prediction import probabilities
from ppdt_core.tables.table import MISSING
from ppdt_miner.evaluating import take_steps
from ppdt_party.oversight import rules
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.site.site import Leniency
from tests.support.federation import federation, mixed
from tests.support.predicting import shape_of

TABLE = mixed(240, classes=2)


def trained(**options):
    sites = federation(TABLE, "horizontal", 4)
    options = TrainingOptions(without_party=("p1",), max_depth=2, min_branch=5, **options)
    with pytest.MonkeyPatch.context() as patch:  # As if each steward had approved the new roles.
        patch.setattr(rules, "leaves_out_unforeseen", lambda _: False)
        return sites, sites.train(options)


@pytest.fixture(scope="module")
def one_tree():
    return trained()


@pytest.fixture
def sites(one_tree):
    sites, _ = one_tree
    before = dict(sites.sites), dict(sites.tables)
    yield sites
    sites.sites, sites.tables = before


def evaluate(sites, /, **asked):
    shape = shape_of(sites)
    asked = {"new_sites": ["p1"], "scores": True} | asked
    sites.open("evaluate", model="m", model_run=shape.run, training=shape.training, **asked)
    return take_steps(sites.run, {})


def with_rules(sites, name, **changes):
    site = sites.sites[name]
    sites.sites[name] = replace(site, policy=site.policy.model_copy(update=changes))


def labelled(table):
    return table.at(np.flatnonzero(table.label.codes != MISSING))


def assert_equals_scikit_learn(found, model, table):
    table = labelled(table)
    scores, actual = probabilities(model, table)[:, 1], table.label.codes
    assert found.rows == table.rows
    assert found.auc == pytest.approx(metrics.roc_auc_score(actual, scores), abs=1e-9)
    assert found.log_loss == pytest.approx(metrics.log_loss(actual, scores), abs=1e-5)


def test_a_new_site_alone_gets_the_figures_of_the_plain_model_and_stores_none_of_it(
    sites, one_tree
):
    for name in sites.names:
        with_rules(sites, name, by_site=False)
    found = evaluate(sites, sites=["p1"])
    assert_equals_scikit_learn(found, one_tree[1], sites.tables["p1"])
    assert found.sites == found.external == ("p1",)
    assert not sites.sites["p1"].models.has("m")


@pytest.mark.slow
def test_each_site_has_its_own_figures_of_boosted_trees():
    sites, model = trained(boost=2)
    found = evaluate(sites, by_site=True)
    assert_equals_scikit_learn(found, model, TABLE)
    assert list(found.by_site) == sites.names
    for name, own in found.by_site.items():
        assert_equals_scikit_learn(own, model, sites.tables[name])
    by_site = found.as_json()["by_site"]
    assert sum(each["events"] for each in by_site) == found.events
    for each in by_site:
        for figure in ("auc", "observed_expected"):
            assert each[f"{figure}_interval"][0] <= each[figure] <= each[f"{figure}_interval"][1]
    lent = map(Piece.model_validate_json, map(bytes, sites.received("p1", "model")))
    nodes = [node for piece in lent for tree in piece.forest.trees for node in tree]
    assert {(node.cover, node.gain, node.shares, node.counts) for node in nodes} == {(None,) * 4}


@pytest.mark.parametrize(
    "options",
    [{"min_branch": 1}, {"min_branch": 5}, {"class_weight": "balanced"}, {"boost": 2}],
    ids=str,
)
def test_the_lent_model_scores_alike_and_does_not_show_the_number_of_rows(options):
    model = train_in_the_clear(TABLE, TrainingOptions(**options), 0)
    lent = for_scoring(model)
    expected = probabilities(model, TABLE)
    assert probabilities(lent, TABLE) == pytest.approx(expected, abs=1e-12)

    def doubled(node):
        counts = node.counts and tuple(2 * each for each in node.counts)
        return node.model_copy(update={"counts": counts, "cover": node.cover and 2 * node.cover})

    trees = tuple(tuple(map(doubled, tree)) for tree in model.trees)
    assert for_scoring(model.model_copy(update={"trees": trees})) == lent


@pytest.mark.parametrize("name", ["p1", "p3"])
def test_every_trainer_and_the_new_site_must_allow_it_even_if_they_allow_an_export(sites, name):
    with_rules(sites, name, external_validation=Policy().external_validation)
    with pytest.raises(RefusedError, match=rf"{name} refuses under policy\.external_validation"):
        evaluate(sites)
    assert not sites.received("p1", "model")


@pytest.mark.parametrize("asked", [{"by_site": True}, {"sites": ["p2", "p3"]}], ids=str)
def test_a_trainer_is_singled_out_only_if_every_policy_has_by_site(sites, asked):
    with_rules(sites, "p4", by_site=False)
    with pytest.raises(RefusedError, match=r"p4 refuses under policy\.by_site"):
        evaluate(sites, **asked)


def test_sites_with_too_few_rows_are_left_out_and_named_and_lent_nothing(sites, one_tree):
    with_rules(sites, "p1", min_holdout=100)
    sites.sites["p2"] = replace(sites.sites["p2"], has_holdout=False)
    found = evaluate(sites)
    assert_equals_scikit_learn(found, one_tree[1], TABLE.at(np.arange(120, 240)))
    assert list(found.as_json()["sites_left_out"]) == ["p1", "p2"]
    assert "p2 is left out" in " ".join(found.notes)
    assert "Left out: p1, p2." in str(found)
    assert not sites.received("p1", "model")


def test_the_last_trainer_is_not_scored_alone_against_its_policy(sites):
    for name in ("p2", "p3"):
        with_rules(sites, name, min_holdout=100)
    with_rules(sites, "p4", by_site=False)
    assert evaluate(sites).sites == ("p1",)
    with pytest.raises(RefusedError, match=r"No site is left.* p4 is left out: no other site"):
        evaluate(sites, new_sites=[])


def test_a_new_site_finds_a_trainer_whose_copy_differs(sites):
    store, piece = sites.sites["p3"].models.newest, sites.piece("p3")
    forest = piece.forest.model_copy(update={"case_sensitive": ("a",)})
    store.save("m", piece.model_copy(update={"forest": forest}))
    try:
        with pytest.raises(ConfigError, match="The model m at p3 is from another run"):
            evaluate(sites)
    finally:
        store.save("m", piece)


def test_a_new_site_with_other_classes_columns_or_scales_is_named(sites):
    table = sites.tables["p1"]
    sites.tables["p1"] = replace(table, label=replace(table.label, values=("0", "1")))
    with pytest.raises(DataError, match=r"classes in p1's .* coded otherwise"):
        evaluate(sites)
    x, *others = table.features
    sites.tables["p1"] = replace(table, features=tuple(others))
    with pytest.raises(DataError, match="p1's table lacks a column that the model tests"):
        evaluate(sites)
    sites.tables["p1"] = replace(table, features=(replace(x, numbers=x.numbers * 1e4), *others))
    sites.sites = {name: replace(each, leniency=Leniency()) for name, each in sites.sites.items()}
    with pytest.raises(DataError, match="p1 seems to measure a numeric column on another scale"):
        evaluate(sites)


@pytest.mark.slow
@pytest.mark.parametrize("described_first", [True, False])
def test_a_new_sites_evaluation_and_its_other_jobs_are_near_repeats_of_each_other(described_first):
    sites, _ = trained()
    with_rules(sites, "p1", min_branch=5)
    jobs = [lambda: evaluate(sites, sites=["p1"]), lambda: sites.describe(by_site=True)]
    first, second = reversed(jobs) if described_first else jobs
    first()

    sites.tables["p1"] = sites.tables["p1"].at(np.arange(59))
    with pytest.raises(AwaitingApprovalError, match="p1 has filed"):
        second()
    signoff, dataset = SignOff(sites.sites["p1"]), sites.sites["p1"].tables.training()
    (code,) = signoff.pending(dataset)
    signoff.approve(sites.ledgers["p1"], code, dataset)
    assert second().rows
