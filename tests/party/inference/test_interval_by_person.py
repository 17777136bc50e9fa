"""The AUC's interval counts people, however many rows each has."""

import math
import re

import numpy as np
import pytest

from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.pooled_table import pooled_table
from ppdt_core.tables.design_effect import factor_of, pooled_step, step_of
from ppdt_miner.validation import validate_in_the_clear
from ppdt_party.inference import own_figures
from tests.support.engines import use_settings
from tests.support.evaluating import evaluate
from tests.support.federation import Federation
from tests.support.people import read, visits

STUMP = {"max_depth": 1, "max_bins": 4, "pruning": "none"}
slow = pytest.mark.slow


def test_the_interval_of_noise_covers_a_half(tmp_path):
    """Counting rows, it misses in about half of such tables."""
    options, misses = TrainingOptions(max_depth=3, pruning="none"), 0
    for seed in range(20):
        frame = visits(80, 8, seed)[["patient", "height", "mass", "y"]]
        table = read(frame, tmp_path / "t.csv", id="patient")
        low, high = validate_in_the_clear(table, options, 3, seed).auc_interval
        misses += not low <= 0.5 <= high
        assert high - low < 0.45
    assert misses <= 2


def test_the_factor_is_near_the_mean_over_rows_of_their_persons_rows():
    rng = np.random.default_rng(0)
    for _ in range(50):
        sizes, counts = rng.choice(99, 3, replace=False) + 1, rng.integers(5, 200, 3)
        of_each_row = np.repeat(sizes, sizes * counts)
        step = step_of(dict(zip(sizes.tolist(), counts.tolist(), strict=True)))
        assert abs(math.log2(factor_of(step) / of_each_row.mean())) <= 0.25
        assert pooled_step([(step, 10**9)] * 64) == step


def test_a_few_people_with_many_rows_do_not_show():
    assert factor_of(step_of({1: 100})) == 1
    assert step_of({1: 100, 900: 1}) == step_of({1: 100, 50: 4}) == step_of({30: 1}) == 0
    assert step_of({4: 100, 900: 1}) == step_of({4: 101})


@pytest.mark.slow
@pytest.mark.parametrize("in_place", [False, True])
def test_horizontal_sites_pool_their_factors_and_keep_their_own(tmp_path, in_place):
    """160 rows in eights and 160 in ones make a factor of 4.5, which rounds to 4."""
    frames = [visits(20, 8), visits(160, 1, seed=1)]
    frames = [each[["patient", "height", "y"]] for each in frames]
    tables = [read(each, tmp_path / f"p{n}.csv", id="patient") for n, each in enumerate(frames, 1)]
    sites, options = Federation(tables, dealer=False, seed=3), TrainingOptions(**STUMP)
    for name in ("p1", "p2"):
        own = {"path": tmp_path / f"{name}.csv", "id": "patient", "label": "y"}
        use_settings(sites, name, *[own | {"in_place": in_place}] * 2)
    whole = pooled_table(tables, Partition.HORIZONTAL, options, for_folds=True)
    found = sites.validate(options, folds=2)
    assert found.scores.totals.design_effect == 4
    assert found.auc_interval == validate_in_the_clear(whole, options, 2, 3).auc_interval
    alone = validate_in_the_clear(tables[0], options, 2, 3)
    assert alone.scores.totals.design_effect == 8

    sites.train(options)
    assert evaluate(sites).scores.totals.design_effect == 4
    for model in (None, "m"):
        few, many = (width_in(own_figures.latest(sites.sites[n], model)) for n in ("p1", "p2"))
        assert few > 2 * many


def width_in(text):
    """Of the AUC's interval, and not that of the gain from joining, which can come before it."""
    low, high = re.search(r"^AUC \S+ \(95%: (\S+) to (\S+)\)", text, re.M).groups()
    return float(high) - float(low)


@pytest.mark.parametrize(
    "changes",
    [
        {"match": "open"},
        pytest.param({"match": "hidden"}, marks=slow),
        pytest.param({"protocol": "commutative"}, marks=slow),
    ],
)
def test_a_vertical_group_gives_the_factor_of_its_whole_table(tmp_path, changes):
    """Only two of each patient's four visits are common."""
    frame, options = visits(30, 4), TrainingOptions(**STUMP, **changes)
    tables = [
        read(
            frame[["record", "patient", "height"]], tmp_path / "a.csv", id="record", group="patient"
        ),
        read(frame[["record", "mass", "y"]][:60], tmp_path / "b.csv", id="record"),
    ]
    sites = Federation(tables, "vertical", dealer="match" in changes, seed=3)
    if "match" in changes:
        whole = pooled_table(tables, Partition.VERTICAL, options, for_folds=True)
        expected = validate_in_the_clear(whole, options, 2, 3)
        assert sites.validate(options, folds=2).auc_interval == expected.auc_interval
    sites.train(options)
    found = evaluate(sites)
    assert found.scores.totals.design_effect == 4
    assert found.headline() in own_figures.latest(sites.sites["p2"], "m")
