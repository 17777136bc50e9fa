"""The steps of the runs on the training table, up to where a training has its own."""

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.jobs.job import Purpose
from ppdt_core.learning.options import Partition
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.matching.alignment import require_one_id_format
from ppdt_party.matching.horizontal_schema import agree_on_columns, union_of_column
from ppdt_party.matching.vertical_schema import require_distinct_names, union_of_values
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.participant import Participant, Rpc, Script, require_roles
from ppdt_party.runs.training_steps import train
from ppdt_party.runs.validation_steps import validate
from ppdt_party.server.admission import obstacles
from ppdt_party.site.dataset import Dataset


def use_table(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    job, dataset = me.job, me.site.tables.training()
    for obstacle in obstacles(me.site, me.ledger, job, me.miner, dataset):
        raise obstacle
    roster = me.agree(has_table=bool(dataset), has_class=bool(dataset and dataset.label))
    vertical = job.partition is Partition.VERTICAL
    if dataset and (
        job.purpose is Purpose.OVERLAP or (vertical and job.purpose is not Purpose.UNION)
    ):
        require_one_id_format(me.link, roster, dataset.id_format)
    scripts = {
        Purpose.TRAIN: train,
        Purpose.VALIDATE: validate,
        Purpose.CHECK: _check,
        Purpose.UNION: _union,
        Purpose.OVERLAP: _overlap,
    }
    yield from scripts[job.purpose](me, roster, dataset)


def _check(me: Participant, roster: Roster, dataset: Dataset | None) -> Script[None]:
    """The first thing that training would check, and no more."""
    yield Rpc.SECURE_UNION
    if dataset and me.job.partition is Partition.VERTICAL:
        require_distinct_names(me.link, roster, dataset)
    elif dataset:
        agree_on_columns(me.link, roster.owners, dataset, me.job.declared)


def _union(me: Participant, roster: Roster, dataset: Dataset | None) -> Script[None]:
    me.gate.charge_run(dataset)
    yield Rpc.SECURE_UNION
    column, values = me.job.column, []
    if me.job.partition is Partition.HORIZONTAL:
        require_roles(me.site, me.job)
        with me.among_owners(engine := me.new_engine(roster)):
            if dataset:
                values = union_of_column(engine, dataset, column)
    elif dataset:
        values = union_of_values(me.link, roster, dataset, column)
    me.answer(Disclosure.UNION_RESULT, wire.StepReply(values=values))


def _overlap(me: Participant, roster: Roster, dataset: Dataset | None) -> Script[None]:
    me.gate.charge_run(dataset)
    yield Rpc.INTERSECTION_SIZE
    # Whatever protocol the miner asks for, since the ring shows more.
    with me.among_owners(engine := me.new_engine(roster) if me.site.holders else None):
        if dataset:
            size = me.matcher(roster, engine).count(dataset.identified()).size
            me.answer(Disclosure.OVERLAP_RESULT, wire.StepReply(sizes=wire.Sizes(rows=size)))
