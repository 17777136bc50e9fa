"""Shares stay apart from public values, and a dealer that stands by is told only sizes."""

import re
import subprocess
import sys

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Octets, Residues, Shares, XorShares
from tests.support.commands import ROOT
from tests.support.memory import run_engines

MISTAKES = [
    "shares + public",
    "public + shares",
    "shares * shares",
    "shares + bits",
    "np.stack([shares, shares])",
    "engine.constant(shares)",
    "engine.is_negative(public)",
    "engine.link.send('b', catalogue.training.WINNERS, shares)",
    "reveal(engine, catalogue.training.WINNERS, ['b'], public)",
    "engine.link.send('b', 'winners', public)",
    "engine.link.tell(['b'], Hidden.MASKED, 1)",
    "reveal(engine, Hidden.MASKED, ['b'], shares)",
]
PREAMBLE = """\
import numpy as np
from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import Words
def step(engine: Engine, shares: Shares, bits: XorShares, public: Words) -> None:
    engine.is_negative(shares * public + engine.constant(public)) ^ bits
"""


@pytest.mark.slow
def test_mypy_refuses_to_mix_shares_and_public_values(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "mixed.py").write_text(PREAMBLE + "".join(f"    {line}\n" for line in MISTAKES))
    command = [sys.executable, "-m", "mypy", tmp_path / "mixed.py"]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    first = PREAMBLE.count("\n") + 1
    refused = set(map(int, re.findall(r"mixed\.py:(\d+): error", shown)))
    assert refused == set(range(first, first + len(MISTAKES))), shown


def test_numpy_takes_no_share_for_an_array():
    with pytest.raises(TypeError, match="not public"):
        np.zeros(3, np.uint64) + Shares.zeros(3)
    # NumPy's types let any list through here, so only this catches it.
    with pytest.raises(TypeError, match="not public"):
        np.concatenate([Shares.zeros(3), Shares.zeros(3)])


@pytest.mark.parametrize("to", ["ab", "b", "c", "abc"])
def test_every_kind_of_share_is_revealed_to_anyone(to):
    values = np.arange(200, dtype=np.uint8) % 7

    def step(engine):
        own = values * (engine.link.me == "a")
        kinds = Shares(own.astype(np.uint64)), XorShares(own), Octets(own), Residues(own, 7)
        return reveal(engine, catalogue.training.WINNERS, to, *kinds)

    found, network = run_engines(step)
    for name in "abc":
        assert [each.tolist() for each in found[name]] == [(values * (name in to)).tolist()] * 4
    assert not [data for _, _, data in network.received["c"] if values.tobytes() in data]


@computation
def _weighted_sign(engine: Engine, x: Shares, weights: np.ndarray, bits: int) -> XorShares:
    return engine.is_negative(engine.multiply(x, engine.constant(weights)), bits)


def test_a_dealer_that_stands_by_is_told_only_sizes():
    def told(weights):
        def step(engine):
            signs = engine.among_holders(
                lambda: _weighted_sign(engine, engine.constant([1, -1, 1]), np.array(weights), 9)
            )
            if not engine.is_holder:
                return None
            return reveal(engine, catalogue.training.WINNERS, "ab", signs)[0].tolist()

        found, network = run_engines(step, owners=("a", "b"))
        return found["a"], network.received["c"]

    (signs, requests), (other_signs, other_requests) = told([2.0, 3, -4]), told([-70.0, -8, 9])
    assert (signs, other_signs) == ([0, 1, 1], [1, 0, 0])
    assert requests == other_requests
    assert len(requests) == 2  # the computation as a whole, and the end
