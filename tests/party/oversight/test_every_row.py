"""Every kind of job, run for real. Together they must use every row."""

import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_core.errors import DataError
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.row_ids import row_ids
from ppdt_party.mpc.link import THE_MINER, Link
from ppdt_party.oversight.outlet import Outlet
from tests.support.federation import Federation, by_columns, federation, with_ids
from tests.support.tables import table_from

ROWS = 45


def table():
    """The largest branch of its tree has a test, so subtree raising has something to try."""
    rows = []
    for n in range(ROWS):
        a, x = min(n % 4, 2), n // 4 % 3
        rows.append((f"a{a}", n, x, "k" if a == 0 else "l" if a == 1 or x == 0 else "m"))
    return with_ids(
        table_from(["a", "n", "x", "class"], rows, ["n", "x"]), list(map(str, range(ROWS)))
    )


def unequal_columns():
    """p3 deals. It and p2 have the class, and one of p1's IDs differs, so they are matched."""
    first, *others = by_columns(table(), 3, class_at=(1, 2))
    ids = row_ids(first)
    return Federation([with_ids(first, ["stranger", *ids[1:]]), *others], "vertical")


def train_and_use(sites, options):
    sites.train(options)
    model = {"model": "m", "model_run": sites.piece("p1").run, "training": options}
    for flags in ({}, {"explain": True}, {"unknown_as_missing": True}):
        sites.open("predict", **model, **flags)
        aims = [0, 0, 0] if "explain" in flags else []  # towards the first class
        sites.step(Rpc.PREDICT, ids=["1", "2", "nobody"], aims=aims)
    for scores in (False, True):
        sites.open("evaluate", **model, scores=scores)
        sites.step(Rpc.EVALUATE)
    if options.boost and sites.partition == "vertical":
        sites.open("importance", **model)
        sites.step(Rpc.IMPORTANCE)
    sites.open("export", **model)
    sites.run.export()


def run_every_kind_of_job():
    for model in ({"pruning": "raise"}, {"boost": 1, "max_depth": 2}):
        options = TrainingOptions(max_bins=8, **model)
        by_rows = federation(table(), "horizontal")
        train_and_use(by_rows, options)
        by_rows.validate(options, by_site=True)
        by_rows.describe()
        for match in ("open", "hidden"):
            options = TrainingOptions(max_bins=8, match=match, **model)
            train_and_use(sites := unequal_columns(), options)
            sites.validate(options, folds=2)
    train_and_use(unequal_columns(), TrainingOptions(pruning="raise", protocol="commutative"))

    for sites in (
        federation(table(), "horizontal", 2),
        Federation(by_columns(table(), 2), "vertical"),
    ):
        sites.union("a")
        sites.open("overlap")
        sites.step(Rpc.INTERSECTION_SIZE)

    mislabelled = Federation(by_columns(table(), 2), "horizontal")
    mislabelled.open("check")
    with pytest.raises(DataError, match="columns differ"):
        mislabelled.step(Rpc.SECURE_UNION)


@pytest.mark.slow
def test_every_row_is_sent_and_is_received_under_its_own_name(monkeypatch):
    sent, learned, check = set(), set(), Outlet.check

    def recording_check(outlet, step, receiver, size):
        check(outlet, step, receiver, size)
        if isinstance(step, Disclosure):
            sent.add((receiver, step))

    monkeypatch.setattr(Outlet, "check", recording_check)
    monkeypatch.setattr(Link, "observe", lambda link, row, _: learned.add((link.me, row)))

    run_every_kind_of_job()

    unused = set(catalogue.ROWS) - {row for _, row in sent}
    assert [catalogue.NAMES[row] for row in unused] == []
    assert learned == {(to, row) for to, row in sent if to not in ("miner", THE_MINER)}
