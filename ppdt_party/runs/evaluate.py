"""The script of an evaluation: a stored model is scored on the parties' held-out tables."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition
from ppdt_core.metrics.tally import Sums
from ppdt_core.model.prediction import Router
from ppdt_core.tables.design_effect import pooled_step
from ppdt_core.tables.keys import Key
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.figures.shared_tally import SharedSums
from ppdt_party.inference import evaluation, own_figures
from ppdt_party.inference.boosted_evaluation import BoostedScoring
from ppdt_party.inference.handover import Handover
from ppdt_party.inference.shared_evaluation import (
    Scoring,
    columns_to_match,
    of_aligned,
    of_anonymous,
)
from ppdt_party.inference.tree_evaluation import TreeScoring
from ppdt_party.matching.alignment import Matcher, agree_on_ids, require_some
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.evaluate_sites import evaluate_sites
from ppdt_party.runs.figures import (
    conclude,
    of_enough_rows,
    own_design,
    reply_with,
    too_few_rows,
    with_design,
)
from ppdt_party.runs.opening import open_model
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.ids import index_of
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.warnings import count_for_miner


class _Result(NamedTuple):
    reply: wire.StepReply
    for_steward: Sums | None  # at a party that has the class
    trained_on: bool = False  # whether the matching found rows that the model was trained on


def evaluate(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    site, job = me.site, me.job
    roster, piece = open_model(me)
    if job.partition is Partition.HORIZONTAL:
        yield from evaluate_sites(me, roster, piece)
        return
    if job.predicts_on_shares:
        me.require_holders(roster)
    held_out, trained_on = None, False
    if piece:
        roster, held_out, trained_on = _read_held_out(me, roster, piece)
    _require_quotas(me, roster)
    me.consent()
    # An engine sends seeds as it starts, so it waits until every party has consented.
    engine = me.new_engine(roster) if job.predicts_on_shares else None

    yield Rpc.EVALUATE
    me.charge_run(held_out)
    if piece is None or held_out is None:
        _deal(me, engine)
        return
    matcher = me.matcher(roster, engine)
    if engine and job.hides_ids:
        result = _of_hidden_matches(me, matcher, engine, piece, held_out.table())
    else:
        result = _of_open_matches(me, matcher, piece, held_out.table())

    if result.for_steward:
        own_figures.keep_evaluation(site, job, piece.forest.classes, result.for_steward)
    me.notes += count_for_miner(site.name, "holdout_table", held_out.outline.warnings)
    if trained_on or result.trained_on:
        me.notes.append(evaluation.flattery(site.name))
    me.answer(catalogue.uses.CONFUSION, result.reply)


def _fewest_rows(piece: Piece, roster: Roster) -> int:
    """That a vertical evaluation may count."""
    return max(evaluation.floor_for(piece, roster.floor), roster.least_overlap[0])


def _read_held_out(me: Participant, roster: Roster, piece: Piece) -> tuple[Roster, Dataset, bool]:
    """The roster for matching, the held-out table, and whether some of it was trained on.

    Under open matching that is not known yet.
    """
    me.gate.load_trained_ids(piece)
    held_out = evaluation.held_out(me.site, piece)
    me.gate.admit_held_out(held_out)
    evaluation.require_as_in_training(
        me.site, piece, held_out, evaluation.floor_for(piece, roster.floor)
    )
    # Vertical rows are matched in memory, so a table that is in place is fetched.
    held_out = LoadedTable(held_out.table())
    roster = agree_on_ids(me.link, roster, held_out.outline)
    index_of(me.site.name, held_out.table(), roster.id_order)  # A bad ID must cost nothing.
    if me.job.hides_ids:
        evaluation.require_common_classes(
            me.site.name, piece, held_out.table(), evaluation.floor_for(piece, roster.floor)
        )
        # This party will not learn which of its rows are used, so it checks them all.
        return roster, held_out, _was_trained_on(me, held_out.table())
    return roster, held_out, False


def _was_trained_on(me: Participant, table: Table, rows: NDArray[np.intp] | None = None) -> bool:
    """Whether the model knows any of these vertical records or their people. It may refuse them."""
    has_records = me.gate.record_check(Key.of(table))(row_ids(table, rows))
    return has_records or me.gate.check_people(table, rows)


def _require_quotas(me: Participant, roster: Roster) -> None:
    """Stop unless this party can afford the evaluation, and the fewest rows that could match."""
    me.gate.require_quota(1)
    fewest_rows, _ = roster.least_overlap
    me.gate.require_quota(fewest_rows, "predicted_rows")


def _deal(me: Participant, engine: Engine | None) -> None:
    """The part of a dealer without a table. It keeps in step with either kind of matching."""
    me.among_owners(engine, lambda: None)  # The owners match their rows.
    me.charge_together(0, "predicted_rows")
    me.consent()
    me.among_owners(engine, lambda: None)  # The owners score the matched rows.


def _of_open_matches(me: Participant, matcher: Matcher, piece: Piece, table: Table) -> _Result:
    """The owners know their common records, and take those through the model."""
    engine, floor = matcher.engine, evaluation.floor_for(piece, matcher.roster.floor)
    scoring = _scoring(engine, piece, table, floor) if engine else None
    common = me.among_owners(engine, lambda: matcher.count(table))
    assert common is not None
    require_some(common.size)
    me.charge_together(common.size, "predicted_rows")
    rows = common.rows()
    trained_on = _was_trained_on(me, table, rows)
    me.consent()

    if engine and scoring:
        least = _fewest_rows(piece, matcher.roster)
        result = _opened(me, engine, piece, table, least, lambda: of_aligned(engine, scoring, rows))
    else:
        result = _by_handing_over(me, matcher.roster, piece, table, rows)
    return result._replace(trained_on=trained_on)


def _of_hidden_matches(
    me: Participant, matcher: Matcher, engine: Engine, piece: Piece, table: Table
) -> _Result:
    """The holders take the anonymous common records through the model."""
    scoring = _scoring(engine, piece, table, evaluation.floor_for(piece, matcher.roster.floor))
    columns = columns_to_match(scoring, table.rows)
    slots = engine.among_owners(lambda: matcher.hide(table, columns))
    assert slots is not None
    me.charge_together(slots.size, "predicted_rows")
    me.consent()

    least = _fewest_rows(piece, matcher.roster)
    return _opened(me, engine, piece, table, least, lambda: of_anonymous(scoring, slots))


def _scoring(engine: Engine, piece: Piece, table: Table, floor: int) -> Scoring:
    if piece.forest.is_boosted:
        return BoostedScoring(engine, piece, table, floor)
    return TreeScoring(engine, piece.forest, table, floor)


def _by_handing_over(
    me: Participant, roster: Roster, piece: Piece, table: Table, rows: NDArray[np.intp]
) -> _Result:
    """A tree of the commutative protocol.

    Its class owner gets all the rows' probabilities, and each party's `own_design`.
    """
    predictor = Handover(me.link, piece.forest, Router(piece.forest, table), me.job)
    tally = evaluation.by_columns(me.site.name, predictor, piece, table, rows)
    own, row = own_design(me.job, LoadedTable(table)), catalogue.uses.RECORD_PATHS
    if tally is None:
        me.link.tell([piece.forest.class_owner or ""], row, own)
        return _Result(wire.StepReply(), None)
    others = (party for party in roster.owners if party != me.site.name)
    step = pooled_step([own, *(me.link.learn(party, row, tuple[int, int]) for party in others)])
    sums = Sums.of([tally], evaluation.floor_for(piece, roster.floor)).with_design(step)
    least = _fewest_rows(piece, roster)
    if least > 1 and sums.totals[-1, 0] < least:
        raise too_few_rows(least)
    for_miner = sums if me.job.gives_scores else Sums(sums.confusion)
    return _Result(reply_with(for_miner, piece.forest.classes), sums)


def _opened(
    me: Participant,
    engine: Engine,
    piece: Piece,
    table: Table,
    least: int,
    score: Callable[[], SharedSums | None],
) -> _Result:
    """The owners `score` their common rows. The class owner gets the same figures as the miner."""
    design = own_design(me.job, LoadedTable(table))
    sums = engine.among_owners(
        lambda: with_design(engine, of_enough_rows(engine, score(), least), *design)
    )
    owner = piece.forest.class_owner or ""
    classes = piece.forest.classes if me.site.name == owner else ()
    return _Result(*conclude(me, engine, sums, classes, shown_to=[owner]))
