"""The script of a description: the miner gets Table 1 of horizontal data."""

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import ConfigError
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Objective, TrainingOptions, under_floor
from ppdt_core.metrics.description import Layout, Variable
from ppdt_core.model.schema import NominalFeature
from ppdt_core.tables.table import Kind
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.describing.protocol import describe_cohort
from ppdt_party.matching.horizontal_schema import Columns, agree_on_columns, common_values
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.votes import anyone_objects
from ppdt_party.oversight.descriptions import Descriptions
from ppdt_party.runs.opening import open_table
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.site.dataset import Dataset, with_chosen_columns


def describe(me: Participant) -> Script[None]:
    """The floor is the policies' alone. Two tables under different floors would undo each other."""
    yield Rpc.AGREE
    roster, whole = open_table(me)

    yield Rpc.DESCRIBE
    job, engine = me.job, me.new_engine(roster)
    dataset, past = with_chosen_columns(whole, job.training), Descriptions(me.site, roster, whole)
    columns = dataset and agree_on_columns(me.link, roster.owners, dataset, job.declared_in_use)
    is_new = bool(engine.among_owners(lambda: anyone_objects(engine, past.is_new())))
    me.charge_run(whole, past.runs_due(is_new=is_new), lambda: past.begin(is_new=is_new))

    def work() -> wire.Cohort:
        assert dataset, "only the owners get here"
        assert columns
        layout = _agree_on_layout(me, engine, dataset, columns, roster.floor)
        past.remember(is_number=layout.columns[-1].kind is Kind.NUMERIC)
        return describe_cohort(engine, dataset, layout, roster.floor, by_site=job.by_site)

    if cohort := engine.among_owners(work):
        me.answer(catalogue.sets.DESCRIPTION, wire.StepReply(cohort=cohort))


def _agree_on_layout(
    me: Participant, engine: Engine, dataset: Dataset, columns: Columns, floor: int
) -> Layout:
    """Gives and learns: whether the outcome is a number, and then as `common_values`.

    Unlike a training, it counts no doubts about rare values. They would show whose a light cell is.
    """
    (features, label), declared, leniency = columns, me.job.declared_in_use, me.site.leniency
    options = TrainingOptions()
    if is_number := _has_numeric_outcome(me, engine, dataset):
        options = TrainingOptions(boost=1, objective=Objective.REGRESSION)
    options = under_floor(options, floor)
    schema = common_values(engine, dataset, features, label, declared, options, leniency)

    named = {each.name: each.values for each in schema.features if isinstance(each, NominalFeature)}
    variables = [
        Variable(name=name, kind=kind or Kind.NOMINAL, categories=named.get(name, ()))
        for name, kind in features
    ]
    kind = Kind.NUMERIC if is_number else Kind.NOMINAL
    outcome = Variable(name=label.name, kind=kind, categories=schema.classes)
    return Layout(columns=(*variables, outcome))


def _has_numeric_outcome(me: Participant, engine: Engine, dataset: Dataset) -> bool:
    """It has if the job says so, or if some owner's label looks like a quantity."""
    job, outline = me.job, dataset.outline
    if job.declared.classes:
        return False
    if not (job.training.is_regression or anyone_objects(engine, outline.label_is_quantity)):
        return False
    if anyone_objects(engine, outline.outcome is None):
        raise ConfigError(
            "The outcome is a number in the topology or at some party, but not at every party.",
            fix="Each steward can see its type with `ppdt-party check`. If its numbers are codes, "
            "state it as nominal under table.columns, and leave `objective` out.",
            shareable=True,
        )
    return True
