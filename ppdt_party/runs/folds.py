"""Doing the parts of a validation at once, in the rounds of one: above all, its models.

Each model has a strand of the link, and an engine of its own with fresh seeds and transfers. So the
models share the loaded rows and their point functions, but never a mask.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.growing import Model, grow_to_the_end
from ppdt_party.runs.participant import Participant, Result, Script
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold, Grown, Loaded, NoTable


class FoldModel(NamedTuple):
    """One of the models that a validation grows."""

    number: int  # among them all, from 1
    load: Callable[[], Loaded]  # It does its work once, for all the models on the same columns.
    fold: Fold
    is_charged: bool  # False if the job's own charge or a fold's covers it


def grow_together(
    me: Participant,
    roster: Roster,
    engine: Engine,
    models: Sequence[FoldModel],
    journal_of: Callable[[int], Journal],
) -> Script[list[Grown]]:
    """As `growing.grow`, but each of the miner's steps advances all the `models`.

    Each discloses what it would alone, and all are charged before any begins.
    """
    yield Rpc.LOAD_ROWS
    tables = engine.among_owners(lambda: [each.load() for each in models])
    if runs := sum(each.is_charged for each in models):
        me.charge_together(runs)

    def start(link: Link, model: FoldModel, table: Loaded) -> Model:
        own_engine = me.new_engine(roster, link)
        # The models move at about one pace, so the first one's progress stands for them all.
        report = me.report if model is models[0] else lambda _: None
        journal = journal_of(model.fold.number)
        growing = own_engine.among_owners(
            lambda: table.without(model.fold, own_engine, report).new_model(journal)
        )
        return Model(own_engine, growing or NoTable())

    with closing(me.strands([each.number for each in models])) as strands:
        parts = zip(strands.links, models, tables or [NoTable()] * len(models), strict=True)
        started = strands.run([partial(start, *each) for each in parts])
        me.answer(catalogue.training.SHAPE, wire.StepReply(models=len(models)))
        return (yield from grow_to_the_end(me, started, strands.run))


def spread(
    me: Participant,
    roster: Roster,
    engine: Engine,
    at_once: int,
    work: Sequence[Callable[[Engine], Result]],
) -> list[Result | None]:
    """Every party calls this. The owners do each piece of `work`, up to so many `at_once`.

    A piece may use only the engine that it is given.
    """
    count, results = min(at_once, len(work)), dict[int, Result | None]()
    if count == 1:
        return [engine.among_owners(partial(each, engine)) for each in work]

    def do_part(first: int, link: Link) -> None:
        own_engine = me.new_engine(roster, link)
        for place in range(first, len(work), count):
            results[place] = own_engine.among_owners(partial(work[place], own_engine))

    with closing(me.strands(range(1, count + 1))) as strands:
        strands.run([partial(do_part, *each) for each in enumerate(strands.links)])
    return [results[place] for place in range(len(work))]
