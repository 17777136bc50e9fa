"""The script of a prediction: the miner names records by ID, in any number of batches."""

from collections.abc import Callable, Sequence
from functools import partial

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import RefusedError
from ppdt_core.jobs.rpcs import Rpc
from ppdt_party.inference.predictor import Predictor
from ppdt_party.oversight.agreement import consent
from ppdt_party.runs.opening import open_model
from ppdt_party.runs.participant import DiscreetRefusalError, Participant, Script
from ppdt_party.site.warnings import count_for_miner


def predict(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, piece = open_model(me)
    if piece and not me.gate.allows_trained_ids:
        me.gate.load_trained_ids(piece)
    on_shares = me.job.uses_shares_of_model
    if piece and piece.by_sampling:  # If it is horizontal, each owner knows all its numbers.
        on_shares = me.job.predicts_on_shares
    engine = me.new_engine(roster) if on_shares else None
    predictor = Predictor(me.link, engine, me.site, piece, me.job) if piece else None
    table = predictor.table if predictor else None
    refuse_trained_ids = me.gate.record_check(table.id_format if table else None)

    while True:
        call = yield Rpc.PREDICT
        ids = list(call.step.ids)
        if predictor:  # A dealer without a table is not told the IDs.
            consent(me.link, roster.owners, ids)
        # The charge comes first, because even a refusal shows that an ID was trained on. An empty
        # batch costs one row, because its answer still names the classes.
        me.charge_together(max(len(ids), 1))
        refusal = _refusal(refuse_trained_ids, ids)
        # Stopping here would show the other parties that this one has some of these records. On
        # shares it can go on instead, and have the holders blank the whole answer unawares.
        if refusal and not me.job.predicts_on_shares:
            raise refusal
        me.consent()
        me.among_owners(engine, partial(_answer, me, predictor, ids, refuses=bool(refusal)))
        if refusal:
            raise DiscreetRefusalError(refusal.cause, fix=refusal.fix, shareable=refusal.shareable)


def _refusal(check: Callable[[Sequence[str]], bool], ids: list[str]) -> RefusedError | None:
    try:
        check(ids)
    except RefusedError as refusal:
        return refusal
    return None


def _answer(me: Participant, predictor: Predictor | None, ids: list[str], *, refuses: bool) -> None:
    assert predictor, "every owner has a piece"
    reply = predictor.predict(ids, refuses=refuses)
    if refuses:
        return
    warnings = predictor.table.warnings if predictor.table else ()
    me.notes += count_for_miner(me.site.name, "prediction_table", warnings)
    row = me.link.applicable(catalogue.uses.PARTIAL_PREDICTIONS, catalogue.uses.PREDICTIONS)
    me.answer(row, reply)
