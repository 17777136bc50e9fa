"""The kinds of job that can be simulated.

Each has these methods. Only `run`, `shapes` and `result_of` are given a real federation.

    run        runs the job, on the real federation or on the stand-in
    shapes     the shapes of the models that it trained, which every role may know
    result_of  one role's result
    steering   from `Public`, the openings that make the stand-in's models take those shapes
    opened     from one `Knowledge`, every value that the job opens to that role
"""

from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.model.shape import ShapeNode, trees_of
from tests.support.simulator import boosting, schema_steps
from tests.support.simulator.knowledge import Result
from tests.support.simulator.stand_in import made_up_quantiles


class BoostedTraining:
    run_id = "1" * 32

    def run(self, federation, public):
        federation.train(public.options, run=self.run_id)

    def shapes(self, recording):
        ends = (reply for rpc, reply in recording.replies["p1"] if rpc is Rpc.END_BOOSTING)
        models = (trees_of([ShapeNode(n.branches, n.party) for n in end.nodes]) for end in ends)
        return tuple([[(n.branches, n.party) for n in tree] for tree in each] for each in models)

    def result_of(self, role, federation, recording, printed):
        if role not in federation.tables:
            return Result()
        if federation.partition == "horizontal":
            return Result(forests=list(map(_without_shares, recording.forests[role])))
        piece = _without_shares(federation.piece(role).forest)
        return Result(tests=_tests_of(role, federation, recording), forests=[piece])

    def steering(self, public):
        yield from made_up_quantiles(public)
        yield from boosting.made_up_winners(public)

    def opened(self, known):
        yield from schema_steps.agreeing_on_table(known)
        yield from boosting.growing(known)
        yield from boosting.handing_out(known)


def _tests_of(role, federation, recording):
    """For each model, a vertical holder's trees as serial numbers."""
    if role not in federation.roles[0]:
        return None
    rounds, count = recording.rounds[role], federation.job.training.boost
    models = (rounds[first : first + count] for first in range(0, len(rounds), count))
    return [[tree for trees in model for tree in trees] for model in models]


def _without_shares(forest):
    trees = tuple(
        tuple(node.model_copy(update={"shares": None}) for node in tree) for tree in forest.trees
    )
    return forest.model_copy(update={"trees": trees, "scales": None, "baseline_shares": ()})
