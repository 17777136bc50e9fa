"""The script of a check: the first thing that a training would verify, and no more."""

from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Partition
from ppdt_party.matching.horizontal_schema import Columns, agree_on_columns, require_monotone_fit
from ppdt_party.matching.vertical_schema import pool_column_names
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.opening import open_table
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.site.dataset import Dataset, with_chosen_columns


def check(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, dataset = open_table(me)

    yield Rpc.SECURE_UNION
    if dataset := with_chosen_columns(dataset, me.job.training):
        compare_columns(me, roster, dataset)


def compare_columns(me: Participant, roster: Roster, dataset: Dataset) -> Columns | None:
    """Stop unless the owners' columns fit together. Only horizontal owners have them in common."""
    if me.job.partition is Partition.VERTICAL:
        pool_column_names(me.link, roster, dataset, me.job.training, me.site.study)
        return None
    features, label = agree_on_columns(me.link, roster.owners, dataset, me.job.declared_in_use)
    require_monotone_fit(me.job.training, features)
    return features, label
