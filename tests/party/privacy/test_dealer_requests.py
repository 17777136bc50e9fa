"""The dealer's requests, arguments included, follow from the public sizes and the trees' shapes."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.table import Table
from ppdt_party.matching.slots import SetSize, padded_size
from ppdt_party.mpc.dealer.engine import DealerEngine
from ppdt_party.mpc.link import Link
from tests.support import predicting
from tests.support.federation import Federation, with_ids
from tests.support.tables import table_from

COMMON = 60


def world(extra_rows, *, mirrored):
    """Two parties with the same sizes whatever the arguments, and trees of the same shapes.

    Each party has so many `extra_rows` that the other lacks. If `mirrored`, the classes are
    swapped, and another column and cut are the ones that predict them.
    """
    tables = []
    for party, extra in enumerate(extra_rows):
        rows = np.arange(COMMON + extra)
        useful, useless = rows % 3, rows // 3 % 3
        label = np.where(useful < 1 + mirrored, *["no", "yes"][:: -1 if mirrored else 1])
        if party == 0:
            columns = {"x": useless, "y": useful} if mirrored else {"x": useful, "y": useless}
        else:
            columns = {"z": rows // 9 % 2}
        cells = zip(*(each.tolist() for each in (*columns.values(), label)), strict=True)
        table = table_from([*columns, "class"], list(cells), list(columns))
        ids = [str(row) if row < COMMON else f"{party} {row}" for row in rows]
        tables.append(with_ids(table if party else replace(table, label=None), ids))
    return Federation(tables, "vertical")


def requests_of(monkeypatch, federation, options):
    found, request = {}, DealerEngine._request
    jobs = {
        "train": lambda: federation.train(options),
        "evaluate": lambda: predicting.opened(federation, "evaluate", scores=True).run.step(
            Rpc.EVALUATE
        ),
    }
    if options.boost:
        jobs["predict"] = lambda: predicting.predict(
            federation, ["1", "0 62", "1 70"], explain=True
        )
        jobs["importance"] = lambda: predicting.opened(federation, "importance").run.step(
            Rpc.IMPORTANCE
        )
    for name, run in jobs.items():
        sent = found[name] = []

        def record(engine, asked, sent=sent):
            sent.append(asked)
            request(engine, asked)

        with monkeypatch.context() as patch:
            patch.setattr(DealerEngine, "_request", record)
            run()
    return found


@pytest.mark.parametrize(
    "settings",
    [
        {},
        pytest.param({"min_branch": 1}, marks=pytest.mark.slow),
        pytest.param({"boost": 1, "max_depth": 1}, marks=pytest.mark.slow),
    ],
    ids=["one tree", "no floor", "boosted"],
)
def test_two_hidden_matchings_of_the_same_sizes_send_the_dealer_the_same(monkeypatch, settings):
    options = TrainingOptions(**{"match": "hidden", "min_branch": 5} | settings)
    # One tree's holders may know each node's number of rows, so there the cut must not differ.
    worlds = world((3, 40), mirrored=False), world((150, 1), mirrored="boost" in settings)

    first, second = (requests_of(monkeypatch, each, options) for each in worlds)

    public = (each.public for request in first["train"] for each in request.arguments.values())
    assert str(COMMON) in str(list(public))  # so the arguments are recorded, and not only the names
    for job, requests in first.items():
        assert requests == second[job], job


def test_an_owner_tells_only_a_round_number_of_ids(monkeypatch):
    told = []
    monkeypatch.setattr(Link, "observe", lambda _, row, value: told.append(value))
    federation = world((3, 200), mirrored=False)
    federation.open("overlap")

    assert federation.step(Rpc.INTERSECTION_SIZE).sizes.rows == COMMON
    assert {each.ids for each in told if isinstance(each, SetSize)} == {256, 512}


@pytest.mark.slow
def test_padding_does_not_count_as_rows_in_j48s_rule_for_many_categories():
    """Nine categories are many for twenty rows, and would not be for a padded table."""
    rows = [
        (f"a{k % 9}", f"b{k % 9 < 4 or k == 4}", "yes" if k % 9 < 4 else "no") for k in range(20)
    ]
    table = table_from(["a", "b", "class"], rows)
    first = with_ids(Table(20, table.features[:1], None), list(map(str, range(20))))
    second = replace(table, features=table.features[1:]).at(np.arange(21) % 20)
    federation = Federation([first, with_ids(second, list(map(str, range(21))))], "vertical")
    options = TrainingOptions(match="hidden", pruning="none")

    found = next(federation.train(options).tests())

    assert found.column == next(plain.train(table, options).tests()).column == "b"


def test_rounding_adds_little_to_a_large_set():
    sizes = (0, 1, 256, 257, 4_096, 4_097, 1_000_000, 1 << 20)
    expected = [256, 256, 256, 512, 4_096, 4_608, 1_048_576, 1_048_576]
    assert list(map(padded_size, sizes)) == expected
