"""What a ledger entry of an earlier edition of the disclosure table meant when it was written."""

from ppdt_core.disclosure.catalogue import TABLE, Audience, Disclosure, Entry
from ppdt_core.jobs.job import Job, Purpose
from ppdt_core.learning.options import Partition

# The rows that have been replaced, by the last edition that had them.
_REPLACED = {
    1: (
        Entry(
            Disclosure.STATUS,
            Audience.EVERYONE,
            "whether a party has a table and the class, each step's time and progress, each "
            "party's rounds and its traffic to within 2%, and the kind of any failure or refusal, "
            "such as whose columns differ",
            purposes=tuple(Purpose),
        ),
        Entry(
            Disclosure.SHAPE,
            Audience.MINER,
            "the tree's shape as grown and as pruned, and the party responsible for each node",
        ),
        Entry(
            Disclosure.NODE_COUNTS,
            Audience.DATA_PARTIES,
            "each unpruned node's pooled class counts and share of its parent's weight",
            Partition.HORIZONTAL,
        ),
        Entry(
            Disclosure.EVALUATION,
            Audience.MINER,
            "the classes and the pooled confusion matrix",
            purposes=(Purpose.EVALUATE,),
        ),
        Entry(
            Disclosure.ID_SETS,
            Audience.DATA_PARTIES,
            "whether the sets of IDs are the same and, if not, their sizes and overlaps, even if "
            "a party then refuses",
            Partition.VERTICAL,
            purposes=(Purpose.TRAIN, Purpose.EVALUATE),
        ),
        Entry(
            Disclosure.ID_SETS,
            Audience.DATA_PARTIES,
            "the sizes and overlaps of the sets of IDs, even if a party then refuses",
            purposes=(Purpose.OVERLAP,),
        ),
    )
}


def entries_as_of(edition: int, job: Job) -> list[Entry]:
    replaced = [entry for last, rows in _REPLACED.items() if edition <= last for entry in rows]
    return [e for e in (*replaced, *TABLE) if e.since <= edition and e.applies_to(job)]
