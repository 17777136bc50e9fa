"""The steps of an evaluation, after `Agree`."""

from collections.abc import Sequence

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.learning.options import Partition
from ppdt_core.metrics.tally import Sums, Tally
from ppdt_core.model.stored import Piece
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference import anonymous_evaluation, evaluation, own_figures
from ppdt_party.inference.predictor import across_parties
from ppdt_party.matching.alignment import Matcher, require_one_id_format, require_some
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.sums import open_sum
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.participant import Participant, Rpc, Script
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.warnings import count_for_miner


def evaluate(
    me: Participant, roster: Roster, engine: Engine | None, piece: Piece | None
) -> Script[None]:
    site, horizontal = me.site, me.job.partition is Partition.HORIZONTAL
    held, trained_on = evaluation.held_out(site, piece) if piece else None, False
    if held and horizontal:
        trained_on = me.gate.allow_held_out(held)
    elif held:
        held = LoadedTable(held.table())  # rows are matched, so those in place are fetched
        require_one_id_format(me.link, roster, held.id_format)
        if me.job.hides_ids:  # it will not know which rows are used
            trained_on = me.gate.record_check(held.id_format)(row_ids(held.table()))
    me.gate.allow_evaluation(0 if horizontal else roster.least_overlap[0])
    me.consent()
    me.gate.quotas.charge("evaluations", 1)

    yield Rpc.EVALUATE
    if piece is None or held is None:  # a mere dealer helps to match, and then to score
        with me.among_owners(engine):
            pass
        me.charge("predicted_rows", 0)
        me.consent()
        with me.among_owners(engine):
            return
    matcher = me.matcher(roster, engine)
    if horizontal:
        reply = _conclude(me, piece, roster.owners, evaluation.by_rows(piece, held))
    elif engine and me.job.hides_ids:
        reply = _hidden(me, matcher, engine, piece, held.table())
    else:
        reply, trained_on = _by_name(me, matcher, piece, held.table())
    me.notes += count_for_miner(site.name, "holdout_table", held.outline.warnings)
    if trained_on:
        me.notes.append(
            f"Going by their IDs, the model was trained on some of {site.name}'s held-out rows. "
            "If so, these figures flatter it."
        )
    me.answer(Disclosure.EVALUATION, reply)


def _by_name(
    me: Participant, matcher: Matcher, piece: Piece, table: Table
) -> tuple[wire.StepReply, bool]:
    """Also whether the model was trained on any of the common records."""
    with me.among_owners(matcher.engine):
        common = matcher.count(table)
    require_some(common.size)
    me.charge("predicted_rows", common.size)
    rows = common.rows()
    trained_on = me.gate.record_check(table.id_format)(row_ids(table, rows))
    me.consent()
    with me.among_owners(matcher.engine):
        predictor = across_parties(me.link, matcher.engine, piece, table, me.job)
        tally = evaluation.by_columns(me.site.name, predictor, piece, table, rows)
    return _conclude(me, piece, [me.site.name], tally) if tally else wire.StepReply(), trained_on


def _conclude(me: Participant, piece: Piece, tellers: Sequence[str], own: Tally) -> wire.StepReply:
    part = Sums.of([own])
    own_figures.keep_evaluation(me.site, me.job, piece.classes, part)
    if me.job.scores:
        part = evaluation.pooled_part(me.link, tellers, Disclosure.SCORE_COUNTS, [own])
    reply = evaluation.for_miner(me.link, tellers, part if me.job.scores else part.without_scores())
    reply.values.extend(piece.classes)
    return reply


def _hidden(
    me: Participant, matcher: Matcher, engine: Engine, piece: Piece, table: Table
) -> wire.StepReply:
    link, holders, keeper = me.link, engine.holders, piece.answering or ""
    with me.among_owners(engine):
        slots = matcher.hide(table, anonymous_evaluation.own_columns(link.me, piece, table))
    me.charge("predicted_rows", slots.size)
    me.consent()
    with me.among_owners(engine):
        tally = anonymous_evaluation.tally_matched(engine, piece, slots)
    reply = wire.StepReply()
    if tally:
        part = evaluation.pooled_part(link, holders, Disclosure.HELD_OUT, [tally])
        reply = evaluation.for_miner(
            link, holders, part if me.job.scores else part.without_scores()
        )
    elif link.me == keeper:
        part = Sums.of([Tally(len(piece.classes))])  # only its shape
    else:
        return reply
    whole = Sums(*(open_sum(link, holders, Disclosure.FIGURES, each, [keeper]) for each in part))
    if link.me == keeper:
        own_figures.keep_evaluation(me.site, me.job, piece.classes, whole)
        reply.values.extend(piece.classes)
    return reply
