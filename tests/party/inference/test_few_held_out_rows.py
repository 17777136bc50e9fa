"""Figures of a few rows would describe those people, however many other IDs are common."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.table import MISSING
from tests.party.privacy.test_near_repeats import approve, held_by
from tests.support.evaluating import evaluate
from tests.support.federation import Federation, by_rows, federation, mixed, with_ids

TABLE = mixed(60, classes=2)


def keep_classes(sites, table, count):
    """Only so many of the class owner's rows keep their class."""
    is_kept = np.cumsum(table.label.codes != MISSING) <= count
    label = replace(table.label, codes=np.where(is_kept, table.label.codes, MISSING))
    sites.tables["p3"] = replace(table, label=label)


def sites_under(**rules):
    policy = Policy.allowing_everything("miner").model_copy(update=rules)
    return federation(TABLE, "vertical", policy=policy)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("boost", "match", "rule"),
    [
        (1, "open", "min_overlap"),
        (0, "open", "min_branch"),
        (1, "hidden", "min_overlap"),
        (0, "hidden", "min_overlap"),
    ],
)
def test_an_evaluation_needs_enough_common_rows_with_a_class(boost, match, rule):
    sites = sites_under(**{rule: 9})
    sites.train(TrainingOptions(boost=boost, max_depth=1, match=match))
    whole = sites.tables["p3"]

    keep_classes(sites, whole, 9)
    assert np.sum(evaluate(sites).confusion) == 9
    keep_classes(sites, whole, 8)
    for record in sites.sites["p3"].state.glob("past-tables/*"):
        record.unlink()  # Otherwise this evaluation would be refused sooner, as a near repeat.
    with pytest.raises(RefusedError, match="Fewer than 9 of the common held-out records"):
        evaluate(sites)


@pytest.mark.slow
@pytest.mark.parametrize("boost", [0, 1])
def test_so_does_a_validation(boost):
    sites = sites_under(min_branch=10)
    # Only 19 records are common, so one of the two folds has fewer than 10.
    sites.tables["p1"] = with_ids(sites.tables["p1"], list(map(str, range(41, 101))))
    with pytest.raises(RefusedError, match="Some fold has fewer than 10 rows"):
        sites.validate(TrainingOptions(boost=boost, max_depth=1), folds=2)


def test_the_miner_cannot_move_an_evaluations_floor():
    """Bands under two floors could differ by one row."""
    sites = sites_under(min_branch=5)
    sites.train(TrainingOptions(max_depth=0))
    honest = str(evaluate(sites))
    stated = sites.job.training.model_copy(update={"min_branch": TABLE.rows + 1})
    sites.job = sites.job.model_copy(update={"training": stated})
    assert str(evaluate(sites)) == honest


def test_a_site_of_few_rows_stops_a_validation_by_site_before_any_fold_is_trained():
    """Otherwise the roots of the folds with and without it would give its rows' classes."""
    policy = Policy.allowing_everything("miner").model_copy(update={"min_branch": 5})
    labelled = np.flatnonzero(TABLE.label.codes != MISSING)
    blocks = [labelled[:1], labelled[1::2], labelled[2::2]]
    sites = Federation(by_rows(replace(TABLE, features=TABLE.features[1:2]), blocks), policy=policy)
    with held_by("p1"):
        sites.validate(TrainingOptions(max_depth=0), by_site=True)
    assert "Approval is not enough" in " ".join(approve(sites, "p1").split())
    with pytest.raises(RefusedError, match="Some site has fewer than 5 rows"):
        sites.validate(TrainingOptions(max_depth=0), by_site=True)
    assert not any(reply.nodes for reply in sites.replies)
