import hashlib

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import RefusedError
from ppdt_party.mpc.cipher import items
from ppdt_party.mpc.cipher.curve import Key, as_points, random_points
from ppdt_party.mpc.cipher.union import EncryptedUnions
from tests.support.memory import Network


def test_keys_commute_and_decrypt():
    a, b, points = Key(), Key(), random_points(5)
    both = a.encrypt(b.encrypt(points))
    assert (both == b.encrypt(a.encrypt(points))).all()
    assert (both != points).any(axis=1).all()
    assert (b.decrypt(a.decrypt(both)) == points).all()
    assert (b.replace(a, a.encrypt(points)) == b.encrypt(points)).all()


def test_a_point_off_the_curve_is_refused():
    with pytest.raises(RefusedError, match="not on the curve"):
        Key().encrypt(as_points(b"\xff" * 32))


@pytest.mark.parametrize("length", [0, 1, 15, 16, 45, 46, 500])
def test_items_of_any_length_come_back(length):
    for item in (np.random.default_rng(length).bytes(length), bytes(length), b"\x80" * length):
        points = items.encode(item, items.points_needed(item) + 1, domain=3)
        assert items.decode(points, 3) == item
        assert items.decode(points, 4) is None


def test_the_encoding_starts_with_the_documented_digest():
    digest = hashlib.shake_256(b"ppdt item\0\0\0\1sunny").digest(14)
    assert items.encode(b"sunny", 1, domain=1)[0, 2:16].tobytes() == digest


def test_items_with_a_common_prefix_share_no_point():
    one, other = (items.encode(b"x" * 100 + end, 4, 0) for end in (b"a", b"b"))
    assert not {p.tobytes() for p in one} & {p.tobytes() for p in other}


@pytest.mark.parametrize("parties", [2, 3, 5])
def test_union_equals_the_set_union_and_its_size_is_known_first(parties):
    rng, names = np.random.default_rng(parties), [f"p{n}" for n in range(parties)]
    sets = {name: {b"%d" % n for n in rng.integers(0, 12, rng.integers(0, 8))} for name in names}
    network = Network(names)

    def unite(name):
        encrypted = EncryptedUnions(network.link(name), names, [sets[name]], [(8, 1)])
        return encrypted.size_terms[0], encrypted.open([0], catalogue.training.BINS)

    results, expected = network.run(unite).values(), sorted(set().union(*sets.values()))
    assert sum(term for term, _ in results) == len(expected)
    assert [opened for _, opened in results] == [[expected]] * parties
