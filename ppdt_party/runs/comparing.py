"""The part of a vertical validation that finds the gain from some parties' columns.

Nobody knows the common rows or their folds, so no party can work this out alone. The holders train
every fold also without those columns, and only the gain and its interval are opened.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import Partition
from ppdt_core.metrics.gain import Gain
from ppdt_core.metrics.tally import least_to_score
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.figures.shared_gain import gain_in_auc, gain_in_errors
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal, reveal_to_miner
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.roster import Roster
from ppdt_party.oversight.rules import gives_partners_their_gain
from ppdt_party.runs.participant import Participant
from ppdt_party.training.phases import Loaded
from ppdt_party.training.vertical.fewer_columns import LoadedVertically, with_columns_of


class Comparison(NamedTuple):
    """The joint model against the one on the columns of the `kept` parties."""

    kept: tuple[str, ...]
    added: tuple[str, ...]  # the other owners
    class_parties: tuple[str, ...]  # those of them that learn the gain
    partners: tuple[str, ...] = ()  # and any party without the class that does

    @property
    def is_charged(self) -> bool:
        """A fold's run covers the model of one party with the class, on its own columns."""
        return len(self.kept) > 1


def runs_for(folds: int, comparisons: Sequence[Comparison]) -> int:
    return folds * (1 + sum(each.is_charged for each in comparisons))


def agree_on_comparisons(me: Participant, job: Job, roster: Roster) -> list[Comparison]:
    """Each party with the class is compared alone. Each other owner is left out, if those allow it.

    Gives: each party with the class, whether it allows that. Each party, whether it has the runs
    for it and for one training after. Learns: each party, all that; the miner, the comparisons.
    """
    if job.partition is Partition.HORIZONTAL:
        return []
    chosen, wanted = (_comparisons(roster, with_partners=each) for each in (False, True))
    if wanted != chosen:
        site, runs = me.site, runs_for(job.folds, wanted)
        allows = site.name not in roster.class_parties or gives_partners_their_gain(site)
        if all(
            me.link.tell_each_other(job.parties, catalogue.general.STATUS, allows, bool).values()
        ):
            is_free = runs == job.folds
            affords = is_free or not Quotas(site).objection("runs", runs + 1)
            told = me.link.tell_each_other(job.parties, catalogue.general.STATUS, affords, bool)
            if all(told.values()):
                chosen = wanted
            else:
                me.notes.append(
                    "The gain from each partner's own columns is left out. With it this validation "
                    f"would take {runs} runs, and leave some party none for a training. Use fewer "
                    "--folds, or ask for more runs."
                )
    for each in chosen:
        me.ledger.append("comparison", run=job.run, without=each.added, partners=each.partners)
    told_miner = [wire.Comparison(added=each.added) for each in chosen]
    me.answer(
        catalogue.general.STATUS, wire.StepReply(min_branch=roster.floor, comparisons=told_miner)
    )
    return chosen


def _comparisons(roster: Roster, *, with_partners: bool) -> list[Comparison]:
    """With two owners, one comparison serves both."""

    def others(party: str) -> tuple[str, ...]:
        return tuple(owner for owner in roster.owners if owner != party)

    found = [Comparison((each,), others(each), (each,)) for each in roster.class_parties]
    if with_partners:
        found += [
            Comparison(others(each), (each,), roster.class_parties, (each,))
            for each in roster.owners
            if each not in roster.class_parties
        ]
    return list({each.kept: each for each in found if each.kept and each.added}.values())


def load_lesser(comparison: Comparison, load: Callable[[], Loaded]) -> Loaded:
    """The joint model's rows and folds, without the `added` columns.

    Each training on them shows what any fold's does. It has shuffles and masks of its own.
    """
    return with_columns_of(comparison.kept, vertical(load()))


def gain_over(
    load_other: Callable[[], Loaded], load: Callable[[], Loaded], engine: Engine
) -> Shares | None:
    """Every owner calls this. Gives: the holders, each model's [sums]. They get the [gain]."""

    def work_out() -> Shares:
        joint, other = vertical(load()), vertical(load_other())
        sums = joint.sums_by_fold(engine), other.sums_by_fold(engine)
        if joint.owner.job.training.is_regression:
            return gain_in_errors(engine, *sums)
        return gain_in_auc(engine, *sums, least_to_score(joint.pooled.classes))

    return engine.among_holders(work_out)


def open_gains(
    me: Participant,
    engine: Engine,
    gains: Iterable[tuple[Comparison, Shares | None]],
    reply: wire.StepReply,
) -> list[Gain]:
    """Returns the gains that this party learns, and adds its terms to the miner's `reply`.

    Gives: the holders, each [gain]. Learns: the miner and those that a comparison names, its gain
    and the spread that sets its interval. No fold's own figures are opened.
    """
    job, found = me.job, []
    for comparison, gain in gains:
        secret = Shares.zeros(3) if gain is None else gain
        if engine.is_holder:
            terms = reveal_to_miner(engine, catalogue.uses.FIGURES, secret)
            reply.figures.gains.extend(terms.tolist())
        for row, receivers in (
            (catalogue.uses.OWNERS_FIGURES, comparison.class_parties),
            (catalogue.training.OWN_NODES, comparison.partners),
        ):
            (words,) = reveal(engine, row, receivers, secret)
            is_regression = job.training.is_regression
            found.append(Gain.read(words, comparison.added, job.folds, is_regression=is_regression))
    return list(filter(None, found))


def vertical(loaded: Loaded) -> LoadedVertically:
    assert isinstance(loaded, LoadedVertically)
    return loaded
