"""The script of an evaluation on horizontal data: each site that is scored tallies its own rows."""

from enum import StrEnum

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import NoRowsError, PpdtError, RefusedError, raise_all
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Piece
from ppdt_core.metrics.tally import Sums, new_tallies
from ppdt_party.figures.pooling import pooled_sums, site_totals
from ppdt_party.inference import evaluation, new_sites, own_figures
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.figures import conclude, own_design, with_design
from ppdt_party.runs.obstacles import training_table
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.warnings import count_for_miner


class Offer(StrEnum):
    """What a site tells the others of its rows."""

    NOT_ASKED = "not asked"
    TOO_FEW = "too few"
    ONLY_POOLED = "only pooled"  # with those of another site that trained the model
    EVEN_ALONE = "even alone"


def evaluate_sites(me: Participant, roster: Roster, piece: Piece | None) -> Script[None]:
    """It goes on from the middle of `Agree`. A site that did not train the model has no `piece`."""
    site, job = me.site, me.job
    me.require_holders(roster)
    floor = evaluation.floor_for(piece, roster.floor) if piece else roster.floor
    rows = _own_rows(me, piece) if site.name in (job.sites or job.parties) else None
    scored, left_out = _agree_on_sites(me, roster, rows)
    rows = rows if site.name in scored else None
    trained_on = False
    if rows:
        me.gate.admit_held_out(rows)
    if rows and piece:
        evaluation.require_as_in_training(site, piece, rows, floor)
        trained_on = me.gate.allow_held_out(rows)
    me.gate.require_quota(1)
    me.consent()
    # An engine sends seeds as it starts, so it waits until every party has consented.
    engine = me.new_engine(roster)

    classes = len(piece.forest.classes) if piece else 0
    if job.new_sites:
        # A new site reads its table again, as the model needs it. That is done within this step,
        # or a miner could wait until the table was no longer the one that was judged.
        me.charge_run(rows)
        piece, rows, classes, floor = _with_new_sites(me, engine, piece, rows, scored, floor)

    yield Rpc.EVALUATE
    if not job.new_sites:
        me.charge_run(rows)
    tallies = new_tallies(classes, None)
    if piece and rows:
        rows.tally(tallies, piece.forest)
    sums = pooled_sums(engine, tallies, scores=job.gives_scores, floor=floor, by_site=job.by_site)
    own = site_totals(engine, tallies[-1], floor).tolist() if job.by_site else []
    step, weight = own_design(job, rows) if rows else (0, 0)
    names = piece.forest.classes if piece else ()
    reply, _ = conclude(me, engine, with_design(engine, sums, step, weight), names)
    reply.left_out = left_out.get(site.name, "")
    if rows:
        # A steward sees only the figures of its own rows.
        own_figures.keep_evaluation(site, job, names, Sums.of(tallies).with_design(step))
        setting = "table" if site.name in job.new_sites else "holdout_table"
        me.notes += count_for_miner(site.name, setting, rows.outline.warnings)
        reply.figures.own_totals.extend(own)
    if trained_on:
        me.notes.append(evaluation.flattery(site.name))
    me.answer(catalogue.uses.CONFUSION, reply)


def _own_rows(me: Participant, piece: Piece | None) -> Dataset | None:
    """None if they are too few. All the rows of a site that did not train are held out."""
    if piece is None:
        rows = training_table(me.site)
        assert rows is not None  # `open_model` has refused a new site without a table
        raise_all(me.gate.objections_to_whole_table(rows))
    elif not me.site.has_holdout:
        return None
    else:
        me.gate.load_trained_ids(piece)
        try:
            rows = evaluation.held_out(me.site, piece)
        except NoRowsError:
            return None
    # The floor in force has no say here, or a miner could vary it to count a site's rows.
    return rows if rows.labelled_rows >= me.site.policy.min_holdout else None


def _agree_on_sites(
    me: Participant, roster: Roster, rows: Dataset | None
) -> tuple[list[str], dict[str, str]]:
    """The sites that are scored, and a sentence on each that was asked for and is left out.

    The new sites' part of a result can be had alone and subtracted. So if only one trainer is
    left, the result gives its own figures, which its policy must allow.

    Gives: each site, its `Offer`. Learns: each site, everyone's.
    """
    job, name = me.job, me.site.name
    if name not in (job.sites or job.parties):
        own = Offer.NOT_ASKED
    elif rows is None:
        own = Offer.TOO_FEW
    else:
        may_stand_alone = name in job.new_sites or me.gate.gives_own_figures
        own = Offer.EVEN_ALONE if may_stand_alone else Offer.ONLY_POOLED
    offers = me.link.tell_each_other(roster.owners, catalogue.general.STATUS, own, Offer)
    left_out = {
        each: f"{each} is left out: it has no held-out rows, or fewer than its policy.min_holdout."
        for each, offer in offers.items()
        if offer is Offer.TOO_FEW
    }
    scored = [each for each in job.sites or job.parties if each not in left_out]
    trainers = [each for each in scored if each in job.trainers]
    if len(trainers) == 1 and offers[lone := trainers[0]] is Offer.ONLY_POOLED:
        scored.remove(lone)
        left_out[lone] = (
            f"{lone} is left out: no other site that trained the model has rows to pool with "
            "its own, and its policy.by_site allows no figures of it alone."
        )
    if not scored:
        raise RefusedError(
            " ".join([f"No site is left to evaluate {job.model} on.", *left_out.values()]),
            fix="A steward can give `join` --holdout-table FILE, or set holdout_table in "
            "party.yaml; `ppdt-party check` says if it has too few rows. `ppdt-miner validate` "
            "needs no held-out rows.",
            shareable=True,
        )
    return scored, left_out


def _with_new_sites(
    me: Participant,
    engine: Engine,
    piece: Piece | None,
    rows: Dataset | None,
    scored: list[str],
    floor: int,
) -> tuple[Piece | None, Dataset | None, int, int]:
    """Lend the model. Returns it, the rows as it reads them, the number of classes and the floor.

    Gives: the first trainer, the sizes that a site needs to keep in step even without the model.
    Learns: each new site, those.
    """
    site, job, row = me.site, me.job, catalogue.general.TABLE_SIZE
    if piece:
        sizes = len(piece.forest.classes), len(new_sites.numeric_columns(piece)), floor
        me.link.tell(job.new_sites if site.name == job.trainers[0] else (), row, sizes)
    else:
        sizes = me.link.learn(job.trainers[0], row, tuple[int, int, int])
    classes, numeric, floor = sizes[0], sizes[1], max(sizes[2], floor)
    piece = new_sites.lend(me.link, job, piece, scored)
    if site.name in job.trainers:
        measured = rows or _trained_on(me)
    else:
        measured = rows = new_sites.read_for(site, piece, rows, floor) if piece and rows else None
    new_sites.require_one_scale(engine, site, piece, measured, numeric, floor)
    return piece, rows, classes, floor


def _trained_on(me: Participant) -> Dataset | None:
    """A model outlives its training table, which may since be gone or lack approval."""
    try:
        return None if me.gate.study_objection() else me.site.tables.training()
    except PpdtError:
        return None
