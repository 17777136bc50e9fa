"""Secure union and intersection size on their own."""

from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.rpcs import Rpc
from ppdt_miner.parties import Parties
from ppdt_miner.progress import Narrator, Progress
from ppdt_miner.run import new_job, opened


def union(parties: Parties, column: str) -> list[str]:
    with opened(parties, new_job(parties, Purpose.UNION, column=column)) as run:
        return list(run.step(Rpc.SECURE_UNION)[run.owners[0]].values)


def overlap(parties: Parties, progress: Progress) -> int:
    say = Narrator(progress)
    say("Matching IDs")
    with opened(parties, new_job(parties, Purpose.OVERLAP), say.percent) as run:
        return run.step(Rpc.INTERSECTION_SIZE)[run.owners[0]].sizes.rows
