"""How every evaluation and validation ends: the shared sums that give its figures are opened."""

from collections.abc import Sequence

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import RefusedError
from ppdt_core.metrics.tally import Sums, new_tallies
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.figures.shared_tally import COUNT_BITS, SharedSums
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal, reveal_to_miner
from ppdt_party.runs.participant import Participant


def of_enough_rows(engine: Engine, sums: SharedSums | None, least: int) -> SharedSums | None:
    """Every vertical owner passes the sums through this, which refuses those of too few rows.

    However many IDs are common, all but one may lack a class, and the figures would be that one's.

    Gives: the holders, [sums]. Learns: the holders, whether they are over fewer than `least` rows.
    """

    def refuse_few() -> None:
        assert sums is not None  # only the holders get here
        rows = (sums.errors if len(sums.errors) else sums.totals)[-1, :1]
        is_few = engine.is_negative(rows - engine.constant(least), COUNT_BITS)
        if reveal(engine, catalogue.general.STATUS, engine.holders, is_few)[0].item():
            raise too_few_rows(least)

    if least > 1:
        engine.among_holders(refuse_few)
    return sums


def too_few_rows(least: int) -> RefusedError:
    return RefusedError(
        f"Fewer than {least:,} of the common held-out records have a label and some weight. That "
        "is the least under some party's policy.min_branch or policy.min_overlap, or under the "
        "model's --min-branch.",
        fix="Use more records whose outcome is known.",
        shareable=True,
    )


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
    link, job = me.link, me.job
    if sums is None:
        if link.me not in shown_to:
            return wire.StepReply(values=classes), None
        sums = SharedSums.known(engine, Sums.of(new_tallies(len(classes), None)))
    if not job.gives_scores:
        sums = SharedSums(confusion=sums.confusion, errors=sums.errors)

    terms = Sums()
    if engine.is_holder:
        basic, of_scores = catalogue.uses.CONFUSION, catalogue.uses.FIGURES
        parts = zip((basic, of_scores, of_scores, basic), sums, strict=True)
        terms = Sums(*(reveal_to_miner(engine, r, s) if len(s) else Sums().bands for r, s in parts))
    if job.kind.has_folds:
        sums = SharedSums(totals=sums.totals[-1:], errors=sums.errors[-1:])
    joint = Sums(*reveal(engine, catalogue.uses.OWNERS_FIGURES, shown_to, *sums))
    return reply_with(terms, classes), joint if link.me in shown_to else None


def reply_with(terms: Sums, classes: Sequence[str]) -> wire.StepReply:
    """The miner adds up the `terms` of all the replies."""
    confusion, totals, bands, errors = (each.ravel().tolist() for each in terms)
    figures = wire.Figures(totals=totals, bands=bands, errors=errors)
    return wire.StepReply(values=classes, confusion=confusion, figures=figures)
