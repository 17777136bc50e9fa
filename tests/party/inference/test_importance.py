"""Each party's part of the gains, for a miner that may not export."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from ppdt_core.errors import RefusedError
from ppdt_core.exports.importance import Importance
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import TrainingOptions
from ppdt_miner import importance
from ppdt_party.inference.shared_gains import percents_of_total
from ppdt_party.mpc.link import Hidden
from ppdt_party.oversight.ledger_summary import summarise
from tests.support.federation import federation, mixed
from tests.support.memory import run_engines
from tests.support.predicting import opened


@pytest.mark.parametrize(
    "parts",
    [[0, 0], [0, 7], [1, 199], [1, 1, 1], [2**60, 2**60 - 1], [2**61 - 3, 1, 1], [5, 38, 9]],
)
def test_percentages_are_those_of_exact_fractions(parts):
    found, _ = run_engines(lambda engine: percents_of_total(engine, engine.constant(parts)).local)
    exact = (Fraction(100 * part, sum(parts) or 1) for part in parts)
    assert (found["a"] + found["b"]).tolist() == [int(each + Fraction(1, 2)) for each in exact]


@pytest.mark.parametrize(
    ("parties", "classes"), [(2, 2), pytest.param(4, 3, marks=pytest.mark.slow)]
)
def test_the_percentages_are_the_exported_models_and_only_the_miner_gets_them(parties, classes):
    sites = federation(mixed(classes=classes), "vertical", parties)
    whole = Importance.of(sites.train(TrainingOptions(boost=2, max_depth=3))).parties

    found = importance.take_steps((used := opened(sites, "importance")).run)

    assert found.parties == {party: round(whole.get(party, 0), 2) for party in sites.tables}
    assert np.count_nonzero(list(found.parties.values())) > 1
    for received in used.network.received.values():
        assert {kind for _, kind, _ in received} <= {*Hidden, "status", "work-sizes"}
    assert "Sent importance to miner" in summarise(sites.ledgers["p1"].entries())

    unlisted = sites.policy.model_copy(update={"importance": ()})
    sites.sites["p2"] = replace(sites.sites["p2"], policy=unlisted)
    with pytest.raises(RefusedError, match=r"p2 refuses under policy\.importance"):
        opened(sites, "importance")


def test_a_model_without_tests_gives_no_party_a_part():
    sites = federation(mixed(classes=2), "vertical", 2)
    sites.train(TrainingOptions(boost=1, min_child_weight=1000))
    assert importance.take_steps(opened(sites, "importance").run).parties == {"p1": 0, "p2": 0}


def test_the_rule_counts_for_an_approval_only_once_it_lists_a_miner():
    assert "importance" not in Policy().terms()
    assert "importance" in Policy(importance=("miner",)).terms()
