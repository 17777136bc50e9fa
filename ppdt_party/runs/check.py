"""The script of a check: what a training would verify before it counts any rows."""

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Partition
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.matching.horizontal_schema import (
    Columns,
    agree_on_columns,
    compare_values,
    require_monotone_fit,
)
from ppdt_party.matching.vertical_schema import pool_column_names
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.votes import anyone_objects
from ppdt_party.oversight.quotas import FREE_COMPARISONS, Quotas
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.opening import open_table
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.site.dataset import Dataset, with_chosen_columns

_NOT_COMPARED = (
    f"Scales and codings were not compared, since a study allows that in {FREE_COMPARISONS} "
    "checks. A training still compares them."
)


def check(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, dataset = open_table(me)

    yield Rpc.SECURE_UNION
    if chosen := with_chosen_columns(dataset, me.job.training):
        compare_columns(me, roster, chosen)
    if me.job.compares_values:
        engine = me.new_engine(roster)
        engine.among_owners(lambda: _compare_values(me, roster, engine, dataset))


def _compare_values(me: Participant, roster: Roster, engine: Engine, whole: Dataset | None) -> None:
    """Compare the study's whole tables under the policies' floor, whatever the job asks for.

    A check is free. If its floor or its columns counted, a miner could vary them, and find out how
    many rows have a value, or which column differs.

    Gives: each owner, whether its study and policy allow that, then what `compare_values` takes.
    Learns: each owner, whether everyone's do, and then what `compare_values` shows.
    """
    assert whole, "only the owners get here"
    job = me.job
    # The rule `values` was applied only to the columns that the job uses.
    may_not_pool = me.site.policy.values == "declared" and bool(job.training.columns)
    objects = may_not_pool or job.declared != me.site.declared
    # Taken before the vote, so that checks which run at once cannot share the last one.
    if not (objects or Quotas(me.site).take_free_comparison()):
        objects = True
        me.answer(catalogue.general.STATUS, wire.StepReply(notes=[_NOT_COMPARED]))
    if anyone_objects(engine, objects):
        return
    columns = agree_on_columns(me.link, roster.owners, whole, job.declared)
    options = job.training.model_copy(update={"min_branch": roster.floor, "columns": None})
    compare_values(engine, whole, *columns, job.declared, options, me.site.leniency)


def compare_columns(me: Participant, roster: Roster, dataset: Dataset) -> Columns | None:
    """Stop unless the owners' columns fit together. Only horizontal owners have them in common."""
    if me.job.partition is Partition.VERTICAL:
        pool_column_names(me.link, roster, dataset, me.job.training, me.site.study)
        return None
    features, label = agree_on_columns(me.link, roster.owners, dataset, me.job.declared_in_use)
    require_monotone_fit(me.job.training, features)
    return features, label
