"""Running a job for real, rebuilding each role's view of it, and comparing the two."""

from collections import defaultdict
from dataclasses import replace
from itertools import zip_longest

from ppdt_core.disclosure import catalogue
from tests.support.simulator.knowledge import Knowledge
from tests.support.simulator.referee import referee_for
from tests.support.simulator.replies import add_replies
from tests.support.simulator.stand_in import stand_in_for
from tests.support.simulator.views import MINER, View, recorded


class Trial:
    """Jobs on one federation. A job that uses a model must follow the one that trains it."""

    def __init__(self, federation, options):
        self._federation, self._referee = federation, referee_for(federation, options)
        self._stand_in = stand_in_for(self._referee.public)

    def differences(self, job):
        """For each role that saw anything but what was rebuilt, a list that says where.

        The roles are the parties, the miner, and the miner joined with each party.
        """
        public = self._referee.public
        with recorded(self._federation) as real:
            printed = job.run(self._federation, public)
        add_replies(real)
        public = replace(public, shapes=job.shapes(real))

        with recorded(self._stand_in, _by_row(job.steering(public))) as made_up:
            job.run(self._stand_in, public)
        add_replies(made_up)

        found = {}
        for role in (MINER, *self._federation.names):
            known = self._knowledge(role, public, job, real, printed)
            rebuilt = View(_by_row(job.opened(known)), made_up.views[role].procedure)
            found[role] = list(_differences(real.views[role], rebuilt))
        # A joint view is the two views together. The terms that the miner gets would tell a party
        # more only if it knew their masks, and `add_replies` has looked at what it would be left.
        for party in self._federation.names:
            found[f"{MINER} with {party}"] = [*found[MINER], *found[party]]
        return {role: each for role, each in found.items() if each}

    def _knowledge(self, role, public, job, real, printed):
        federation = self._federation
        result, surplus = (
            job.result_of(role, federation, real, printed),
            self._referee.surplus_of(role),
        )
        if role in federation.tables and not public.roles.is_vertical:
            result.schema = self._referee.schema
            surplus.class_weights = real.class_weights[role]
        table = federation.tables.get(role)
        return Knowledge(role, public, table, result, surplus, federation.job, real.identity)


def _by_row(openings):
    found = defaultdict(list)
    for row, value in openings:
        found[row].append(value)
    return dict(found)


def _differences(real, rebuilt):
    for seen, expected in ((real.opened, rebuilt.opened), (real.procedure, rebuilt.procedure)):
        for heading in {*seen, *expected}:
            lists = (each.get(heading, []) for each in (seen, expected))
            for place, (one, other) in enumerate(zip_longest(*lists, fillvalue="nothing")):
                if other != one:
                    name = catalogue.NAMES.get(heading, heading)
                    yield f"{name}, entry {place}: saw {one!s:.300}, and rebuilt {other!s:.300}"
                    break
