"""Exact arithmetic on shares, against Python's whole numbers."""

import numpy as np
import pytest

from ppdt_core.floats import FloatFormat
from ppdt_party.mpc.sharing import exact
from tests.support.memory import added, on_shares, xored

pytestmark = pytest.mark.parametrize("dealer", [True, False], ids=["dealer", "transfer"])


def numbers(bits, seed=0, *, signed=True):
    """Of every width up to `bits`, with the numbers beside each power of two."""
    rng = np.random.default_rng(seed)
    beside = [
        (1 << k) + step for k in range(bits) for step in (-1, 0, 1) if (1 << k) + step < 2**bits
    ]
    spread = rng.integers(0, 2**bits, 300) >> rng.integers(0, bits, 300)
    found = np.concatenate([beside, spread, [2**bits - 1]])
    return np.concatenate([found, -found]) if signed else found


@pytest.mark.parametrize("drop", [1, 7, 15, 32, 45])
def test_rounding_down_never_goes_up(dealer, drop):
    x = numbers(61)
    found = on_shares(lambda e, s: exact.rounded_down(e, s, drop), x, dealer=dealer)
    assert added(found).tolist() == [each >> drop for each in x.tolist()]


@pytest.mark.parametrize(("low", "count"), [(0, 1), (0, 4), (3, 2), (10, 17), (21, 21), (0, 63)])
def test_wires_are_the_bits(dealer, low, count):
    x = numbers(62)
    found = on_shares(lambda e, s: e.wires_of(s, low, count), x, dealer=dealer)
    assert (xored(found) == (x >> np.arange(low, low + count)[:, None] & 1)).all()


@pytest.mark.parametrize("bits", [1, 16, 41, 62])
def test_a_narrow_factor_gives_the_whole_product(dealer, bits):
    a = numbers(bits)
    b = np.random.default_rng(1).integers(-(2**62), 2**62, (2, len(a)))
    found = on_shares(lambda e, s, t: e.multiply_narrow(s, bits, t), a, b, dealer=dealer)
    assert (added(found) == a * b).all()


@pytest.mark.parametrize("length", [1, 1024])
def test_several_tables_are_read_at_one_index(dealer, length):
    rng = np.random.default_rng(0)
    tables, index = rng.integers(0, 2**63, (3, length)), rng.integers(0, length, 50, np.uint16)
    words = tables.view(np.uint64)
    found = on_shares(lambda e, i: e.look_up_all(words, i), index, xor_in=[0], dealer=dealer)
    assert (added(found) == tables[:, index]).all()


def test_clipping(dealer):
    x = numbers(20)
    lower, upper = np.full(len(x), -1025), np.full(len(x), 4096)
    found = on_shares(lambda e, *s: exact.clipped(e, *s, 21), x, lower, upper, dealer=dealer)
    assert (added(found) == x.clip(lower, upper)).all()


@pytest.mark.parametrize("form", [FloatFormat(34, 8), FloatFormat(42, 6, 21), FloatFormat(9, 8)])
def test_a_float_code_is_the_top_bit_and_those_after_it(dealer, form):
    def code(number):
        digits = f"{number >> form.low:b}"
        if len(digits) <= form.mantissa:
            return int(digits, 2)
        return int(f"{len(digits) - form.mantissa:b}" + digits[1 : 1 + form.mantissa], 2)

    x = numbers(form.bits, signed=False)
    expected = [code(each) for each in x.tolist()]
    found = on_shares(lambda e, s: exact.float_codes(e, s, form), x, dealer=dealer)
    assert xored(found).tolist() == expected == form.codes(x).tolist()
    middles = np.array(form.middles(), float)[expected]
    assert (abs(middles - x) <= np.maximum(x / 2 ** (form.mantissa + 1), 2**form.low / 2)).all()


@pytest.mark.parametrize("form", [FloatFormat(33, 6), FloatFormat(20, 8, 3), FloatFormat(9, 8)])
@pytest.mark.parametrize("spare_bits", [1, 4, 40])
def test_few_entries_are_those_at_the_float_codes(dealer, form, spare_bits):
    least = 1 << form.bits >> spare_bits
    x = np.maximum(numbers(form.bits, signed=False)[::3], least)
    table = np.random.default_rng(0).integers(-(2**62), 2**62, form.table_length)
    found = on_shares(lambda e, s: exact.entries_of_few(e, table, s, form, least), x, dealer=dealer)
    assert (added(found) == table[form.codes(x)]).all()


@pytest.mark.parametrize("count", [1, 2, 5, 17, 31])
def test_wide_and_running_ands(dealer, count):
    wires = np.tile(1 - np.eye(count, count + 1, dtype=np.uint8), 2)
    both = on_shares(
        lambda e, w: (e.all_set(w), e.running_ands(w)), wires, xor_in=[0], dealer=dealer
    )
    whole, running = map(xored, zip(*both, strict=True))
    assert (whole == wires.all(axis=0)).all()
    assert (running == np.minimum.accumulate(wires)).all()
