"""The script of an overlap: the miner learns how many IDs all the parties have."""

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Partition
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.matching.vertical_schema import require_filter_columns
from ppdt_party.runs.opening import open_table
from ppdt_party.runs.participant import Participant, Script


def overlap(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, dataset = open_table(me)

    yield Rpc.INTERSECTION_SIZE
    # If there are holders they count, whatever protocol the miner asks for. The commutative cipher
    # would disclose more.
    engine = me.new_engine(roster) if me.site.holders else None
    if dataset and me.site.study and me.job.partition is Partition.VERTICAL:
        require_filter_columns(me.link, roster, dataset, me.site.study)
    me.charge_run(dataset)

    def count_common_ids() -> None:
        assert dataset
        size = me.matcher(roster, engine).count(dataset.identified()).size
        me.answer(catalogue.sets.OVERLAP, wire.StepReply(sizes=wire.Sizes(rows=size)))

    me.among_owners(engine, count_common_ids)
