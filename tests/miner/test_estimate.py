"""The estimate against real runs' traffic and rounds, and when it speaks. Times are benchmarks'."""

import re
from dataclasses import replace

import pytest

from benchmarks.measure import read_estimate
from benchmarks.tables import many_categories, synthetic
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.model.shape import ShapeNode, Sizes
from ppdt_miner import training
from ppdt_miner.estimate import notices
from ppdt_miner.estimate.cost import whole_job
from ppdt_miner.estimate.notices import TreeWatch, announce
from ppdt_miner.estimate.workload import Workload
from tests.support import federation as support
from tests.support.federation import federation, with_ids

TREE, BOOSTED = TrainingOptions(max_depth=2), TrainingOptions(boost=1, max_depth=2)
ADULT = Sizes(32_561, 14, 2, 748, 2)


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


def sites_with(partition, *, dealer=True, classes=2, **settings):
    table = with_ids(synthetic(400, 3, 12, classes), list(map(str, range(400))))
    return federation(table, partition, 3 if dealer else 2, dealer=dealer, **settings)


def assert_within_two(sites):
    work = Workload.of(sites.run, training._sizes(dict(enumerate(sites.replies))))
    cost, (bytes_sent, rounds) = whole_job(work), training.total_cost(sites.replies)
    assert bytes_sent / 2 < cost.traffic < bytes_sent * 2
    assert rounds / 2 < cost.rounds < rounds * 2


@pytest.mark.parametrize(
    ("options", "partition", "dealer", "classes"),
    [
        (TREE, "horizontal", True, 2),
        (TREE, "vertical", False, 2),
        (BOOSTED, "horizontal", False, 2),
        (BOOSTED, "vertical", True, 2),
        slow(TrainingOptions(max_depth=4), "horizontal", False, 3),
        slow(TrainingOptions(max_depth=4), "vertical", True, 3),
        slow(BOOSTED, "horizontal", True, 3),
        slow(BOOSTED, "vertical", False, 3),
    ],
)
def test_a_trainings_traffic_and_rounds_are_within_twice_the_estimate(
    options, partition, dealer, classes
):
    (sites := sites_with(partition, dealer=dealer, classes=classes)).train(options)
    assert_within_two(sites)


@pytest.mark.parametrize("dealer", [True, slow(False)])
def test_the_estimate_includes_matching_if_the_ids_differ(dealer):
    sites = sites_with("vertical", dealer=dealer)
    sites.tables["p1"] = with_ids(sites.tables["p1"], list(map(str, range(20, 420))))
    sites.train(TrainingOptions(max_depth=2, match="hidden"))
    assert_within_two(sites)


def test_the_estimate_goes_by_the_floor_of_a_partys_policy():
    policy = Policy.allowing_everything("miner").model_copy(update={"min_branch": 5})
    (sites := sites_with("vertical", policy=policy)).open("train", model="m", training=TREE)
    assert Workload.of(sites.run, ADULT).is_uniform


def workload(sizes=ADULT, partition=Partition.HORIZONTAL, **options):
    return Workload(sizes, TrainingOptions(**options), partition, has_dealer=True)


def said(work, seconds_so_far=0):
    announce(work, seconds_so_far, (lines := []).append)
    assert all(line.is_notice for line in lines)
    return lines


def test_a_deep_tree_is_warned_of_and_each_remedy_that_is_named_ends_the_warning():
    estimate, warning = said(workload())
    assert len(re.findall(r"\d [kMGT]B", estimate)) == 1
    assert re.search("gigabytes.*--max-depth.*--min-leaf", warning)
    assert len(said(workload(max_depth=6))) == len(said(workload(min_leaf=50))) == 1


def test_a_shallow_tree_on_many_rows_is_not_blamed_on_its_depth():
    (estimate,) = said(workload(Sizes(3_000_000, 10, 2, 320, 0), Partition.VERTICAL, max_depth=4))
    assert read_estimate(estimate).bytes_sent > 1e9


def test_a_long_matching_adds_its_time_and_its_traffic():
    work = workload(Sizes(750_000, 4, 2, 128, 0), Partition.VERTICAL, max_depth=1)
    same_ids = read_estimate(said(work, 1)[0])
    matched = read_estimate(said(replace(work, was_matched=True), 15)[0])
    assert matched.seconds == pytest.approx(same_ids.seconds + 14, abs=1)
    assert matched.bytes_sent > same_ids.bytes_sent + 1e9


def test_the_commutative_protocol_is_estimated_by_the_parties_own_timing():
    (estimate,) = said(workload(replace(ADULT, seconds_per_node=10), max_depth=2))
    assert estimate.startswith("Estimated time: 30 s, at 10.0 s a node.")


def watched(work, branches, levels):
    """The notices after each level of a tree whose every node has so many branches."""
    told = []
    watch = TreeWatch(work, 1, lambda line: told[-1].append(line))
    for level in range(levels):
        told.append([])
        watch.add([ShapeNode(branches)] * branches**level)
    return told


def test_a_tree_that_grows_as_estimated_gets_no_second_estimate():
    assert not any(watched(workload(max_depth=9), branches=2, levels=9))


def test_a_tree_of_many_branches_is_warned_of_once_and_before_its_widest_level():
    work = workload(max_depth=5)
    assert len(said(work)) == 1
    told = watched(work, branches=8, levels=4)
    warned = [level for level, lines in enumerate(told) for line in lines if "gigabytes" in line]
    assert len(warned) == 1
    assert warned[0] < 3
    assert "larger than estimated" in told[warned[0]][0]


def test_a_resumed_tree_is_judged_by_the_levels_that_it_had():
    TreeWatch(workload(max_depth=5), 1, (lines := []).append).add([ShapeNode(8)] * (1 + 8 + 64))
    assert "gigabytes" in lines[-1]


def test_a_real_training_is_estimated_again_before_the_level_that_outgrows_it(monkeypatch):
    monkeypatch.setattr(support, "_quiet", (lines := []).append)
    monkeypatch.setattr(notices, "_NOTICEABLE_SECONDS", 0)
    federation(many_categories(20, 200), "horizontal", 2).train(TREE)
    (place,) = [place for place, line in enumerate(lines) if "larger than estimated" in line]
    assert lines[place + 1].startswith("Depth 1: 20 open")
