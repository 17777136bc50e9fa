"""Rounds and bytes, which unlike time are the same on every machine."""

import numpy as np
import pytest

from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_party.mpc.link import Hidden
from ppdt_party.runs.participant import Participant
from ppdt_party.splitting import layout
from tests.support.federation import federation, mixed
from tests.support.reference import assert_same_tree
from tests.support.tables import table_from

UNPRUNED = TrainingOptions(pruning="none")


def with_codes(codes, below_root):
    """The code matters most, but with `below_root` only in one half of the table."""
    rng, rows = np.random.default_rng(0), []
    for n in range(codes * 24):
        code, half, x = n % codes, n // codes % 2, int(rng.integers(0, 4))
        is_yes = (below_root and half) or (code % 2 == 0) != (x == 0 and code < 60)
        cells = [None if n % 97 == 0 else f"c{code}", "pq"[half], x]
        rows.append((*cells, "maybe" if below_root and half else "yes" if is_yes else "no"))
    return table_from(["code", "half", "x", "class"], rows, ["x"])


def dealt_bytes(sites):
    return sum(map(len, sites.received("p2", Hidden.DEALT)))


@pytest.mark.parametrize(
    ("partition", "parties", "below_root", "is_left_out"),
    [
        pytest.param("horizontal", 3, False, True, marks=pytest.mark.slow),
        ("horizontal", 3, True, True),
        ("vertical", 3, False, True),
        # These dealers do not follow the tree, and must not learn what was tested.
        pytest.param("horizontal", 2, True, False, marks=pytest.mark.slow),
        ("vertical", 3, True, False),
    ],
)
def test_a_wide_column_is_not_scored_below_its_own_test(
    partition, parties, below_root, is_left_out, monkeypatch
):
    table = with_codes(120, below_root)
    expected = as_json(plain.train(table, UNPRUNED))
    assert expected["column"] == ("half" if below_root else "code")
    sizes = []
    for wide in (100, 1000):
        monkeypatch.setattr("ppdt_party.splitting.batches._WIDE", wide)
        sites = federation(table, partition, parties)
        assert_same_tree(as_json(sites.train(UNPRUNED)), expected)
        sizes.append(dealt_bytes(sites))
    assert sizes[0] < sizes[1] / 2 if is_left_out else sizes[0] == sizes[1]


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_a_level_of_several_batches_reports_its_progress(partition, monkeypatch):
    reported = []
    monkeypatch.setattr(layout, "COUNTS_PER_BATCH", 1)
    monkeypatch.setattr(Participant, "report", lambda me, n: reported.append((me.link.me, n)))
    table = table_from(
        ["a", "b", "class"],
        [(a, b, b * (a == "p") or a) for a in "pq" for b in "uvw"] * 3 + [("q", "u", "z")] * 3,
    )
    federation(table, partition, 2).train(UNPRUNED)
    assert ("p1", 50) in reported


def test_a_level_with_missing_values_takes_at_most_80_rounds():
    sites = federation(mixed(), "horizontal")
    sites.train(TrainingOptions(max_depth=0))
    fixed = max(reply.rounds for reply in sites.replies)
    sites.train(TrainingOptions(max_depth=2), overwrite=True)
    assert 40 < (max(reply.rounds for reply in sites.replies) - fixed) / 2 <= 80
