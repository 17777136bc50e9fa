"""The kinds of job that can be simulated. Each has these methods:

run        runs the job, on the real federation or on the stand-in, and returns what it prints
result_of  one role's result, from the real run
steering   from `Public`, the openings that give the stand-in's models the real shapes
opened     from one `Knowledge`, every value that the job opens to that role
"""

from dataclasses import dataclass

from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_miner.predicting import added_up
from tests.support import predicting
from tests.support.simulator import boosting, schema_steps, scoring
from tests.support.simulator.knowledge import Result
from tests.support.simulator.stand_in import common_id, made_up_quantiles
from tests.support.simulator.views import MINER


class _Job:
    ids = ()  # that the miner asks about

    def on_stand_in(self):
        return self

    def steering(self, public):
        return ()


class BoostedTraining(_Job):
    def run(self, federation, public):
        federation.train(public.options)

    def result_of(self, role, federation, recording, printed):
        result = _grown(role, federation, recording)
        if role in federation.tables and federation.partition == "vertical":
            result.forests = [_without_shares(federation.piece(role).forest)]
        return result

    def steering(self, public):
        yield from made_up_quantiles(public)
        yield from boosting.made_up_winners(public)

    def opened(self, known):
        yield from schema_steps.agreeing_on_table(known)
        yield from boosting.growing(known)
        yield from boosting.handing_out(known)


@dataclass
class BoostedValidation(BoostedTraining):
    folds: int = 2
    by_site: bool = False

    def run(self, federation, public):
        asked = {"by_site": True} if self.by_site else {"folds": self.folds}
        return federation.validate(public.options, **asked)

    def result_of(self, role, federation, recording, printed):
        result = _grown(role, federation, recording)
        if role == MINER:
            result.printed = printed
        elif role in federation.tables and federation.tables[role].label:
            result.printed = printed.errors or printed.scores.totals
        return result

    def opened(self, known):
        yield from schema_steps.agreeing_on_table(known)
        yield from boosting.growing(known)
        yield from scoring.figures_of_validation(known)


@dataclass
class BoostedPrediction(_Job):
    ids: tuple[str, ...]
    unknown_as_missing: bool = False

    def on_stand_in(self):
        """A dealer without a table may know only how many IDs there are."""
        return BoostedPrediction(
            tuple(map(common_id, range(len(self.ids)))), self.unknown_as_missing
        )

    def run(self, federation, public):
        return predicting.predict(federation, self.ids, unknown_as_missing=self.unknown_as_missing)

    def result_of(self, role, federation, recording, printed):
        return Result(printed=printed if role == MINER else None)

    def opened(self, known):
        return scoring.answers(known)


class BoostedEvaluation(_Job):
    """The held-out tables are the training tables, so the sizes are the same."""

    def run(self, federation, public):
        used = predicting.opened(federation, "evaluate", scores=True)
        return Evaluation.of(*added_up(used.run.step(Rpc.EVALUATE).values()))

    def result_of(self, role, federation, recording, printed):
        is_vertical = federation.partition == "vertical"
        class_owner = federation.piece("p1").forest.class_owner if is_vertical else None
        return Result(printed=printed if role in (MINER, class_owner) else None)

    def opened(self, known):
        yield from scoring.matching_held_out(known)
        yield from scoring.figures_of_evaluation(known)


def _grown(role, federation, recording):
    """What a role has of each model by the time that its trees are grown."""
    if federation.partition == "horizontal":
        return Result(forests=list(map(_without_shares, recording.forests[role])))
    if role not in federation.roles[0]:
        return Result()
    rounds, count = recording.rounds[role], recording.job.training.boost
    models = (rounds[first : first + count] for first in range(0, len(rounds), count))
    return Result(tests=[[tree for trees in model for tree in trees] for model in models])


def _without_shares(forest):
    trees = tuple(
        tuple(node.model_copy(update={"shares": None}) for node in tree) for tree in forest.trees
    )
    return forest.model_copy(update={"trees": trees, "scales": None, "baseline_shares": ()})
