"""Running a job for real, rebuilding each role's view of it, and comparing the two."""

from collections import defaultdict
from functools import cache
from itertools import zip_longest

from ppdt_core.jobs.kinds import Purpose
from tests.support.simulator.knowledge import Knowledge
from tests.support.simulator.referee import referee_for
from tests.support.simulator.replies import add_replies, bare_terms
from tests.support.simulator.results import Real
from tests.support.simulator.stand_in import stand_in_for
from tests.support.simulator.steering import counts_in
from tests.support.simulator.views import MINER, OPENED, View, recorded


class Trial:
    """Jobs on one federation. A job that uses a model must come after its training."""

    def __init__(self, federation, options):
        self._federation, self._referee = federation, referee_for(federation, options)
        self.public = self._referee.public  # after a training, with the model's shapes
        self._training = self._trained_stand_in = None

    def differences(self, job):
        """For each role that saw anything but what was rebuilt, a list that says where.

        The roles are the parties, the miner, and the miner joined with each party.
        """
        with recorded() as recording:
            printed = job.run(self._federation, self.public)
        add_replies(recording)
        assert recording.job.purpose is job.purpose
        real = Real(self._federation, self._referee, recording, printed, self._training)
        public = job.public_after(real, self.public)
        if job.purpose is Purpose.TRAIN:
            self.public, self._training = public, recording

        made_up = cache(lambda counts: self._on_stand_in(job, real, public, counts))
        found = {}
        for role in (MINER, *public.roles.parties):
            result, surplus = job.result_of(role, real, public), job.surplus_of(role, real, public)
            table = self._federation.tables.get(role)
            known = Knowledge(
                role, public, table, result, surplus, recording.job, recording.identity
            )
            procedure = made_up(counts_in(known)).views[role].procedure
            rebuilt = View(_opened(job, known), procedure=procedure)
            found[role] = list(_differences(recording.views[role], rebuilt))
        # Two views together show more than each alone only if one has masks for the other.
        redrawn = (self._training if job.purpose is Purpose.EXPORT else recording).redrawn
        for party in public.roles.parties:
            found[f"{MINER} with {party}"] = [
                *found[MINER],
                *found[party],
                *bare_terms(recording.terms, redrawn, party),
            ]
        for party in set(recording.views) - {MINER, *public.roles.parties}:
            found[party] = ["It was left out, and yet saw something."]
        return {role: each for role, each in found.items() if each}

    def _on_stand_in(self, job, real, public, counts):
        """Only a role that knows one tree's `counts` gets a stand-in that has them."""
        uses_model = real.recording.job.uses_model
        stand_in = self._trained_stand_in if uses_model else stand_in_for(public)
        if job.purpose is Purpose.TRAIN and counts is None:
            self._trained_stand_in = stand_in
        with recorded(job.steering(public, counts)) as recording:
            job.on_stand_in(stand_in, real.printed).run(stand_in, public)
        add_replies(recording)
        return recording


def _opened(job, known):
    if known.me != MINER:
        return {OPENED: list(job.to_party(known))}
    found = defaultdict(list)
    for field, value in job.to_miner(known):
        if value:  # A reply cannot tell an empty field from an absent one.
            found[field].append(value)
    return found


def _differences(real, rebuilt):
    for seen, expected in ((real.opened, rebuilt.opened), (real.procedure, rebuilt.procedure)):
        for heading in {*seen, *expected}:
            lists = (each.get(heading, []) for each in (seen, expected))
            for place, (one, other) in enumerate(zip_longest(*lists, fillvalue="nothing")):
                if other != one:
                    rows = real.rows[place : place + 1] if heading == OPENED else ()
                    saw = " under ".join([f"{one!s:.300}", *map(str, rows)])
                    yield f"{heading}, entry {place}: saw {saw}, and rebuilt {other!s:.300}"
                    break
