"""Asking the holders for each party's part of a model's importance, without an export."""

from ppdt_core.exports.importance import Importance
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Shape
from ppdt_miner.answers import sum_of_terms
from ppdt_miner.parties import Parties
from ppdt_miner.run import Run, model_job, opened


def by_party(parties: Parties, model: str, shape: Shape) -> Importance:
    with opened(parties, model_job(parties, Purpose.IMPORTANCE, model, shape)) as run:
        return take_steps(run)


def take_steps(run: Run) -> Importance:
    replies = run.step(Rpc.IMPORTANCE).values()
    percents = sum_of_terms(reply.percents for reply in replies if reply.percents).tolist()
    ranked = sorted(zip(run.owners, percents, strict=True), key=lambda each: (-each[1], each[0]))
    return Importance(parties={party: percent / 100 for party, percent in ranked})
