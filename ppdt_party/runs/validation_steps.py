"""The order of a validation's steps: a training for each fold, and then the figures."""

from collections.abc import Sequence
from functools import cache

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import Partition
from ppdt_core.learning.sampling import Keys
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.folds import fold_keys
from ppdt_core.metrics.tally import Sums, Tally, new_tallies, read_totals
from ppdt_core.model.stored import whole
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference import evaluation, own_figures
from ppdt_party.mpc.sharing.sums import open_sum
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.participant import Participant, Rpc, Script
from ppdt_party.runs.training_steps import agree_on_table, costs, grow, in_force
from ppdt_party.site.dataset import Dataset
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold


def validate(me: Participant, roster: Roster, dataset: Dataset | None) -> Script[None]:
    site, job = me.site, in_force(me.job, roster)
    count = len(roster.owners) if job.by_site else job.folds
    if objection := me.gate.quotas.objection("runs", count):
        raise objection
    me.consent()
    me.gate.charge_run(dataset, count)

    engine = me.new_engine(roster)
    binned = yield from agree_on_table(me, job, roster, engine, dataset)
    load, keys = cache(binned.load), fold_keys(site.seed)
    classes = binned.sizes.classes if binned.sizes else len(binned.classes)
    tallies = new_tallies(classes, job.training.boost) if classes else []
    for number in range(count):
        left_out = roster.owners[number] == site.name if job.by_site else None
        fold = Fold(number, count, keys, site.seed is not None, left_out, tallies)
        journal = Journal(site, job, me.miner, dataset, roster.identity, number)
        grown = yield from grow(me, engine, load, journal, fold)
        if grown.piece and dataset:  # horizontal, so it has the whole model
            dataset.tally(tallies, whole(grown.piece), fold)

    yield Rpc.EVALUATE
    reply = wire.StepReply()
    if dataset and tallies:
        reply = _conclude(me, job, roster, dataset, binned.classes, tallies, keys)
    reply.MergeFrom(costs(me))
    me.answer(Disclosure.EVALUATION, reply)


def _conclude(
    me: Participant,
    job: Job,
    roster: Roster,
    dataset: Dataset,
    classes: Sequence[str],
    tallies: Sequence[Tally],
    keys: Keys,
) -> wire.StepReply:
    """Gives: the parties that tallied, their parts.

    Learns: the miner, the pooled sums; each party with the class, the whole model's totals.
    """
    link, horizontal = me.link, job.partition is Partition.HORIZONTAL
    tellers = roster.owners if horizontal else me.site.holders or ()
    part, reply = Sums.of(tallies), wire.StepReply()
    own_rows = Evaluation.of(classes, part) if horizontal else None
    own_totals = part.totals[-1]
    if link.me in tellers:
        what = Disclosure.SCORE_COUNTS if horizontal else Disclosure.HELD_OUT
        part = evaluation.pooled_part(link, tellers, what, tallies)
        reply = evaluation.for_miner(link, tellers, part)
    joint = open_sum(link, tellers, Disclosure.FIGURES, part.totals[-1], roster.class_holders)
    if classes:
        alone = own_figures.validate_alone(me.site, job, dataset, keys, link.check_alive)
        own_figures.keep_validation(me.site, job, read_totals(joint), own_rows, alone)
    if job.by_site:
        reply.figures.own_totals.extend(own_totals.tolist())
    reply.values.extend(classes)
    return reply
