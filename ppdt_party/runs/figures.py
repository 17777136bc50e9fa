"""How every evaluation and validation ends: the shared sums that give its figures are opened."""

from collections.abc import Sequence

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import Partition
from ppdt_core.metrics.calculator import COUNT_BITS
from ppdt_core.metrics.tally import Sums, new_tallies
from ppdt_core.tables.design_effect import step_terms
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.figures.shared_tally import SharedSums
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal, reveal_to_miner
from ppdt_party.mpc.sharing.words import words
from ppdt_party.runs.participant import Participant
from ppdt_party.site.dataset import Dataset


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


def own_design(job: Job, rows: Dataset) -> tuple[int, int]:
    """This owner's step and weight, as `pooled_step` takes them.

    They are of its whole table, so nothing in them depends on which IDs are common. Copies count
    only where folds keep them together.
    """
    if job.training.is_regression:
        return 0, 0
    if job.partition is Partition.VERTICAL:
        return (rows.design_step(with_copies=False), 1) if rows.outline.groups else (0, 0)
    return rows.design_step(with_copies=job.kind.has_folds and not job.by_site), rows.rows


def with_design(
    engine: Engine, sums: SharedSums | None, step: int, weight: int
) -> SharedSums | None:
    """Every owner passes the sums through this, which adds the `pooled_step`.

    Gives: each owner, its `own_design`. Learns: nobody anything.
    """
    terms = engine.pool(words(step_terms(step, weight)))

    def add() -> SharedSums | None:
        assert sums is not None  # only the holders get here
        if not len(sums.totals):
            return sums
        is_above = engine.is_negative(-terms)
        return sums._replace(design=engine.as_numbers(is_above[None]).sum(axis=1))

    return engine.among_holders(add)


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
        sums = SharedSums.known(engine, Sums.of(new_tallies(len(classes), None)).with_design(0))
    if not job.gives_scores:
        sums = SharedSums(confusion=sums.confusion, errors=sums.errors)

    terms = Sums()
    if engine.is_holder:
        basic, of_scores = catalogue.uses.CONFUSION, catalogue.uses.FIGURES
        parts = zip((basic, of_scores, of_scores, basic, of_scores), sums, strict=True)
        terms = Sums(*(reveal_to_miner(engine, r, s) if len(s) else Sums().bands for r, s in parts))
    if job.kind.has_folds:
        sums = SharedSums(totals=sums.totals[-1:], errors=sums.errors[-1:])
    joint = Sums(*reveal(engine, catalogue.uses.OWNERS_FIGURES, shown_to, *sums))
    return reply_with(terms, classes), joint if link.me in shown_to else None


def reply_with(terms: Sums, classes: Sequence[str]) -> wire.StepReply:
    """The miner adds up the `terms` of all the replies."""
    confusion, totals, bands, errors, design = (each.ravel().tolist() for each in terms)
    figures = wire.Figures(totals=totals, bands=bands, errors=errors, design=design)
    return wire.StepReply(values=classes, confusion=confusion, figures=figures)
