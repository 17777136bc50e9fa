"""The script of a prediction: the miner names records by ID, in any number of batches."""

from functools import partial

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_party.inference.predictor import Predictor
from ppdt_party.oversight.agreement import consent
from ppdt_party.runs.opening import open_model
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.site.warnings import count_for_miner


def predict(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, piece = open_model(me)
    if piece and not me.site.policy.predict_training_ids:
        me.gate.load_trained_ids(piece)
    engine = me.new_engine(roster) if me.job.predicts_on_shares else None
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
        refuse_trained_ids(ids)
        me.consent()
        me.among_owners(engine, partial(_answer, me, predictor, ids))


def _answer(me: Participant, predictor: Predictor | None, ids: list[str]) -> None:
    assert predictor, "every owner has a piece"
    warnings = predictor.table.warnings if predictor.table else ()
    me.notes += count_for_miner(me.site.name, "prediction_table", warnings)
    row = me.link.applicable(
        catalogue.prediction.PARTIAL_PREDICTIONS, catalogue.prediction.PREDICTIONS
    )
    me.answer(row, predictor.predict(ids))
