"""Each primitive of both engines against the clear, at random and at the ends of its range."""

import traceback
from functools import partial

import numpy as np
import pytest
from greenlet import getcurrent

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.dealer.arithmetic import mask, multiply, scale, truncate
from ppdt_party.mpc.dealer.segments import SEGMENTS
from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.randomness import Stream
from ppdt_party.mpc.sharing.engine import RESULT_BITS, UNIT_BITS
from ppdt_party.mpc.sharing.functions import QUOTIENT_BITS, proportions, scaled_log
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.selection import first_highest, highest, next_set, tournament
from ppdt_party.mpc.sharing.shares import Shares
from tests.support import memory
from tests.support.memory import added, run_engines, xored


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(params=[True, False], ids=["dealer", "transfer"])
def on_shares(request):
    return partial(memory.on_shares, dealer=request.param)


def with_ends(rng, low, high, count=3000):
    ends = [value for value in (low, low + 1, -1, 0, 1, high - 1, high) if low <= value <= high]
    return np.concatenate([np.repeat(ends, 200), rng.integers(low, high, count, endpoint=True)])


def test_stream_is_aes_ctr_and_never_rewinds():
    stream = Stream(bytes(16))
    # AES-128 of the blocks 0 and 1 under the zero key, from the GCM specification's test case 1.
    assert stream.draw((2,), np.uint64).tobytes().hex() == "66e94bd4ef8a2c3b884cfa59ca342b2e"
    assert stream.draw((16,), np.uint8).tobytes().hex() == "58e2fccefa7e3061367f1d57a4e7455a"


def test_permutations_are_uniform():
    stream = Stream(bytes(16))
    _, counts = np.unique([stream.permutation(3) for _ in range(6000)], axis=0, return_counts=True)
    assert len(counts) == 6
    assert abs(counts - 1000).max() < 150


@pytest.mark.parametrize("owners", [2, 3, 6])
def test_pooled_sum_is_revealed_to_its_receivers_only(owners, rng):
    names = tuple("abcdef"[:owners])
    own = {name: rng.integers(0, 2**64, (3, 4), np.uint64) for name in "abcdef"}

    def step(engine):
        shares = engine.pool(own[engine.link.me])
        return reveal(engine, catalogue.training.MODEL, [names[-1]], shares)[0]

    results, network = run_engines(step, names)
    assert np.array_equal(results[names[-1]], sum(own[name] for name in names))
    assert not results["a"].any()
    assert {step for _, step, _ in network.received["a"]} == {Hidden.SEED}
    seen = {payload for messages in network.received.values() for _, _, payload in messages}
    assert not seen & {array.tobytes() for array in own.values()}


@pytest.mark.parametrize("drop", [1, 10, 24, 31, 40])
def test_truncation_rounds_and_never_wraps(drop, rng, on_shares):
    x = with_ends(rng, 2**drop - 2**62, 2**62 - 2**drop)
    found = added(on_shares(lambda e, x: e.truncate(x, drop), x))
    assert ((found == x >> drop) | (found == -(-x >> drop))).all()


@pytest.mark.parametrize("drop", [1, 10, 24, 31, 40])
def test_the_dealers_unsigned_truncation(drop, rng):
    x = with_ends(rng, 0, 2**63 - 2 ** (drop + 1))

    def unsigned(engine, x):
        return Shares(
            truncate(engine._dealing, x.local, drop, signed=False).shares(engine._dealing)
        )

    found = added(memory.on_shares(unsigned, x))
    assert ((found == x >> drop) | (found == -(-x >> drop))).all()


@pytest.mark.parametrize("drop", [0, 9])
def test_products_are_exact_and_broadcast(drop, rng, on_shares):
    a = with_ends(rng, -(2 ** (61 - drop)), 2 ** (61 - drop))
    b = np.stack([rng.permutation(a), rng.permutation(a)])
    found = on_shares(lambda e, a, b: e.multiply(a, b, drop), a << drop, b << drop)
    assert np.array_equal(added(found), a * b)


@pytest.mark.parametrize("drops", [(0, 24), (10, 24), (40, 33)])
def test_the_dealers_products_of_unlike_truncations(drops, rng):
    a, b = (with_ends(rng, -(2 ** (61 - drop)), 2 ** (61 - drop)) for drop in drops)
    b = rng.permutation(b)

    def product(engine, *factors):
        dealing, pair = engine._dealing, zip((each.local for each in factors), drops, strict=True)
        opened = (truncate(dealing, x, d) if d else mask(dealing, x) for x, d in pair)
        return Shares(multiply(dealing, *opened))

    assert np.array_equal(added(memory.on_shares(product, a << drops[0], b << drops[1])), a * b)


@pytest.mark.parametrize("drop", [1, 24, 40])
def test_scaling_by_the_dealers_factor(drop, rng):
    x = with_ends(rng, 2**drop - 2**62, 2**62 - 2**drop)
    factor = rng.integers(-(2**63), 2**63, len(x))

    def scaled(engine, x):
        shared = engine._dealing.share(lambda: factor.view(np.uint64), x.shape)
        return Shares(scale(engine._dealing, shared, x.local, drop))

    found = added(memory.on_shares(scaled, x))
    assert ((found == factor * (x >> drop)) | (found == factor * -(-x >> drop))).all()


@pytest.mark.parametrize("bits", [1, 3, 4, 15, 16, 17, 35, 48, 62, 63])
def test_sign(bits, rng, on_shares):
    x = with_ends(rng, -(2**bits) + 1, 2**bits - 1)
    assert np.array_equal(xored(on_shares(lambda e, x: e.is_negative(x, bits), x)), x < 0)


@pytest.mark.parametrize(("bits", "drop"), [(42, 8), (62, 13), (63, 1)])
def test_sign_without_the_low_bits(bits, drop, rng, on_shares):
    x = with_ends(rng, -(2**bits) + 2**drop, 2**bits - 2**drop)
    x = np.append(x[(x >= 0) | (x <= -(2**drop))], [-(2**drop)] * 200)
    assert np.array_equal(xored(on_shares(lambda e, x: e.is_negative(x, bits, drop), x)), x < 0)


def test_label_comparison_on_every_pair(on_shares):
    a, b = np.mgrid[:64, :64].astype(np.uint16)
    found = on_shares(lambda e, a, b: e.exceeds(a, b, 6), a, b, xor_in=(0, 1))
    assert np.array_equal(xored(found), a > b)


def test_and_of_four(rng, on_shares):
    bits = rng.integers(0, 2, (4, 5, 99), np.uint8)
    assert np.array_equal(
        xored(on_shares(lambda e, *bits: e.all_of(list(bits)), *bits, xor_in=range(4))),
        bits.all(axis=0),
    )


def test_keep(rng, on_shares):
    bit = rng.integers(0, 2, (7, 9), np.uint8)
    numbers = rng.integers(-(2**63), 2**63, (2, 7, 9))
    labels = rng.integers(0, 2**32, (1, 7, 9), np.uint32)
    first, second = on_shares(
        lambda e, *shares: e.keep(*shares), bit, numbers, labels, xor_in=(0, 2)
    )
    assert np.array_equal(added((first[0], second[0])), bit * numbers)
    assert np.array_equal(xored((first[1], second[1])), bit * labels)


def test_a_window_is_the_wires_from_the_chosen_start(rng, on_shares):
    x, starts, chosen = rng.integers(0, 2**12, 200), (0, 0, 1, 7), rng.integers(0, 5, 200)
    wires = (x >> np.arange(12)[:, None] & 1).astype(np.uint8)
    choice = (chosen == np.arange(4)[:, None]).astype(np.uint8)
    found = on_shares(lambda e, *bits: e.window(*bits, starts, 5), choice, wires, xor_in=(0, 1))
    assert np.array_equal(xored(found), x >> np.take([*starts, 12], chosen) & 31)


def test_tournament_finds_each_groups_first_maximum(rng, on_shares):
    sizes = [1, 2, 7, 16, 33]
    scores = rng.integers(0, 5, (1, sum(sizes), 20))
    labels = np.broadcast_to(np.arange(sum(sizes), dtype=np.uint16)[:, None], scores.shape)

    def winners(engine, scores, labels):
        def displaces(later, earlier):
            return engine.is_negative(earlier[0] - later[0], 3)

        return tournament(engine, scores, labels, sizes, displaces)[1]

    starts = np.cumsum(sizes) - sizes
    expected = [s + scores[0, s : s + n].argmax(axis=0) for s, n in zip(starts, sizes, strict=True)]
    assert np.array_equal(xored(on_shares(winners, scores, labels, xor_in=(1,)))[0], expected)


@pytest.mark.parametrize("entries", [1, 3, 16, 17, 70])
def test_highest_gives_the_first_keys_of_a_sort_even_with_ties(entries, rng, on_shares):
    keys = np.hstack([rng.integers(0, top, (entries, 5)) for top in (1, 4, 1 << 57)])
    found = on_shares(lambda engine, keys: highest(engine, keys, 4, 57), keys)
    assert np.array_equal(added(found), np.sort(keys, axis=0)[::-1][:4])


@pytest.mark.parametrize(("entries", "per_round"), [(1, 0), (2, 0), (37, 0), (37, 40), (37, 10**6)])
def test_heats_of_any_width_give_the_first_highest(entries, per_round, rng, on_shares):
    keys = np.hstack([rng.integers(-top, top, (entries, 5)) for top in (1, 8, 1 << 47)])
    labels = rng.integers(0, 1 << 16, (2, *keys.shape), np.uint16)

    def winners(engine, keys, labels):
        engine.comparisons_per_round = per_round
        return first_highest(engine, keys, labels, 48)

    found = xored(on_shares(winners, keys, labels, xor_in=(1,)))
    assert np.array_equal(found, labels[:, keys.argmax(axis=0), np.arange(15)])


def test_a_stage_of_four_ends_as_two_stages_of_two_even_if_wins_are_not_transitive(rng, on_shares):
    scores = rng.integers(0, 8, (1, 13, 200))
    labels = np.broadcast_to(np.arange(13, dtype=np.uint8)[:, None], scores.shape)

    def winners(engine, scores, labels):
        def displaces(later, earlier):
            return engine.is_negative(earlier[0] + engine.constant(2) - later[0], 4)

        engine.quick_entries = np.inf
        return tournament(engine, scores, labels, [13], displaces)[1]

    def knockout(own, places):
        pairs = (places[k : k + 2] for k in range(0, len(places), 2))
        through = [pair[-1] if own[pair[-1]] > own[pair[0]] + 2 else pair[0] for pair in pairs]
        return knockout(own, through) if len(through) > 1 else through[0]

    expected = [knockout(own, range(13)) for own in scores[0].T]
    assert xored(on_shares(winners, scores, labels, xor_in=(1,)))[0, 0].tolist() == expected


def test_jobs_side_by_side_take_the_rounds_of_the_longer(rng, on_shares):
    a, b = rng.integers(-(2**20), 2**20, (2, 50))

    def run(engine, a, b):
        def cube():
            return engine.multiply(engine.multiply(a, a), a)

        def signs():
            return engine.side_by_side(lambda: engine.is_negative(a), lambda: engine.is_negative(b))

        def timed(job):
            before, result = len(sent), job()
            return result, len(sent) - before

        engine.truncate(a, 1)  # sets the transfers up
        sent, send = [], engine.link.send
        engine.link.send = lambda *message: (sent.append(message), send(*message))
        alone = [timed(job)[1] for job in (cube, lambda: engine.is_negative(a))]
        return *timed(lambda: engine.side_by_side(cube, signs)), alone

    ((cubes, signs), rounds, alone), ((other_cubes, other_signs), *_) = on_shares(run, a, b)
    assert np.array_equal(added((cubes, other_cubes)), a**3)
    assert np.array_equal(list(map(xored, zip(signs, other_signs, strict=True))), [a < 0, b < 0])
    assert rounds < sum(alone)
    assert rounds <= max(alone) + 1  # the transfers in stock may run out


def test_a_job_that_fails_ends_those_beside_it():
    link, ended = memory.Network("ab").link("a"), []

    def waits():
        try:
            link.exchange("b", Hidden.MASKED, np.zeros(1))
        finally:
            ended.append(True)

    with pytest.raises(ZeroDivisionError):
        link.side_by_side(lambda: link.side_by_side(waits, waits), lambda: 1 / 0)
    assert ended == [True, True]


def test_a_failed_exchange_does_not_keep_its_threads_greenlet(monkeypatch):
    # Collecting a traceback that held it, after the thread had ended, crashed the process.
    link = memory.Network("ab").link("a")
    monkeypatch.setattr(link, "send", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as failure:
        link.exchange("b", Hidden.MASKED, np.zeros(1))
    frames = [frame for frame, _ in traceback.walk_tb(failure.tb)]
    assert "exchange" in [frame.f_code.co_name for frame in frames]
    assert not any(kept is getcurrent() for frame in frames for kept in frame.f_locals.values())


def test_many_proportions_are_found_some_groups_at_a_time(rng, on_shares, monkeypatch):
    monkeypatch.setattr("ppdt_party.mpc.sharing.functions._PARTS_AT_ONCE", 4)
    parts = rng.integers(1, 2**50, (5, 3))
    found = added(on_shares(lambda e, x: proportions(e, x, (3,) * 5), parts.ravel()))
    expected = parts / parts.sum(axis=1, keepdims=True)
    assert found / 2**QUOTIENT_BITS == pytest.approx(expected.ravel(), abs=2**-27)


def test_next_set(rng, on_shares):
    sizes = [1, 2, 5, 64, 100]
    bits = (rng.random((sum(sizes), 8)) < 0.15).astype(np.uint8)
    found = xored(on_shares(lambda e, bits: next_set(e, bits, sizes), bits, xor_in=(0,)))
    for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        for entry, lane in np.ndindex(size, 8):
            later = np.flatnonzero(bits[start + entry + 1 : start + size, lane])
            assert not len(later) or found[start + entry, lane] == entry + 1 + later[0]


def test_p_log_p_in_every_segment_and_at_its_ends(rng, on_shares):
    inside = [rng.uniform(segment.low, segment.high, 60) for segment in SEGMENTS]
    ends = [end for segment in SEGMENTS for end in (segment.low, segment.high - 2**-32)]
    # The other engine has even segments at each of four scales.
    inside += [(np.arange(2048) + rng.random(2048)) / 2 ** (11 + e) for e in (0, 5, 13, 16)]
    ends += [2.0**-e - below for e in (5, 13, 16, 27) for below in (0, 2**-34, 2**-33)]
    p = np.floor(np.concatenate([*inside, ends]).clip(max=1 - 2**-32) * 2**UNIT_BITS) / 2**UNIT_BITS
    found = (
        added(on_shares(lambda e, p: e.p_log_p(p), (p * 2**UNIT_BITS).astype(np.int64)))
        / 2**RESULT_BITS
    )
    error = abs(found - p * np.log2(np.where(p > 0, p, 1)))
    assert error[p >= 2**-12].max() < 2**-28
    assert error.max() < 2**-27
    assert not found[p == 0].any()


@pytest.mark.parametrize("largest", [1, 7, 16, 255, 32767])
def test_scaled_log(largest, rng, on_shares):
    n = np.concatenate([[0, 1, largest], rng.integers(0, largest, 50, endpoint=True)])
    halvings = np.resize([26, 5, 0, 30], len(n)).astype(np.uint64)
    found = added(on_shares(lambda e, n: scaled_log(e, n, largest, halvings), n))
    assert found / 2**RESULT_BITS == pytest.approx(np.log2(n.clip(1)) / 2.0**halvings, abs=2**-28)


def test_quotient(rng, on_shares):
    whole = np.concatenate([2 ** rng.uniform(-30, 0, 2000), [2**-30, 0.5, 1 - 2**-32] * 50])
    ratio = np.where(
        rng.random(len(whole)) < 0.2, rng.integers(0, 2, len(whole)), rng.random(len(whole))
    )
    part, total = ((x * 2**UNIT_BITS).astype(np.int64) for x in (whole * ratio, whole))
    parts, groups = np.stack([part, total - part], axis=1).ravel(), (2,) * len(whole)
    found = added(on_shares(lambda e, x: proportions(e, x, groups), parts))[::2] / 2**QUOTIENT_BITS
    assert abs(found - part / total).max() < 2**-27
    assert not found[ratio == 0].any()


@pytest.mark.parametrize(("low", "count"), [(0, 1), (3, 5), (24, 8), (48, 16)])
def test_bits_are_taken_exactly(low, count, rng, on_shares):
    x = np.concatenate([with_ends(rng, -(2**62), 2**62), (np.arange(99) << low) - 1])
    found = xored(on_shares(lambda e, x: e.bits_of(x, low, count), x))
    assert np.array_equal(found, x >> low & 2**count - 1)


@pytest.mark.parametrize("entries", [1, 2, 16, 1024, 65536])
def test_each_row_is_looked_up_in_its_own_table(entries, rng, on_shares):
    tables = rng.integers(0, 2**64, (5, entries), np.uint64)
    index = rng.integers(0, entries, (5, 333), np.uint16)
    found = added(on_shares(lambda e, index: e.look_up(tables, index), index, xor_in=(0,)))
    assert np.array_equal(found.view(np.uint64), np.take_along_axis(tables, index, axis=1))
