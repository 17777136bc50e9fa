"""What a miner hears of a site's problems in a study, and that hearing it costs nothing."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import DataError
from ppdt_core.jobs.job import Declared, Job
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.study import Study
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.row_ids import row_ids
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.study_approval import StudyApproval
from ppdt_party.runs.obstacles import findings
from ppdt_party.site.site import Leniency
from tests.support.federation import Federation, by_columns, mixed, with_ids
from tests.support.tables import table_from

STUDY = Study(purpose="Predict the class")
POLICY = Policy.allowing_everything("miner").model_copy(
    update={"approve_jobs": True, "min_branch": 5}
)
PROBLEM = (
    "{0} has a problem with its table. {0}'s steward can see it with `ppdt-party check`, or in "
    "its log."
)


def in_study(tables, partition="horizontal", *, approved=True, **settings):
    sites = Federation(tables, partition, policy=POLICY, leniency=Leniency())
    for name, site in sites.sites.items():
        site = sites.sites[name] = replace(site, study=STUDY, **settings)
        if approved:
            StudyApproval(site).approve(sites.ledgers[name], StudyApproval(site).code())
    return sites


def told(sites, name, purpose="train", **fields):
    fields |= {"partition": sites.partition, "parties": sites.names, "study": STUDY.digest()}
    job = Job(run="0" * 32, purpose=purpose, **fields)
    problems, notes = findings(sites.sites[name], sites.ledgers[name], job, "miner")
    return [*map(str, problems), *notes]


def clinic(sexes="mf", unit=1, classes=("ill", "well")):
    rows = [((40 + n % 20) * unit, sexes[n % 2], classes[n // 3 % 2]) for n in range(60)]
    return table_from(["weight", "sex", "class"], rows, ["weight"])


def with_bad_ids(table):
    ids = row_ids(table)
    return with_ids(table, ["", ids[2], *ids[2:]])


def runs_used(sites):
    return sum(Quotas(site).usage().runs for site in sites.sites.values())


def test_before_approval_a_faulty_table_looks_like_a_sound_one():
    first, second = by_columns(mixed(), 2)
    sound = in_study([first, second], "vertical", approved=False)
    faulty = in_study([with_bad_ids(first), second], "vertical", approved=False)
    assert told(faulty, "p1") == told(sound, "p1")
    assert "waiting for its steward" in told(faulty, "p1")[0]


def test_after_approval_the_miner_hears_of_one_problem_and_the_steward_of_each(caplog):
    first, second = by_columns(mixed(), 2)
    sites = in_study([with_bad_ids(first), second], "vertical")
    assert told(sites, "p1") == [PROBLEM.format("p1")]
    assert "blank IDs, in data row 1." in caplog.text
    assert "duplicate IDs, in data rows 2, 3." in caplog.text
    with pytest.raises(DataError, match="p1 has a problem"):
        sites.train(study=STUDY.digest())
    assert runs_used(sites) == 0


def test_an_undeclared_category_costs_nothing_and_guesses_get_no_answer():
    declared = Declared(categories={"sex": ("m", "f")})
    sites = in_study([clinic(), clinic("mx")], declared=declared)
    assert told(sites, "p1", declared=declared) == []
    assert told(sites, "p2", declared=declared) == [PROBLEM.format("p2")]
    right, wrong = (Declared(categories={"sex": tuple(each)}) for each in ("mx", "mz"))
    assert told(sites, "p2", declared=right) == told(sites, "p2", declared=wrong)
    with pytest.raises(DataError, match="p2 has a problem"):
        sites.train(study=STUDY.digest(), declared=declared)
    assert runs_used(sites) == 0


def test_neither_the_floor_nor_the_columns_of_a_free_check_change_its_answer():
    sites = in_study(by_columns(mixed(), 2), "vertical")
    for floor in (5, 40, 140):  # Each class has between 5 and 140 rows.
        assert told(sites, "p2", training=TrainingOptions(min_branch=floor)) == []
    answers = [
        told(sites, "p2", training=TrainingOptions(algorithm="id3", columns=[column]))
        for column in ("w", "a")  # p2 has only the first.
    ]
    assert answers[0] == answers[1] != []


def test_every_rule_that_objects_is_listed():
    sites = in_study([clinic(), clinic()])
    policy = Policy(partition="vertical", expires="2020-01-01", max_boost=1)
    sites.sites["p1"] = replace(sites.sites["p1"], policy=policy)
    said = told(sites, "p1", "validate", by_site=True, training=TrainingOptions(boost=2))
    for rule in ("validate", "train", "partition", "expires", "max_boost", "by_site"):
        assert sum(f"p1 refuses under policy.{rule}:" in each for each in said) == 1, rule


def check(sites, **options):
    sites.open("check", study=STUDY.digest(), training=TrainingOptions(**options))
    sites.step(Rpc.SECURE_UNION)


def test_a_studys_check_finds_another_scale_and_another_coding_at_once_and_for_free():
    sites = in_study([clinic(), clinic("01", unit=1000)])
    # No category has 50 rows, so that floor would hide the coding, and so would the one column.
    for options in ({}, {"min_branch": 50, "columns": ["weight"]}):
        with pytest.raises(DataError, match=r"different scales.*coded differently"):
            check(sites, **options)
    assert runs_used(sites) == 0


def test_a_study_compares_scales_for_free_only_so_often(monkeypatch):
    monkeypatch.setattr("ppdt_party.oversight.quotas.FREE_COMPARISONS", 1)
    sites = in_study([clinic(), clinic(unit=1000)])
    with pytest.raises(DataError, match="different scales"):
        check(sites)
    sites.open("check", study=STUDY.digest())
    assert "were not compared" in sites.step(Rpc.SECURE_UNION).notes[0]
    assert runs_used(sites) == 0


def test_a_studys_check_never_pools_outcomes_that_are_amounts():
    rows = [(n, float(amount)) for n, amount in enumerate(np.repeat(np.arange(12) + 0.5, 5))]
    table = table_from(["x", "cost"], [(x, str(cost)) for x, cost in rows], ["x"])
    amounts = table_from(["cost", "y"], [(cost, "k") for _, cost in rows], ["cost"]).features[0]
    sites = in_study([replace(table, outcome=amounts)] * 2)
    with pytest.raises(DataError, match="looks like a quantity"):
        check(sites)
