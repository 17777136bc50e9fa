"""What a policy means by the rules that it leaves out, and what its refusals tell a miner."""

from dataclasses import replace

import pytest
import yaml

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Declared, Job
from ppdt_core.jobs.policy import MINER_RULES, Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_party.cli.join import init
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.runs.obstacles import findings
from tests.support.federation import Federation, by_columns, federation, mixed

NAMED = {"train": ["miner"], "columns": "all"}  # the least that a steward must write


def test_init_writes_the_defaults(tmp_path):
    init("north", tmp_path)
    written = yaml.safe_load((tmp_path / "party.yaml").read_text())["policy"]
    assert written.keys() == Policy().model_dump(by_alias=True).keys()
    del written["partition"], written["expires"]
    assert Policy(**written).model_dump() == Policy().model_dump()
    assert [written[rule] for rule in (*MINER_RULES, "columns")] == [[]] * 12
    cautious = {"min_branch": 5, "common_ids": "hidden", "approve_jobs": True, "max_runs": 30}
    assert cautious.items() <= written.items()


def test_values_are_pooled_unasked_only_under_a_floor():
    assert (Policy().values, Policy(min_branch=1).values) == ("union", "declared")
    assert Policy(min_branch=1, values="union").values == "union"


def vertical_sites(**rules):
    policy = Policy(**NAMED, approve_jobs=False, **rules)
    tables = by_columns(mixed(classes=2), 2)
    sites = Federation(tables, "vertical", policy=policy)
    sites.match = None
    return sites


def test_a_policy_that_allows_training_allows_boosting_and_matches_in_hiding():
    sites = vertical_sites()
    sites.train(TrainingOptions(boost=1, max_depth=1))
    used = sites.piece("p1").training
    assert (used.boost, used.match, used.min_branch) == (1, "hidden", 5)


def test_the_commutative_protocol_needs_open_matching_to_be_allowed():
    options = TrainingOptions(protocol="commutative")
    sites = vertical_sites(protocols=["commutative"])
    with pytest.raises(RefusedError, match=r"commutative cannot hide them.*`common_ids: open`"):
        sites.open("check", training=options)
    vertical_sites(protocols=["commutative"], common_ids="open").open("check", training=options)


def told(sites, **fields):
    job = Job(
        run="0" * 32, purpose="train", partition=sites.partition, parties=sites.names, **fields
    )
    problems, _ = findings(sites.sites["p1"], sites.ledgers["p1"], job, "miner")
    return [str(problem) for problem in problems]


def guess(*numeric):
    """Too many bins for any numeric column that it does not name."""
    cuts = dict.fromkeys(numeric, (1.0,))
    return {
        "model": "m",
        "training": TrainingOptions(max_bins=256),
        "declared": Declared(cuts=cuts),
    }


def test_no_guess_at_the_columns_is_answered_before_approval():
    sites = federation(mixed(), "horizontal", policy=Policy(**NAMED))
    assert told(sites, **guess("x", "w")) == told(sites, **guess("x", "wrong"))

    signoff, table = SignOff(sites.sites["p1"]), sites.sites["p1"].tables.training()
    for code in signoff.pending(table):
        signoff.approve(sites.ledgers["p1"], code, table)
    assert told(sites, **guess("x", "w")) == []
    assert "policy.max_bins" in told(sites, **guess("x", "wrong"))[0]


def test_no_guess_is_answered_under_cover_of_resuming():
    sites = federation(mixed(), "horizontal", policy=Policy(**NAMED, approve_jobs=False))
    sites.open("train", model="m")
    sites.step(Rpc.SECURE_UNION)
    sites.sites["p1"] = replace(sites.sites["p1"], policy=Policy(**NAMED))
    assert told(sites, model="m", resume=True) == []
    right = told(sites, **guess("x", "w"), resume=True)
    assert right == told(sites, **guess("x", "wrong"), resume=True)
    assert "cannot resume" in right[0]


@pytest.mark.parametrize("options", [{"algorithm": "id3"}, {"protocol": "commutative"}])
def test_nobody_learns_of_gaps_before_approval(options):
    answers = []
    for table in (mixed(), mixed(rows=1)):
        part = replace(table, features=table.features[1:2])
        sites = Federation([part, part], "vertical", policy=Policy(**NAMED))
        answers.append((sites.sites["p1"].tables.training().is_incomplete("a"), sites))
    (has_gaps, first), (also_has_gaps, second) = answers
    assert has_gaps != also_has_gaps
    job = {"model": "m", "training": TrainingOptions(**options)}
    assert told(first, **job) == told(second, **job) != []
