"""The script of an evaluation: a stored model is scored on the parties' held-out tables."""

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition, Protocol
from ppdt_core.metrics.tally import Sums, Tally
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table
from ppdt_party.inference import anonymous_evaluation, evaluation, own_figures
from ppdt_party.inference.predictor import across_parties
from ppdt_party.matching.alignment import Matcher, require_one_id_format, require_some
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.figures import Tallied, conclude
from ppdt_party.runs.opening import open_model
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.warnings import count_for_miner


def evaluate(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    site, job = me.site, me.job
    roster, piece = open_model(me)
    matches_on_shares = job.aligns_rows and job.training.protocol is Protocol.SHARES
    engine = me.new_engine(roster) if job.predicts_on_shares or matches_on_shares else None
    held_out, trained_on = None, False
    if piece:
        held_out, trained_on = _read_held_out(me, roster, piece)
    _charge(me, roster)

    yield Rpc.EVALUATE
    if piece is None or held_out is None:
        _deal(me, engine)
        return
    matcher = me.matcher(roster, engine)
    shown_to = []
    if job.partition is Partition.HORIZONTAL:
        tallied = Tallied(
            [evaluation.by_rows(piece, held_out)], piece.forest.classes, roster.owners
        )
    elif engine and job.hides_ids:
        tallied = _tally_hidden_matches(me, matcher, engine, piece, held_out.table())
        shown_to = [piece.forest.class_owner or ""]
    else:
        tallied, trained_on = _tally_open_matches(me, matcher, piece, held_out.table())
    reply, joint = conclude(me, tallied, shown_to)

    if tallied.classes:
        own_figures.keep_evaluation(
            site, job, piece.forest.classes, joint or Sums.of(tallied.tallies)
        )
    me.notes += count_for_miner(site.name, "holdout_table", held_out.outline.warnings)
    if trained_on:
        me.notes.append(
            f"Going by their IDs, the model was trained on some of {site.name}'s held-out rows. "
            "If so, these figures flatter it."
        )
    me.answer(catalogue.evaluation.CONFUSION, reply)


def _read_held_out(me: Participant, roster: Roster, piece: Piece) -> tuple[Dataset, bool]:
    """The held-out table, and whether the model is already known to be trained on some of it."""
    me.gate.load_trained_ids(piece)
    held_out = evaluation.held_out(me.site, piece)
    if me.job.partition is Partition.HORIZONTAL:
        return held_out, me.gate.allow_held_out(held_out)
    # Vertical rows are matched in memory, so a table that is in place is fetched.
    held_out = LoadedTable(held_out.table())
    require_one_id_format(me.link, roster, held_out.id_format)
    if me.job.hides_ids:
        # This party will not learn which of its rows are used, so it checks them all.
        return held_out, me.gate.record_check(held_out.id_format)(row_ids(held_out.table()))
    return held_out, False


def _charge(me: Participant, roster: Roster) -> None:
    """Charge the evaluation, unless some party could not afford even the fewest matched rows."""
    me.gate.require_quota(1)
    if me.job.aligns_rows:
        fewest_rows, _ = roster.least_overlap
        me.gate.require_quota(fewest_rows, "predicted_rows")
    me.consent()
    me.gate.charge(1)


def _deal(me: Participant, engine: Engine | None) -> None:
    """The part of a dealer without a table. It keeps in step with either `_tally` function."""
    me.among_owners(engine, lambda: None)  # The owners match their rows.
    me.charge_together(0, "predicted_rows")
    me.consent()
    me.among_owners(engine, lambda: None)  # The owners score the matched rows.


def _tally_open_matches(
    me: Participant, matcher: Matcher, piece: Piece, table: Table
) -> tuple[Tallied, bool]:
    """Predict the common records as a prediction would. Only the class owner gets a tally.

    Also returns whether the model was trained on any of those records.
    """
    common = me.among_owners(matcher.engine, lambda: matcher.count(table))
    assert common is not None
    require_some(common.size)
    me.charge_together(common.size, "predicted_rows")
    rows = common.rows()
    trained_on = me.gate.record_check(table.id_format)(row_ids(table, rows))
    me.consent()

    def score() -> Tally | None:
        predictor = across_parties(me.link, matcher.engine, piece, table, me.job)
        return evaluation.by_columns(me.site.name, predictor, piece, table, rows)

    tally = me.among_owners(matcher.engine, score)
    if tally is None:
        return Tallied([], classes=(), adders=()), trained_on
    return Tallied([tally], piece.forest.classes, adders=[me.site.name]), trained_on


def _tally_hidden_matches(
    me: Participant, matcher: Matcher, engine: Engine, piece: Piece, table: Table
) -> Tallied:
    """The holders take the anonymous common records through the model, and each gets a tally."""
    columns = anonymous_evaluation.own_columns(me.site.name, piece, table)
    slots = engine.among_owners(lambda: matcher.hide(table, columns))
    assert slots is not None
    me.charge_together(slots.size, "predicted_rows")
    me.consent()
    tally = engine.among_owners(lambda: anonymous_evaluation.tally_matched(engine, piece, slots))
    is_class_owner = me.site.name == piece.forest.class_owner
    if tally is None and is_class_owner:
        tally = Tally(
            len(piece.forest.classes)
        )  # It is empty, and only gives the sums their shape.
    return Tallied(
        tallies=[tally] if tally else [],
        classes=piece.forest.classes if is_class_owner else (),
        adders=engine.holders,
    )
