"""Who may ask for a description, and what it costs."""

from dataclasses import replace

import pandas as pd
import pytest

from ppdt_core.errors import AwaitingApprovalError, RefusedError
from ppdt_core.jobs.study import Allows, Study
from ppdt_core.learning.options import TrainingOptions
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.signoff import SignOff
from tests.party.describing.cohorts import clinic, sites_of, table_of


def site_table(rows, seed):
    return clinic(rows, seed)[["sex", "outcome"]]


def two_sites(study=None, **rules):
    sites = sites_of([site_table(80, 0), site_table(80, 1)], study=study)
    second = sites.sites["p2"]
    sites.sites["p2"] = replace(second, policy=second.policy.model_copy(update=rules))
    return sites


def runs_used(sites):
    return [Quotas(sites.sites[name]).usage().runs for name in ("p1", "p2")]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"describe": ()}, "policy.describe"),
        ({"by_site": False}, "policy.by_site"),
        ({"study": Study(purpose="x", allows=Allows(describe=False, by_site=True))}, "describe"),
    ],
)
def test_any_party_can_refuse(settings, cause):
    with pytest.raises(RefusedError, match=cause):
        two_sites(**settings).describe(by_site=True)


def test_a_repeat_is_free_until_some_table_changes():
    sites = two_sites(max_runs=1)
    assert sites.describe().by_class == sites.describe(by_site=True).by_class
    assert runs_used(sites) == [1, 1]

    sites.tables["p1"] = table_of(site_table(120, 2))
    with pytest.raises(RefusedError, match="max_runs"):
        sites.describe()


def test_a_study_without_runs_can_describe_but_not_a_near_repeat():
    sites = two_sites(Study(purpose="x", allows=Allows(runs=0)))
    assert sites.describe().rows == 158
    assert runs_used(sites) == [0, 0]

    sites.tables["p1"] = table_of(site_table(80, 0)[:-1])
    with pytest.raises(AwaitingApprovalError):
        sites.describe()


def test_an_approval_of_the_pooled_table_does_not_cover_the_sites():
    sites = two_sites(approve_jobs=True)
    with pytest.raises(AwaitingApprovalError):
        sites.describe()
    signoff, dataset = SignOff(sites.sites["p2"]), sites.sites["p2"].tables.training()
    (code,) = signoff.pending(dataset)
    signoff.approve(sites.ledgers["p2"], code, dataset)

    with pytest.raises(AwaitingApprovalError):
        sites.describe(by_site=True)
    assert sites.describe().rows == 158


def test_a_site_with_a_few_rows_waits_for_its_steward():
    """A training without it has the classes' counts of all the other sites."""
    sites = sites_of([site_table(80, 0), site_table(80, 1), site_table(80, 2)[3:5]])
    with pytest.raises(AwaitingApprovalError, match="p3 has filed"):
        sites.describe()


def test_the_outcomes_mean_is_refused_after_its_classes_were_counted():
    frame = pd.DataFrame({"sex": "f", "grade": [1, 2, 3] * 20 + [4] * 6})
    sites = sites_of([frame, frame[:-4]])
    counts = sites.describe(by_site=True).by_site["p2"].columns["grade"].counts
    assert counts == {"1": 20, "2": 20, "3": None, "4": None}

    regression = TrainingOptions(boost=1, objective="regression")
    with pytest.raises(RefusedError, match="described with their outcome as classes"):
        sites.describe(by_site=True, training=regression)
    assert sites.describe().rows == 128
    assert runs_used(sites) == [1, 1]
