"""The script of an export: the miner gets each party's piece of a model."""

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_party.runs.opening import open_model
from ppdt_party.runs.participant import Participant, Script


def export(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    _, piece = open_model(me)
    assert piece, "only the owners take part in an export"

    yield Rpc.EXPORT
    exported = piece.forest.model_dump_json(exclude_none=True)
    me.answer(catalogue.uses.EXPORT, exported.encode())
