"""Training options from a topology, from flags and from keywords."""

import pytest
import yaml

from ppdt_core.errors import ConfigError
from ppdt_core.flags.training import TrainingFlags
from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.net.config import Topology
from ppdt_core.settings import load_settings


def topology_with(folder, **training):
    parties = [{"name": name, "address": "127.0.0.1:1", "certificate": "c"} for name in "ab"]
    miner = {"name": "m", "key": "k", "certificate": "c"}
    content = {"partition": "vertical", "miner": miner, "parties": parties, "training": training}
    (folder / "topology.yaml").write_text(yaml.safe_dump(content))
    return load_settings(Topology, folder / "topology.yaml")


@pytest.mark.parametrize(
    ("stated", "flags", "expected"),
    [
        ({"min_leaf": 5}, {"boost": 9}, {"min_leaf": 5, "boost": 9, "max_bins": 64}),
        ({"max_bins": 255}, {"boost": 9}, {"boost": 9, "max_bins": 255}),
        ({"learning_rate": 0.1}, {"boost": 9}, {"boost": 9, "learning_rate": 0.1}),
        ({"boost": 9}, {"reg_lambda": 0}, {"boost": 9, "reg_lambda": 0}),
        ({"boost": 9, "subsample": 0.5}, {"boost": 0}, {"max_bins": 255}),
        ({"boost": 9, "monotone": {"age": "+"}}, {"boost": 0, "monotone": ""}, {}),
    ],
)
def test_flags_and_the_topology_are_checked_together(tmp_path, stated, flags, expected):
    topology = topology_with(tmp_path, **stated)
    job = topology.job(training=with_changes(topology.training, TrainingFlags(**flags).changes()))
    sent = Job.from_wire(job.to_wire()).training
    assert dict(sent) == dict(TrainingOptions(**expected, match="hidden"))


def test_options_that_wait_for_boost_stop_only_a_training(tmp_path):
    topology = topology_with(tmp_path, objective="regression", match="hidden")
    assert topology.job(purpose="overlap").hides_ids
    with pytest.raises(ConfigError, match="objective needs boost"):
        topology.job()


def test_one_tree_does_not_silently_drop_a_constraint():
    with pytest.raises(ConfigError, match="monotone needs boost"):
        with_changes(TrainingOptions(boost=9, monotone="age:+"), {"boost": 0})


@pytest.mark.parametrize(
    "stated", ["a:b:-, age : +", {"a:b": "-", "age": "+"}, {"age": 1, "a:b": -1}]
)
def test_ways_to_write_monotone(stated):
    options = TrainingOptions(boost=1, monotone=stated)
    assert options.monotone == {"a:b": "-", "age": "+"}
    assert options.as_texts()["monotone"] == "a:b:-,age:+"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"monotone": "age"}, "monotone: give each column with"),
        ({"monotone": "age:up"}, "monotone: give each column with"),
        ({"monotone": "age:+,Age:-"}, "monotone: a column is named twice"),
        ({"boost": -1}, "boost: [^;]*$"),
    ],
)
def test_bad_options(changes, message):
    with pytest.raises(ConfigError, match=message):
        with_changes(TrainingOptions(boost=1), changes)
