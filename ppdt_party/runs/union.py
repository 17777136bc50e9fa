"""The script of a union: the miner learns the values of one column that keep the floor."""

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Declared
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Partition
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.matching.horizontal_schema import agree_on_columns, union_of_column
from ppdt_party.matching.vertical_schema import require_filter_columns, union_of_values
from ppdt_party.runs.obstacles import require_roles
from ppdt_party.runs.opening import open_table
from ppdt_party.runs.participant import Participant, Script


def union(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, dataset = open_table(me)

    yield Rpc.SECURE_UNION
    engine, columns = None, []
    if me.job.partition is Partition.HORIZONTAL:
        require_roles(me.site, me.job)
        engine = me.new_engine(roster)
        if dataset:
            features, label = agree_on_columns(me.link, roster.owners, dataset, Declared())
            columns = [*features, label]
    elif dataset and me.site.study:
        require_filter_columns(me.link, roster, dataset, me.site.study)
    # Whether the column exists answers the miner's guess, so that is found out only after this.
    me.charge_run(dataset)

    def pool_values() -> list[str]:
        assert dataset
        if engine:
            return union_of_column(engine, dataset, columns, me.job.column, roster.floor)
        return union_of_values(me.link, roster, dataset, me.job.column)

    values = me.among_owners(engine, pool_values)
    me.answer(catalogue.sets.UNION, wire.StepReply(values=values))
