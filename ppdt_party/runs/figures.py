"""How every evaluation and validation ends: the parties' tallies become the miner's figures."""

from collections.abc import Sequence
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_core.metrics.tally import Sums, Tally
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference import evaluation
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.sums import open_sum
from ppdt_party.runs.participant import Participant


class Tallied(NamedTuple):
    """The held-out rows once they have been scored, as one party has them."""

    tallies: Sequence[Tally]
    """This party's part. It is empty at a party that neither adds to the figures nor sees them."""
    classes: Sequence[str]
    """The names of the classes, if this party is to give them to the miner."""
    adders: Sequence[str]
    """The parties whose tallies add up to the whole."""


def conclude(
    me: Participant, tallied: Tallied, shown_to: Sequence[str] = ()
) -> tuple[wire.StepReply, Sums | None]:
    """Add up the tallies. Returns the miner's reply, and the joint sums if this party learns them.

    Gives: each adder, its tallies.
    Learns: the adders, how many rows have each score, if any figure needs that. The miner, the
    confusion matrix and, if the job gives scores, the other sums. Each party in `shown_to`, the
    joint sums of an evaluation, or only the whole model's totals of a validation.
    """
    link, job, adders = me.link, me.job, tallied.adders
    reply = wire.StepReply()
    if not tallied.tallies:
        return reply, None

    if link.me in adders and (job.gives_scores or shown_to):
        spread = _spread_row(link)
        part = evaluation.pooled_part(link, adders, spread, tallied.tallies)
    else:
        part = Sums.of(tallied.tallies)
    if link.me in adders:
        for_miner = part if job.gives_scores else part.without_scores()
        reply = evaluation.for_miner(link, adders, for_miner)
    reply.values.extend(tallied.classes)

    if not shown_to:
        return reply, None
    if job.kind.has_folds:
        part = Sums(confusion=part.confusion[:0], totals=part.totals[-1:], bands=part.bands[:0])
    row = link.applicable(catalogue.evaluation.FOLDS_FIGURES, catalogue.evaluation.HIDDEN_FIGURES)
    joint = [open_sum(link, adders, row, sums, shown_to) if sums.size else sums for sums in part]
    return reply, Sums(*joint) if link.me in shown_to else None


def _spread_row(link: Link) -> Disclosure:
    """The row under which the adders learn how many held-out rows have each score.

    On vertical data the adders are the holders, who have already seen those scores.
    """
    return link.applicable(
        catalogue.evaluation.SCORE_COUNTS,
        catalogue.evaluation.FOLD_ROWS,
        catalogue.boosting.FOLD_SCORES,
        catalogue.evaluation.HIDDEN_BRANCHES,
        catalogue.boosting.HIDDEN_SCORES,
    )
