"""A description against pandas on the pooled table, within the tolerances of summaries.py."""

import csv
import io
import json
import statistics

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError
from ppdt_core.learning.options import Partition
from ppdt_core.metrics.description import Categories, Description, Group, Numbers
from ppdt_core.net.config import Topology
from ppdt_miner.describing import job_for
from tests.party.describing.cohorts import FLOOR, clinic, sites_of


def assert_as_pandas(group, frame, floor=FLOOR):
    assert group.rows == len(frame)
    for name, found in group.columns.items():
        known = frame[name].dropna()
        assert found.missing in (None, len(frame) - len(known))
        if isinstance(found, Categories):
            assert all(n in (None, (known == c).sum()) for c, n in found.counts.items())
            assert found.other in (None, (~known.isin(list(found.counts))).sum())
            continue
        # The standard library adds exactly, where pandas would overflow.
        values = known.astype(float).tolist()
        slack = found.step + 2 * np.spacing(abs(found.mean))
        assert abs(found.mean - statistics.mean(values)) <= slack
        assert abs(found.sd - statistics.stdev(values)) <= 2 * found.step
        if found.missing is not None:
            assert found.step <= 1e-9 * found.sd
        else:  # One usual row more or less must not show.
            assert 0.9 * found.sd <= found.step * len(frame) <= 6 * found.sd
        for quartile, part in zip(found.quartiles, (0.25, 0.5, 0.75), strict=True):
            low, high = sorted([quartile, known.quantile(part)])
            assert known.between(low, high, "neither").sum() < 2 * floor


def test_an_ordinary_table_is_pandas_and_nearly_whole():
    frames = [clinic(rows, seed) for seed, rows in enumerate([400, 250, 150])]
    found = sites_of(frames).describe(by_site=True)

    frames = [frame.dropna(subset="outcome") for frame in frames]
    pooled = pd.concat(frames)
    assert_as_pandas(found.pooled, pooled)
    for name, group in found.by_class.items():
        assert_as_pandas(group, pooled[pooled.outcome == name])
    for group, frame in zip(found.by_site.values(), frames, strict=True):
        assert_as_pandas(group, frame)
    assert found.columns["age"].quartiles == tuple(pooled.age.quantile([0.25, 0.5, 0.75]))
    assert list(found.by_class) == ["no", "yes"]
    assert "rare" not in json.dumps(found.as_json())
    suppressed = {(line.column, line.heading) for line in found.lines() if "*" in line.cells}
    assert suppressed == {("age", "(missing)"), ("ward", "(rare categories)"), ("ward", "d")}


@pytest.mark.parametrize("dealer", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_extreme_numbers_and_a_numeric_outcome_keep_their_digits(dealer):
    noise = np.random.default_rng(0).normal(3, 1, 90)
    columns = {"huge": noise * 1e300, "tiny": noise * -1e-300, "offset": noise + 1e12}
    frame = pd.DataFrame(columns | {"cost": noise * 1000})
    found = sites_of([frame[:60], frame[60:]], dealer=dealer).describe()

    assert list(found.columns) == list(frame)
    assert "by_class" not in found.as_json()
    assert_as_pandas(found.pooled, frame)


def test_a_mean_that_would_count_a_few_rows_is_suppressed():
    frame = pd.DataFrame({"constant": 7.5, "outcome": ["no", "yes"] * 60})
    for name, values in {
        "flag": [1, 1] + [0] * 118,
        "one_site_subtracts": [1] * 30 + [0] * 89 + [1],
        "third_value": [2] + [0, 0, 1, 1] * 29 + [0] * 3,
        "few_in_a_class": [1, 0] * 10 + [0, 1] + [0] * 98,
    }.items():
        frame.insert(0, name, values)
    found = sites_of([frame[:60], frame[60:]]).describe()

    means = {name: c.mean for name, c in found.columns.items() if isinstance(c, Numbers)}
    assert means.pop("few_in_a_class") == pytest.approx(11 / 120)
    assert means == {"constant": 7.5, "flag": None, "one_site_subtracts": None, "third_value": None}
    assert [each.columns["few_in_a_class"].mean for each in found.by_class.values()] == [None] * 2
    assert found.columns["constant"].sd == 0


def test_a_vertical_topology_is_told_what_to_do():
    topology = Topology.model_construct(partition=Partition.VERTICAL)
    with pytest.raises(ConfigError, match="needs horizontal data"):
        job_for(topology, None, by_site=False)


def test_a_categorys_name_stays_text():
    column = Categories(None, {"=1+1": 12, "\x1b[2J": None})
    when = Numbers(0, 365.5, 10.0, (31.0, 365.0, 396.0), dates=True)
    found = Description(Group(20, {"@a": column, "when": when}), "@a")

    rows = list(csv.reader(io.StringIO(found.csv())))
    assert ["all", "All", "'@a", "count", "'=1+1", "12"] in rows
    assert ["all", "All", "when", "median", "", "1971-01-01"] in rows
    assert "\x1b" not in found.csv() + str(found)


def test_small_sites_do_not_together_pass_off_one_row_as_many():
    others = [(flag, "no") for flag in [0, 1] * 10]
    events = [[0] * 6, [0] * 4, [0] * 4, [0, 0, 0, 1]]
    frames = [
        pd.DataFrame([*others, *((flag, "yes") for flag in own)], columns=["flag", "outcome"])
        for own in events
    ]
    found = sites_of(frames).describe()

    assert found.columns["flag"].mean == pytest.approx(41 / 98)
    assert found.by_class["yes"].rows == 18
    assert [each.columns["flag"].mean for each in found.by_class.values()] == [None] * 2
