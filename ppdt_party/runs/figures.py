"""How every evaluation and validation ends: the shared sums are opened, and nothing else is."""

from collections.abc import Sequence

from ppdt_core.disclosure import catalogue
from ppdt_core.metrics.tally import Sums, new_tallies
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.figures.shared_tally import SharedSums
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal, reveal_to_miner
from ppdt_party.runs.participant import Participant


def conclude(
    me: Participant,
    engine: Engine,
    sums: SharedSums | None,
    classes: Sequence[str],
    shown_to: Sequence[str] = (),
) -> tuple[wire.StepReply, Sums | None]:
    """Returns the miner's reply, and the sums if this party is among those they are `shown_to`.

    Only the holders have the `sums`. A party that passes `classes` gives the miner their names.

    Gives: the holders, their shares.
    Learns: the miner, the confusion matrix or a regression's errors and, if the job gives scores,
    the other sums. Each party in `shown_to`, the same of an evaluation, and only the whole model's
    totals of a validation.
    """
    link, job, rows = me.link, me.job, catalogue.evaluation
    if sums is None:
        if link.me not in shown_to:
            return wire.StepReply(values=classes), None
        sums = SharedSums.known(engine, Sums.of(new_tallies(len(classes), None)))
    if not job.gives_scores:
        sums = SharedSums(confusion=sums.confusion, errors=sums.errors)

    terms = Sums()
    if engine.is_holder:
        basic = link.applicable(rows.CONFUSION, rows.FOLDS_CONFUSION)
        parts = zip((basic, rows.FIGURES, rows.FIGURES, basic), sums, strict=True)
        terms = Sums(*(reveal_to_miner(engine, r, s) if len(s) else Sums().bands for r, s in parts))
    if job.kind.has_folds:
        sums = SharedSums(totals=sums.totals[-1:], errors=sums.errors[-1:])
    row = link.applicable(rows.FOLDS_FIGURES, rows.OWNERS_FIGURES)
    joint = Sums(*reveal(engine, row, shown_to, *sums))
    return reply_with(terms, classes), joint if link.me in shown_to else None


def reply_with(terms: Sums, classes: Sequence[str]) -> wire.StepReply:
    """The miner adds up the `terms` of all the replies."""
    confusion, totals, bands, errors = (each.ravel().tolist() for each in terms)
    figures = wire.Figures(totals=totals, bands=bands, errors=errors)
    return wire.StepReply(values=classes, confusion=confusion, figures=figures)
