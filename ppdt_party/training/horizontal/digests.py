"""The check that horizontal parties, who each build the whole model, have built the same."""

import hashlib

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.stored import Piece
from ppdt_party.mpc.link import out_of_step
from ppdt_party.mpc.sharing.engine import Engine


def require_same(engine: Engine, model: Piece) -> Piece:
    """Gives: each owner, a digest of its model. Learns: each owner, whether they are all equal."""
    digest = hashlib.sha256(model.model_dump_json().encode()).hexdigest()
    told = engine.link.tell_each_other(engine.owners, catalogue.training.MODEL, digest, str)
    if differing := [owner for owner, each in told.items() if each != digest]:
        raise out_of_step(differing[0], "the digest of another tree")
    return model
