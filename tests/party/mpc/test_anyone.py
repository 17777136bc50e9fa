"""The OR of several parties' bits, without a dealer."""

from itertools import product

import numpy as np
import pytest

from ppdt_core.disclosure.catalogue.uses import RECORD_PATHS
from ppdt_party.mpc.anyone import any_other
from ppdt_party.mpc.link import Link
from tests.support.memory import Endpoint, Network


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_the_receiver_learns_the_or_of_the_others_bits_and_no_ones_own(count):
    parties = [f"p{k}" for k in range(count)]
    bits = dict(zip(parties, np.array(list(product([False, True], repeat=count))).T, strict=True))
    network, receiver = Network(parties), parties[count // 2]
    givers = [party for party in parties if party != receiver]

    def run(me):
        link = Link(me, Endpoint(network, me), lambda *_: None)
        return any_other(link, parties, receiver, bits[me], RECORD_PATHS)

    found = network.run(run)
    assert found[receiver].tolist() == [any(bits[p][k] for p in givers) for k in range(2**count)]
    assert not any(found[party].any() for party in givers)
    if len(givers) > 1:
        terms = np.array(
            [np.frombuffer(data, np.uint64) for *_, data in network.received[receiver]]
        )
        total = np.bitwise_xor.reduce(terms)
        # A word that recurred, or was zero, would show whose bit is set or how many are.
        for words in (*terms, total[total != 0]):
            assert len({0, *words.tolist()}) == 1 + len(words)
