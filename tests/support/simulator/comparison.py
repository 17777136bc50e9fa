"""Running a job for real, rebuilding each role's view of it, and comparing the two."""

from collections import defaultdict
from dataclasses import replace
from itertools import zip_longest

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.model.shape import trees_of
from tests.support.simulator.knowledge import Knowledge
from tests.support.simulator.referee import referee_for
from tests.support.simulator.replies import add_replies, bare_terms
from tests.support.simulator.stand_in import stand_in_for
from tests.support.simulator.views import MINER, View, recorded


class Trial:
    """Jobs on one federation. A job that uses a model must come right after its training."""

    def __init__(self, federation, options):
        self._federation, self._referee = federation, referee_for(federation, options)
        self._public = self._referee.public
        self._stand_in = stand_in_for(self._public)

    def differences(self, job):
        """For each role that saw anything but what was rebuilt, a list that says where.

        The roles are the parties, the miner, and the miner joined with each party.
        """
        with recorded() as real:
            printed = job.run(self._federation, self._public)
        add_replies(real)
        public = self._public = replace(self._public, shapes=_shapes(real) or self._public.shapes)

        with recorded(_by_heading(job.steering(public))) as made_up:
            job.on_stand_in().run(self._stand_in, public)
        add_replies(made_up)

        found = {}
        for role in (MINER, *self._federation.names):
            opened = _by_heading(job.opened(self._knowledge(role, job, real, printed)))
            rebuilt = View(opened, made_up.views[role].procedure)
            found[role] = list(_differences(real.views[role], rebuilt))
        # Two views together show more than each alone only if one has masks for the other.
        for party in self._federation.names:
            found[f"{MINER} with {party}"] = [
                *found[MINER],
                *found[party],
                *bare_terms(real, party),
            ]
        return {role: each for role, each in found.items() if each}

    def _knowledge(self, role, job, real, printed):
        federation, public = self._federation, self._public
        result = job.result_of(role, federation, real, printed)
        surplus = self._referee.surplus_of(role, job.ids)
        if role in federation.tables and not public.roles.is_vertical:
            result.schema = self._referee.schema
            surplus.class_weights = real.class_weights[role]
        table = federation.tables.get(role)
        return Knowledge(role, public, table, result, surplus, real.job, real.identity)


def _shapes(recording):
    """Those of each model that the job grew, as the miner keeps them."""
    ends = (Rpc.END_BOOSTING, Rpc.PRUNE)
    models = (trees_of(reply.nodes) for rpc, reply in recording.replies["p1"] if rpc in ends)
    return tuple([[(n.branches, n.party) for n in tree] for tree in each] for each in models)


def _by_heading(openings):
    found = defaultdict(list)
    for heading, value in openings:
        found[heading].append(value)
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
