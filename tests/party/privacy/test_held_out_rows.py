"""What a holder without the class sees of the rows that one vertical tree is scored on.

It was once shown each held-out row's branches and class, in a shuffled list. A rare path at its own
tests named the row, and so gave away that person's membership and class. Each test now changes the
held-out rows' secrets, and requires the holder's view to stay the same up to a shuffle. It then
opens the branches or the classes again, to show that the comparison would notice.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.sampling import Dice
from ppdt_core.metrics.folds import fold_keys
from ppdt_party.figures import shared_tree
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.oversight.agreement import Introduction
from ppdt_party.runs.steps import Steps
from tests.support.evaluating import evaluate
from tests.support.federation import Federation, with_ids
from tests.support.tables import table_from

slow = pytest.mark.slow
ROWS, SEED = 120, 3
IDS = np.array([f"person {k:03}" for k in range(ROWS)])


def people(seed):
    """The telecom p1 has the calls, some of which are missing. The bank p2 has the rest."""
    rng = np.random.default_rng(seed)
    calls, grade = rng.integers(0, 6, ROWS), rng.integers(0, 2, ROWS)
    defaults = calls + 2 * grade + rng.logistic(size=ROWS) / 3 > 3.5
    cells = [
        (None if k % 15 == 0 else int(calls[k]), f"g{grade[k]}", "yes" if defaults[k] else "no")
        for k in range(ROWS)
    ]
    table = with_ids(table_from(["calls", "grade", "class"], cells, ["calls"]), IDS.tolist())
    return (
        replace(table, features=table.features[:1], label=None),
        replace(table, features=table.features[1:]),
    )


def in_any_order(value):
    if isinstance(value, np.ndarray):
        return np.sort(value, axis=-1).tolist()
    return list(map(in_any_order, value)) if isinstance(value, list | tuple) else value


def views_of(job):
    """All that p1 and the dealer learn, as {party: {part: what it learns there}}.

    A part is a phase and a strand. The phases begin at `Agree`, `LoadRows` and `Evaluate`.
    The parties' agreement is left out, because it has each run's fresh nonces.
    """
    views, take = defaultdict(lambda: defaultdict(list)), Steps.take
    phases = defaultdict(lambda: Rpc.AGREE)

    def observe(link, row, value):
        has_nonce = row is catalogue.general.STATUS and isinstance(value, Introduction | str)
        if link.me != "p2" and not has_nonce:
            views[link.me][phases[link.me], link.strand].append((row, in_any_order(value)))

    def taking(steps, rpc, *arguments):
        if rpc in (Rpc.LOAD_ROWS, Rpc.EVALUATE):
            phases[steps.me.site.name] = rpc
        return take(steps, rpc, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Link, "observe", observe)
        patch.setattr(Steps, "take", taking)
        return job(), views


def open_to_p1(monkeypatch, what):
    """Have the holders open each row's "branches" or "classes" again."""
    for kind in (shared_tree._WholeRows, shared_tree._DividedRows):

        def leaking(tree, bits, is_class, add_rows=kind.add_rows):
            secret = bits if what == "branches" else is_class
            reveal(tree._engine, catalogue.general.STATUS, ["p1"], secret)
            add_rows(tree, bits, is_class)

        monkeypatch.setattr(kind, "add_rows", leaking)


@pytest.mark.parametrize(
    ("match", "floor"),
    [("hidden", 5), pytest.param("hidden", 1, marks=slow), pytest.param("open", 5, marks=slow)],
)
def test_an_evaluation_shows_no_membership_branch_or_class(match, floor, monkeypatch):
    sites = Federation(people(0), "vertical")
    model = sites.train(TrainingOptions(match=match, min_branch=floor, max_depth=2))
    assert {test.party for test in model.tests()} == {"p1", "p2"}
    telecom, _ = people(1)

    def seen(seed):
        """The bank has other grades and classes and, in a hidden matching, other customers."""
        customers = np.random.default_rng(seed if match == "hidden" else 0).permutation(ROWS)[:60]
        bank = with_ids(people(seed)[1].at(customers), IDS[customers].tolist())
        sites.tables = {"p1": telecom, "p2": bank}
        return views_of(lambda: evaluate(sites))

    (figures, views), (other_figures, other_views) = seen(2), seen(3)
    assert figures.confusion != other_figures.confusion
    assert views["p1"] == other_views["p1"]
    assert views["dealer"] == other_views["dealer"] != {}

    open_to_p1(monkeypatch, "branches")
    assert seen(2)[1]["p1"] != seen(3)[1]["p1"]


@slow
@pytest.mark.parametrize(("match", "floor"), [("hidden", 5), ("open", 1)])
def test_a_validation_shows_no_held_out_branch_or_class(match, floor, monkeypatch):
    options = TrainingOptions(match=match, min_branch=floor, max_depth=2)
    telecom, bank = people(0)
    is_held = Dice(fold_keys(SEED), ROWS, IDS.tolist()).folds(2) == 0

    def seen(bank):
        """The first fold's part, and the figures'. The second fold trains on the changed rows."""
        sites = Federation([telecom, bank], "vertical", seed=SEED)
        _, views = views_of(lambda: sites.validate(options, folds=2))
        wanted = [(Rpc.LOAD_ROWS, 0), (Rpc.LOAD_ROWS, 1), *((Rpc.EVALUATE, k) for k in range(3))]
        return {party: {part: views[party][part] for part in wanted} for party in ("p1", "dealer")}

    def with_first_value(column):
        return replace(column, codes=np.where(is_held, 0, column.codes).astype(np.int32))

    changed = replace(
        bank, features=(with_first_value(bank.features[0]),), label=with_first_value(bank.label)
    )
    views = seen(bank)
    assert all(parts[Rpc.LOAD_ROWS, 1] for parts in views.values())
    assert views == seen(changed)

    open_to_p1(monkeypatch, "classes")
    assert seen(bank)["p1"] != seen(changed)["p1"]
