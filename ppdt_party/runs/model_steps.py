"""The steps of the runs that use a stored model: export, prediction and evaluation.

A dealer without a table has no piece. It takes part only where the holders score the records,
and there it consents wherever the others do.
"""

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Purpose
from ppdt_core.learning.options import Partition, Protocol
from ppdt_core.model.stored import BoostedModel, Piece
from ppdt_party.inference.predictor import Predictor
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.agreement import another_run, consent
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.evaluation_steps import evaluate
from ppdt_party.runs.participant import Participant, Rpc, Script
from ppdt_party.site.warnings import count_for_miner
from ppdt_party.training.journal import drop_checkpoint


def use_model(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    site, job, on_shares = me.site, me.job, me.job.predicts_on_shares
    piece = None if on_shares and not site.has_table else _load_piece(me)
    roster = me.agree(
        has_table=bool(piece),
        has_class=bool(piece and piece.classes),
        model=piece.training_identity if piece else "",
    )
    if piece:
        if lapsed := [party for party in piece.parties if party not in roster.owners]:
            raise ConfigError(
                f"{lapsed[0]} helped to train {job.model}, but now has no table.",
                fix=f"{lapsed[0]}'s steward must put `table` back in party.yaml. Or train again.",
                shareable=True,
            )
        # All have it, so only `Finish` was missed. The miner that trained it may make that up.
        if piece.run in site.models.pending(job.model) and piece.miner == me.miner:
            site.models.adopt(job.model, piece)
            drop_checkpoint(site, job.model, piece.run)
        me.gate.admit_model(piece)
    matches = job.purpose is Purpose.EVALUATE and job.partition is Partition.VERTICAL
    matches &= bool(piece and piece.training.protocol is Protocol.SHARES)
    engine = me.new_engine(roster) if on_shares or matches else None
    if job.purpose is Purpose.PREDICT:
        yield from _predict(me, roster, engine, piece)
    elif job.purpose is Purpose.EVALUATE:
        yield from evaluate(me, roster, engine, piece)
    elif piece:
        yield Rpc.EXPORT
        me.answer(Disclosure.EXPORT, piece.for_miner().model_dump_json(exclude_none=True).encode())


def _load_piece(me: Participant) -> Piece:
    site, job = me.site, me.job
    piece = site.models.of_run(job.model, job.model_run)
    parties = piece.parties
    if job.predicts_on_shares:
        if isinstance(piece, BoostedModel) and piece.holders not in (None, site.holders):
            raise ConfigError(
                f"{job.model} was trained with other holders than {site.name} now names.",
                fix="Put `holders` back as it was, since they keep the leaves. Or train again.",
                shareable=True,
            )
        parties = tuple(dict.fromkeys([*parties, *filter(None, [site.dealer])]))
    stored = piece.run, parties, piece.partition, piece.training.boost
    asked = job.model_run, job.parties, job.partition, job.training.boost
    # The protocol says how an evaluation matches IDs, and so what that discloses.
    other_matching = (
        job.purpose is Purpose.EVALUATE and job.training.protocol != piece.training.protocol
    )
    if stored != asked or other_matching:
        raise another_run(job.model, site.name)
    return piece


def _predict(
    me: Participant, roster: Roster, engine: Engine | None, piece: Piece | None
) -> Script[None]:
    predictor = Predictor(me.link, engine, me.site, piece, me.job) if piece else None
    table = predictor.table if predictor else None
    check = me.gate.record_check(table.id_format if table else None)
    while True:
        ids = list((yield Rpc.PREDICT).step.ids)
        if predictor:  # a mere dealer is not told them
            consent(me.link, roster.owners, ids)
        # First, since a refusal shows that an ID was trained on. Any answer has the classes.
        me.charge("predicted_rows", len(ids) or 1)
        check(ids)
        me.consent()
        with me.among_owners(engine):
            if predictor:
                warnings = table.warnings if table else ()
                me.notes += count_for_miner(me.site.name, "prediction_table", warnings)
                me.answer(Disclosure.PREDICTIONS, predictor.predict(ids))
