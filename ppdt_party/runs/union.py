"""The script of a union: the miner learns the values of one column that keep the floor."""

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Partition
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.matching.horizontal_schema import union_of_column
from ppdt_party.matching.vertical_schema import union_of_values
from ppdt_party.runs.obstacles import require_roles
from ppdt_party.runs.opening import open_table
from ppdt_party.runs.participant import Participant, Script


def union(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, dataset = open_table(me)
    me.gate.charge_run(dataset)

    yield Rpc.SECURE_UNION
    engine = None
    if me.job.partition is Partition.HORIZONTAL:
        require_roles(me.site, me.job)
        engine = me.new_engine(roster)

    def pool_values() -> list[str]:
        assert dataset
        if engine:
            return union_of_column(engine, dataset, me.job.column, roster.floor)
        return union_of_values(me.link, roster, dataset, me.job.column)

    values = me.among_owners(engine, pool_values)
    me.answer(catalogue.sets.UNION, wire.StepReply(values=values))
