"""The script of a question about importance: how much each party adds to a model."""

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import ConfigError
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.shared_gains import percents_for_miner
from ppdt_party.runs.opening import open_model
from ppdt_party.runs.participant import Participant, Script


def importance(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, piece = open_model(me)
    assert piece, "only the owners take part"
    if not piece.has_shared_leaves:
        raise ConfigError(
            f"The importance of {me.job.model} needs its export. Only a vertical boosted model "
            "of this release keeps the gains that give each party's part.",
            fix=f"Ask every steward to list {me.miner} under policy.export, or train again.",
            shareable=True,
        )
    engine = me.new_engine(roster)

    yield Rpc.IMPORTANCE
    terms = engine.among_holders(lambda: percents_for_miner(engine, piece.forest))
    me.answer(catalogue.uses.IMPORTANCE, wire.StepReply(percents=terms))
