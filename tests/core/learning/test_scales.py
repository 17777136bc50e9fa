"""Which two samples of a column are taken to be on different scales."""

from itertools import combinations

import numpy as np
import pytest

from ppdt_core.learning.scales import are_apart, span_in_memory
from ppdt_core.tables.table import NumericColumn
from tests.support.reference import INDEX, needs_reference
from tests.support.tables import reference_table

FLOORS = pytest.mark.parametrize("floor", [1, 5])


def span_of(numbers, floor=5):
    return span_in_memory(NumericColumn("x", np.asarray(numbers, np.float64)), floor)


def differ(one, other, floor=5):
    return are_apart(span_of(one, floor), span_of(other, floor))


def mostly_zero(rng, rows):
    return rng.lognormal(5, 1, rows) * (rng.random(rows) < 0.2)


# How a column is drawn, its rows at each site, and its conversion to another unit.
UNITS = {
    "Fahrenheit": (lambda rng, n: rng.normal(37.4, 0.9, n), 20, lambda x: 1.8 * x + 32),
    "Fahrenheit outdoors": (lambda rng, n: rng.normal(9, 8, n), 200, lambda x: 1.8 * x + 32),
    "Kelvin": (lambda rng, n: rng.normal(37, 0.3, n), 20, lambda x: x + 273.15),
    "creatinine": (lambda rng, n: rng.lognormal(0, 0.5, n), 20, lambda x: 88.4 * x),
    "pounds": (lambda rng, n: rng.lognormal(4.35, 0.2, n), 200, lambda x: 2.2046 * x),
    "inches": (lambda rng, n: rng.normal(170, 10, n), 30, lambda x: x / 2.54),
    "cents": (lambda rng, n: rng.lognormal(4, 1.7, n), 200, lambda x: 100 * x),
    "cents, mostly zero": (mostly_zero, 300, lambda x: 100 * x),
    "cents of either sign": (lambda rng, n: rng.normal(0, 50, n), 100, lambda x: 100 * x),
    "percent": (lambda rng, n: rng.random(n), 50, lambda x: 100 * x),
    "nanomoles": (lambda rng, n: rng.uniform(1e-9, 9e-9, n), 20, lambda x: 1e9 * x),
    "a spreadsheet's days": (lambda rng, n: rng.integers(18e3, 20e3, n), 20, lambda x: x + 25_569),
}
POPULATIONS = {
    "older": lambda rng, n: (rng.normal(45, 15, n), rng.normal(68, 11, n)),
    "richer": lambda rng, n: (rng.lognormal(10, 0.6, n), rng.lognormal(11, 0.6, n)),
    "later years": lambda rng, n: (rng.integers(1990, 1995, n), rng.integers(2020, 2025, n)),
    "more zeros": lambda rng, n: (mostly_zero(rng, n), rng.lognormal(5, 1, n)),
    "only zeros": lambda rng, n: (np.zeros(n), rng.lognormal(5, 1, n)),
    "each site's own constant": lambda rng, n: (np.full(n, 40), np.full(n, 900)),
    "a flag": lambda rng, n: (rng.random(n) < 0.05, rng.random(n) < 0.9),
    "codes 1 and 2": lambda rng, n: (1 + (rng.random(n) < 0.25), 1 + (rng.random(n) < 0.75)),
    "another centre": lambda rng, n: (rng.normal(0, 1, n), rng.normal(-1.5, 1, n)),
    "two far modes": lambda rng, n: [
        rng.normal(1, 0.1, n) * np.where(rng.random(n) < part, 1000, 1) for part in (0.42, 0.58)
    ],
}


@FLOORS
@pytest.mark.parametrize("name", UNITS)
def test_another_unit_is_found(name, floor):
    draw, rows, convert = UNITS[name]
    rng = np.random.default_rng(0)
    assert all(differ(draw(rng, rows), convert(draw(rng, rows)), floor) for _ in range(10))


@FLOORS
@pytest.mark.parametrize("name", POPULATIONS)
def test_moderately_different_populations_are_on_one_scale(name, floor):
    rng = np.random.default_rng(0)
    assert not any(differ(*POPULATIONS[name](rng, rows), floor) for rows in (8, 30, 100, 3000))


@FLOORS
def test_small_sites_of_different_ages_are_seldom_parted(floor):
    rng = np.random.default_rng(0)
    assert sum(differ(*POPULATIONS["older"](rng, 20), floor) for _ in range(100)) <= 5


@needs_reference
@FLOORS
def test_no_random_deal_of_a_reference_table_looks_like_two_scales(floor):
    rng, compared = np.random.default_rng(0), 0
    for table in (
        reference_table(n) for n in INDEX if INDEX[n]["numeric_columns"] and n != "adult"
    ):
        sites = np.split(rng.permutation(table.rows), [5, 25, 50, 90])
        for column in (c for c in table.features if isinstance(c, NumericColumn)):
            spans = [span for rows in sites if (span := span_of(column.numbers[rows], floor))]
            assert not any(are_apart(*pair) for pair in combinations(spans, 2)), column.name
            compared += len(spans)
    assert compared > 100


def test_fewer_rows_than_the_floor_cannot_move_a_span_to_themselves():
    numbers = np.sort(np.random.default_rng(0).lognormal(3, 1, 24))
    wild = np.concatenate([[1e-200] * 4, numbers[4:-4], [1e200] * 4])
    assert span_of(wild) == span_of(numbers)
    assert span_of([7] * 96 + [1, 2, 3, 4]) is None
    assert span_of([7] * 95 + [1, 2, 3, 4, 5]) is not None


@pytest.mark.parametrize(("rows", "floor"), [(20, 1), (20, 5), (40, 10)])
def test_too_few_numbers_show_no_scale(rows, floor):
    padding = [0, np.nan] * 50
    assert span_of([*range(1, rows), *padding], floor) is None
    assert span_of([*range(1, rows + 1), *padding], floor) is not None


@pytest.mark.parametrize("size", [1e-300, 1e-9, 1, 1e15, 1.7e308])
def test_a_span_reaches_about_the_deciles_at_any_size(size):
    numbers = -size * np.linspace(0.3, 1, 1000)
    ends = map(float, str(span_of(numbers)).split(" to "))
    assert list(ends) == pytest.approx(np.quantile(-numbers, [0.1, 0.9]), rel=0.15, abs=0)
