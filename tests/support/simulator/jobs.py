"""The kinds of job that can be simulated. `Job` says what each must provide."""

from dataclasses import dataclass, replace

from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.model.aims import DIRECTIONS
from ppdt_core.model.for_scoring import for_scoring
from ppdt_core.model.forest import Forest
from ppdt_core.model.joining import joined
from ppdt_core.model.prediction import predicted
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import NominalColumn
from ppdt_miner import Record, evaluating, importance
from ppdt_miner.predicting import added_up
from ppdt_party.inference import own_figures
from tests.support import predicting
from tests.support.simulator import (
    answers,
    boosting,
    describing,
    one_tree,
    results,
    schema_steps,
    scoring,
    steering,
)
from tests.support.simulator.knowledge import Result, Surplus
from tests.support.simulator.replies import without_shares
from tests.support.simulator.stand_in import common_id
from tests.support.simulator.views import MINER


@dataclass
class Job:
    """Only `public_after`, `result_of` and `surplus_of` are given the `Real` run."""

    purpose = None

    def run(self, federation, public):
        """On the real federation or on a stand-in. Returns what the job prints."""
        raise NotImplementedError

    def public_after(self, real, public):
        return public

    def result_of(self, role, real, public):
        return Result(printed=real.printed if role == MINER else None)

    def surplus_of(self, role, real, public):
        return real.referee.surplus_of(role)

    def on_stand_in(self, stand_in, printed):
        """The job with made-up arguments."""
        return self

    def steering(self, public, counts):
        return ()

    def to_party(self, known):
        """Every value that the job opens to a party, in order."""
        return ()

    def to_miner(self, known):
        """Every (field, value) that it opens to the miner, besides the sizes and shapes."""
        return ()


class TrainingJob(Job):
    purpose = Purpose.TRAIN

    def run(self, federation, public):
        federation.train(public.options)

    def public_after(self, real, public):
        return replace(public, **results.shapes_in(real.recording))

    def result_of(self, role, real, public):
        result = results.of_growing(role, real, public)
        if role in public.roles.owners and public.roles.is_vertical and public.options.boost:
            result.forests = [without_shares(real.federation.piece(role).forest)]
        return result

    def surplus_of(self, role, real, public):
        surplus = real.referee.surplus_of(role)
        if public.options.boost and not public.roles.is_vertical:
            surplus.class_weights = real.recording.class_weights[role]
        return surplus

    def steering(self, public, counts):
        return steering.of_training(public, counts)

    def to_party(self, known):
        yield from _growing(known)
        if known.public.options.boost:
            yield from boosting.handing_out(known)


@dataclass
class ValidationJob(TrainingJob):
    purpose = Purpose.VALIDATE
    by_site: bool = False
    partner_gain: bool = False  # whether the parties with the class allow it

    def run(self, federation, public):
        asked = {"by_site": True} if self.by_site else {"folds": 2}
        return federation.validate(public.options, **asked)

    def public_after(self, real, public):
        public, comparisons = super().public_after(real, public), real.federation.run.comparisons
        left_out = tuple(added for added in [(), *comparisons] for _ in range(2))
        return replace(public, left_out=left_out) if comparisons else public

    def result_of(self, role, real, public):
        result = results.of_growing(role, real, public)
        if role == MINER:
            result.printed = real.printed
        elif role in public.roles.class_parties:
            result.printed = real.printed.errors or real.printed.scores.totals
            result.rough_sites = scoring.rough_sites(real.printed)
        if role in public.roles.owners and public.roles.is_vertical:
            text = own_figures.latest(real.federation.sites[role], None) or ""
            result.gains = tuple(each for each in real.printed.gains if str(each) in text)
        return result

    def to_party(self, known):
        roles = known.public.roles
        if roles.is_vertical and roles.owners != roles.class_parties:
            others = known.others(roles.parties)
            yield from (self.partner_gain or each not in roles.class_parties for each in others)
            yield from [True] * len(others) * self.partner_gain  # Each has the runs for it.
        yield from _growing(known)
        yield from scoring.validating(known)
        for gain in known.result.gains:
            yield [[1, gain.difference, gain.spread]]

    def to_miner(self, known):
        yield from scoring.validation_for_miner(known)
        gains = known.result.printed.gains
        yield "figures.gains", [n for each in gains for n in (1, each.difference, each.spread)]


def _growing(known):
    yield from schema_steps.agreeing_on_table(known)
    if known.is_owner and known.job.by_site and known.public.options.has_floor:
        yield [[False]]  # No site has only a few rows with a label.
    is_vertical, options = known.public.roles.is_vertical, known.public.options
    checks_folds = known.job.kind.has_folds and not known.job.by_site and options.min_branch > 1
    if checks_folds and known.is_owner and not is_vertical:
        yield [[True]]  # Every fold keeps the floor.
    yield from scoring.finding_labels_varied(known)
    if checks_folds and known.is_holder and is_vertical:
        yield [[True]]  # Every fold keeps the floor.
    yield from (boosting if known.public.options.boost else one_tree).growing(known)


@dataclass
class PredictionJob(Job):
    purpose = Purpose.PREDICT
    ids: tuple[str, ...]
    explain: bool | list = False  # A list has False, True or a class's position for each ID.
    unknown_as_missing: bool = False
    values_for: str = ""  # Each row that this party has is sent to it as values.
    withheld: tuple[int, ...] = ()  # The records that it then withholds. It must have them.

    def run(self, federation, public):
        asked = {"explain": bool(self.explain), "unknown_as_missing": self.unknown_as_missing}
        used = predicting.opened(federation, self.purpose, **asked)
        names = used.run.classes or DIRECTIONS
        explain = [each if isinstance(each, bool) else names[each] for each in self.each_explain]
        return predicting.ask(used, list(self._records(federation)), explain)

    def _records(self, federation):
        table = federation.tables.get(self.values_for)
        rows = {each: row for row, each in enumerate(row_ids(table))} if table else {}
        for k, each in enumerate(self.ids):
            if k in self.withheld:
                yield Record(each, self.values_for, {"foreign": 1})
            elif each in rows:
                yield Record(each, self.values_for, predicting.cells_of(table, rows[each]))
            else:
                yield each

    @property
    def each_explain(self):
        return self.explain if isinstance(self.explain, list) else [self.explain] * len(self.ids)

    @property
    def explained(self):
        """For each record that is to be explained, the position of the named class, or None."""
        asked = enumerate(self.each_explain)
        return {k: None if each is True else each for k, each in asked if each is not False}

    def public_after(self, real, public):
        if not (self.explain and public.options.boost):
            return public
        count = len(results.Paths(real.federation, self.ids).model.features())
        return replace(public, surplus=public.surplus._replace(tested_columns=count))

    def result_of(self, role, real, public):
        result = super().result_of(role, real, public)
        if not public.roles.is_vertical or role not in public.roles.owners:
            return result
        if not public.options.boost:
            paths = results.Paths(real.federation, self.ids)
            result.asked = len(self.ids)
            result.reached = paths.reached(role, self._started(real))
        elif role in public.roles.holders:
            result.tests = results.boosted_tests(role, real.training)
        return result

    def surplus_of(self, role, real, public):
        is_vertical, who_has = public.roles.is_vertical, real.referee.who_has(self.ids)
        is_handover = is_vertical and not public.options.boost
        if role != MINER:
            if not is_handover or role != public.shapes[0][0][0][1]:
                return Surplus()
            others = answers.owners_of_tests(public) - {role}
            others = set() if self.unknown_as_missing else others
            stopped = [k for k, each in enumerate(who_has) if role not in each]
            stopped += self.withheld if role == self.values_for else ()
            return Surplus(also_lacked={k: not others <= set(who_has[k]) for k in stopped})
        surplus = Surplus(outcome_exponent=real.referee.outcome_exponent())
        paths, records = results.Paths(real.federation, self.ids), range(len(self.ids))
        if not is_vertical or (is_handover and self.unknown_as_missing):
            surplus.who_has = who_has
        if is_handover and self.unknown_as_missing:
            (tree,) = paths.model.trees
            leaf = paths.of(who_has.index([]), tree)[-1]
            surplus.blank_answer = paths.model.leaf_values(tree)[leaf]
        started = self._started(real)
        if is_handover and self.explain:
            surplus.reason_nodes = [
                paths.reason_nodes(k) if k in started and k in self.explained else []
                for k in records
            ]
        if public.options.boost and self.explain:
            winners = predicted(real.printed.probabilities)
            surplus.tested_columns = paths.tested_columns
            surplus.moves = [
                paths.first_moves(k, winners[k] if k in started else None, named)
                for k, named in self.explained.items()
            ]
        return surplus

    def _started(self, real):
        """The records that go through the model."""
        found = enumerate(real.printed.predicted)
        started = (k for k, answer in found if answer is not None or self.unknown_as_missing)
        return [k for k in started if k not in self.withheld]

    def on_stand_in(self, stand_in, printed):
        """A dealer without a table may know only how many IDs there are."""
        return replace(self, ids=tuple(map(common_id, range(len(self.ids)))))

    def steering(self, public, counts):
        return steering.of_reasons(public) if public.surplus.tested_columns else ()

    def to_party(self, known):
        return answers.predicting(known)

    def to_miner(self, known):
        return answers.answers(known, self.explained)


class EvaluationJob(Job):
    """The held-out tables are the training tables, so the sizes are the same."""

    purpose = Purpose.EVALUATE

    def run(self, federation, public):
        used = predicting.opened(federation, self.purpose, scores=True)
        return Evaluation.of(*added_up(used.run.step(Rpc.EVALUATE).values()))

    def result_of(self, role, real, public):
        owns_class = public.roles.is_vertical and role == public.roles.class_parties[0]
        return Result(printed=real.printed if role == MINER or owns_class else None)

    def to_party(self, known):
        return scoring.evaluating(known)

    def to_miner(self, known):
        return scoring.evaluation_for_miner(known)


class ExternalJob(EvaluationJob):
    """By site, with p4, which the training left out."""

    def run(self, federation, public):
        shape = predicting.shape_of(federation)
        asked = {"new_sites": ["p4"], "scores": True, "by_site": True}
        federation.open(
            self.purpose, model="m", model_run=shape.run, training=shape.training, **asked
        )
        return evaluating.take_steps(federation.run, {})

    def public_after(self, real, public):
        everyone = dict.fromkeys(("parties", "owners", "class_parties"), real.recording.job.parties)
        return replace(public, roles=public.roles._replace(**everyone))

    def result_of(self, role, real, public):
        if role == MINER:
            return Result(printed=real.printed)
        piece = real.federation.piece("p1")
        lent = dict.fromkeys(("miner", "holders", "columns"))
        lent["forest"] = for_scoring(piece.forest)
        rough_sites = scoring.rough_sites(real.printed)
        return Result(forests=[piece.model_copy(update=lent)], rough_sites=rough_sites)

    def surplus_of(self, role, real, public):
        return Surplus()

    def on_stand_in(self, stand_in, printed):
        if "p4" not in stand_in.tables:
            stand_in.tables["p4"] = stand_in.tables["p1"]
            stand_in.names.append("p4")
            stand_in.sites["p4"] = stand_in._site("p4")
        return self


class ExportJob(Job):
    purpose = Purpose.EXPORT

    def run(self, federation, public):
        pieces = predicting.opened(federation, self.purpose).run.export()
        return joined(list(map(Forest.model_validate_json, pieces.values())), list(pieces))

    def surplus_of(self, role, real, public):
        return Surplus(outcome_exponent=real.referee.outcome_exponent() if role == MINER else 0)

    def to_miner(self, known):
        return answers.pieces(known)


class ImportanceJob(Job):
    purpose = Purpose.IMPORTANCE

    def run(self, federation, public):
        return importance.take_steps(predicting.opened(federation, self.purpose).run)

    def to_miner(self, known):
        parts = known.result.printed.parties
        yield "percents", [round(100 * parts[party]) for party in known.public.roles.owners]


class CheckJob(Job):
    purpose = Purpose.CHECK

    def run(self, federation, public):
        federation.open(self.purpose, training=public.options)
        federation.step(Rpc.SECURE_UNION)

    def to_party(self, known):
        return schema_steps.checking(known)


class StudyCheckJob(CheckJob):
    """Of a horizontal study with all its sites. Its result is the pooled values."""

    def result_of(self, role, real, public):
        return Result(schema=real.referee.schema if role in public.roles.owners else None)

    def to_party(self, known):
        return schema_steps.checking_a_study(known)


@dataclass
class UnionJob(Job):
    purpose = Purpose.UNION
    column: str  # a nominal one

    def run(self, federation, public):
        return federation.union(self.column)

    def result_of(self, role, real, public):
        return Result(printed=real.printed if role in (MINER, *public.roles.owners) else None)

    def on_stand_in(self, stand_in, printed):
        """A vertical stand-in's columns have one another's names, so any of that size will do."""
        if stand_in.partition == "horizontal":
            return self
        columns = (each for table in stand_in.tables.values() for each in table.features)
        nominal = (each for each in columns if isinstance(each, NominalColumn))
        return UnionJob(next(each.name for each in nominal if len(each.values) == len(printed)))

    def to_party(self, known):
        return schema_steps.union(known)

    def to_miner(self, known):
        for party in known.public.roles.owners:
            yield f"values from {party}", known.result.printed


class DescriptionJob(Job):
    purpose = Purpose.DESCRIBE

    def run(self, federation, public):
        numeric = {"boost": 1, "objective": "regression"} if public.options.is_regression else {}
        return federation.describe(by_site=True, training=TrainingOptions(**numeric))

    def result_of(self, role, real, public):
        if role not in public.roles.owners:
            return super().result_of(role, real, public)
        return Result(
            schema=real.referee.schema, printed=describing.owners_part(real.printed, role)
        )

    def to_party(self, known):
        return describing.to_party(known)

    def to_miner(self, known):
        return describing.to_miner(known)


class OverlapJob(Job):
    """Its result is a size: the number of common IDs."""

    purpose = Purpose.OVERLAP

    def run(self, federation, public):
        federation.open(self.purpose)
        federation.step(Rpc.INTERSECTION_SIZE)

    def public_after(self, real, public):
        return real.referee.with_id_sizes(public)

    def to_party(self, known):
        return schema_steps.overlap(known)
