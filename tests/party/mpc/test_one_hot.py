import numpy as np
import pytest

from ppdt_party.mpc.randomness import Stream, fresh_seed
from ppdt_party.mpc.sharing.moduli import Moduli
from ppdt_party.mpc.sharing.shares import MAX_GROUP, Octets
from tests.support.memory import run_engines

LENGTHS = [[1, 2, 127], [128, 3], [32_769]]


both = pytest.mark.parametrize("dealer", [True, False], ids=["dealer", "transfer"])


def on_columns(function, lengths, rows, dealer):
    """Random columns with both extremes, and each holder's result on its shares of them."""
    values = Moduli(lengths, rows).draw(Stream())
    values[:, -1:], values[:, 0] = 0, np.array(lengths) - 1
    seed = fresh_seed()

    def step(engine):
        columns, common = [], Stream(seed)
        for own, length in zip(values, lengths, strict=True):
            column = engine.own_residues(own * (engine.link.me == "a"), length)
            columns.append(column.redrawn(common, first=engine.is_first))
        return function(engine, columns)

    found, _ = run_engines(step, ("a", "b"), dealer=dealer)
    return values, found["a"], found["b"]


@both
@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize("rows", [1, 2, 200, 256])
def test_a_shuffle_keeps_rows_whole(lengths, rows, dealer):
    values, first, second = on_columns(lambda e, c: e.shuffle(c), lengths, rows, dealer)
    found = np.array(
        [a.combined_with(b.local) for a, b in zip(first, second, strict=True)]
    ).T.tolist()
    assert rows < 3 or found != values.T.tolist()
    assert sorted(found) == sorted(values.T.tolist())


@both
@pytest.mark.parametrize("lengths", [*LENGTHS, [1]])
def test_expansion_gives_one_hots(lengths, dealer):
    values, first, second = on_columns(lambda e, c: e.one_hots(c), lengths, 70, dealer)
    expected = [row[:, None] == np.arange(n) for row, n in zip(values, lengths, strict=True)]
    assert (first.combined_with(second.local) == np.hstack(expected)).all()


@both
def test_lifting_is_exact_for_every_value_and_every_share(dealer):
    values, first = np.meshgrid(np.arange(MAX_GROUP + 1), np.arange(256))
    shares = {"a": first, "b": values - first, "c": values[:0]}
    found, _ = run_engines(
        lambda e: list(e.lift(Octets(shares[e.link.me].astype(np.uint8)), 1024)),
        ("a", "b"),
        dealer=dealer,
    )
    first, second = (np.vstack([block.local for _, block in found[name]]) for name in "ab")
    assert (first + second == values).all()


def test_groups_of_any_size_are_summed():
    rng = np.random.default_rng(0)
    vectors, sizes = rng.integers(0, 256, (900, 5000), np.uint8), rng.integers(1, 20, 45)
    rows, starts = rng.permutation(900), sizes.cumsum() - sizes
    expected = [
        vectors[rows[a : a + n]].sum(axis=0) % 256 for a, n in zip(starts, sizes, strict=True)
    ]
    assert (Octets(vectors).sum_groups(rows, starts, sizes).local == expected).all()
