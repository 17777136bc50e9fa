"""The bins under a floor, checked by counting each party's rows in them."""

import numpy as np
import pytest

from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.pooled_schema import feature_for
from ppdt_core.tables.table import NumericColumn

FLOOR = 5


def cuts_of(numbers, max_bins=64, parties=None, *, dates=False):
    column = NumericColumn("x", np.asarray(numbers, np.float64), dates)
    options = TrainingOptions(min_branch=FLOOR, max_bins=max_bins)
    *cuts, last = feature_for(column, options, parties).edges.tolist()
    assert last == np.inf
    return cuts


def rows_by_bin(numbers, cuts):
    return np.bincount(np.searchsorted(cuts, numbers), minlength=len(cuts) + 1)


@pytest.mark.parametrize("seed", range(12))
def test_no_party_can_subtract_its_way_to_a_few_rows_of_a_bin(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.lognormal(0, 2, 900).round(seed % 4) * rng.choice([-1, 1], 900)
    parties = rng.choice(3, 900, p=[[0.9, 0.07, 0.03], [0.4, 0.3, 0.3]][seed % 2]).astype(np.uint8)
    max_bins = [2, 7, 255][seed % 3]

    cuts = cuts_of(numbers, max_bins, parties)

    assert 1 <= len(cuts) < max_bins
    rows = np.array([rows_by_bin(numbers[parties == party], cuts) for party in range(3)])
    others = rows.sum(axis=0) - rows
    assert (rows.sum(axis=0) >= FLOOR).all()
    assert ((others == 0) | (others >= FLOOR)).all()


@pytest.mark.parametrize(
    "rows_of_each",
    [
        {0: 5000, 1: 5},
        {0: 5, 1: 5000},
        {-1: 9, 0: 9, 1: 9},
        {1: 6, 2: 7, 3: 4000, 10: 5, 99: 3000, 9999: 5},
        dict.fromkeys(range(18, 80), 20),
    ],
)
def test_a_column_of_few_values_keeps_a_whole_cut_between_each_two(rows_of_each):
    numbers = np.repeat(list(rows_of_each), list(rows_of_each.values()))
    cuts = cuts_of(numbers)
    assert rows_by_bin(numbers, cuts).tolist() == list(rows_of_each.values())
    assert all(cut.is_integer() for cut in cuts)


@pytest.mark.parametrize("max_bins", [64, 255])
@pytest.mark.parametrize(
    ("centre", "spread"),
    [(0, 1), (50, 10), (0, 1e-300), (-3e300, 1e299), (1.7e9, 3e4), (5e-9, 1e-9)],
)
def test_most_bins_are_used_and_none_is_heavy_at_any_scale(centre, spread, max_bins):
    numbers = np.random.default_rng(1).normal(centre, spread, 10_000)
    rows = rows_by_bin(numbers, cuts_of(numbers, max_bins))
    assert 0.75 * max_bins <= len(rows) <= max_bins
    assert rows.max() <= 4 * len(numbers) / max_bins


@pytest.mark.parametrize("heavy", [0, 100, np.pi])
def test_one_heavy_value_does_not_waste_bins(heavy):
    numbers = np.append(np.full(18_000, heavy), np.random.default_rng(2).uniform(0, 100, 2000))
    assert len(cuts_of(numbers)) >= 32


def test_the_cuts_do_not_follow_one_records_digits_or_the_extremes():
    numbers = np.random.default_rng(3).normal(50, 10, 300)
    moved = numbers + np.random.default_rng(4).normal(0, 1e-7, 300)
    moved[[numbers.argmin(), numbers.argmax()]] = -1e9, 1e9
    assert cuts_of(moved) == cuts_of(numbers)
    # The only cut that would keep the floor lies between two single records.
    assert cuts_of([1] * 4 + [2.345, 2.346] + [9] * 4) == []


def test_dates_are_cut_at_whole_days():
    cuts = cuts_of(np.random.default_rng(5).integers(20_001, 20_005, 400), dates=True)
    assert cuts == [20_001, 20_002, 20_003]


@pytest.mark.parametrize("day", ["2024-02-29", "1970-01-01", "1969-12-31", "1815-06-18"])
@pytest.mark.parametrize(
    ("unit", "count"), [("h", 12), ("m", 40), ("s", 30)], ids=["hours", "minutes", "seconds"]
)
def test_times_within_one_day_are_cut_at_round_times(day, unit, count):
    times = np.datetime64(f"{day}T09:00:00") + np.arange(count).astype(f"timedelta64[{unit}]")
    days = times.astype(np.int64) / 86_400
    assert cuts_of(days.repeat(FLOOR), max_bins=255, dates=True) == days[:-1].tolist()


@pytest.mark.parametrize(("start", "step"), [(1, 1e-13), (1e13, 1), (-4e-9, -1e-21), (1e14, 1)])
def test_numbers_that_differ_only_past_twelve_digits_are_cut(start, step):
    numbers = (start + step * np.arange(4)).repeat(10)
    assert rows_by_bin(numbers, cuts_of(numbers)).tolist() == [10] * 4


@pytest.mark.parametrize("numbers", [[], [np.nan] * 20, [np.pi] * 20, range(9)])
def test_a_column_that_cannot_be_divided_has_one_bin(numbers):
    assert cuts_of(numbers) == []
