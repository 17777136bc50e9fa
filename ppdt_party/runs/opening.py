"""The two ways to take the step `Agree`: on the training table, or on a stored model."""

from ppdt_core.errors import ConfigError, raise_all
from ppdt_core.jobs.roles import too_few_sites
from ppdt_core.jobs.stored import Piece
from ppdt_party.matching.alignment import agree_on_ids
from ppdt_party.oversight.agreement import another_run
from ppdt_party.oversight.roster import Roster
from ppdt_party.oversight.rules import loss_of_model
from ppdt_party.runs.obstacles import obstacles, training_table
from ppdt_party.runs.participant import Participant
from ppdt_party.site.dataset import Dataset
from ppdt_party.training.journal import drop_checkpoint


def open_table(me: Participant) -> tuple[Roster, Dataset | None]:
    """Apply the policy to the training table, and agree on the job with the other parties.

    The dataset is None at a dealer without a table.
    """
    job = me.job
    dataset = training_table(me.site)
    raise_all(obstacles(me.site, me.ledger, job, me.miner, dataset))
    roster = me.agree(
        has_table=bool(dataset),
        has_class=bool(dataset and dataset.label),
        has_group=job.kind.has_folds
        and job.aligns_rows
        and bool(dataset and dataset.outline.groups),
    )
    if job.training.without_party and len(roster.owners) < 2:
        raise too_few_sites()
    if dataset and (job.aligns_rows or job.kind.counts_common_ids):
        roster = agree_on_ids(me.link, roster, dataset.outline)
    return roster, dataset


def open_model(me: Participant) -> tuple[Roster, Piece | None]:
    """Agree that all the parties have pieces of one training, and apply the policy to this one's.

    The piece is None at a dealer without a table. Such a dealer takes part only if the holders
    score the rows, and then it consents wherever the others do. It is also None at a site that
    evaluates a model which it did not train.
    """
    site, job = me.site, me.job
    if job.predicts_on_shares and not site.has_table:
        return me.agree(has_table=False, has_class=False), None

    if site.name in job.new_sites:
        if not site.has_table:
            raise ConfigError(
                f"{site.name} has no table to evaluate {job.model} on.",
                fix="Choose another --site.",
                shareable=True,
            )
        me.gate.admit()
        return me.agree(has_table=True, has_class=True), None

    piece = _load_piece(me)
    roster = me.agree(
        has_table=True, has_class=piece.forest.has_label, model=piece.training_identity
    )
    if lapsed := [party for party in piece.parties if party not in roster.owners]:
        raise ConfigError(
            f"{lapsed[0]} helped to train {job.model}, but now has no table.",
            fix=f"{lapsed[0]}'s steward must put `table` back in party.yaml. Or train again.",
            shareable=True,
        )
    # Every party has its piece. If this one is still pending, the training only missed `Finish`,
    # and the miner that trained it may make up for that now.
    if piece.run in site.models.pending(job.model) and piece.miner == me.miner:
        site.models.adopt(job.model, piece)
        drop_checkpoint(site, job.model, piece.run)
    me.gate.admit_model(piece)
    return roster, piece


def _load_piece(me: Participant) -> Piece:
    """This party's piece, which must be of the training that the job describes."""
    site, job = me.site, me.job
    if loss := loss_of_model(site, job):
        raise ConfigError(loss, fix="Restore the piece, or train again.", shareable=True)
    piece = site.models.of_run(job.model, job.model_run)
    parties = piece.parties
    if job.uses_shares_of_model and piece.holders not in (None, me.roles.holders):
        raise ConfigError(
            f"{job.model} was trained with other holders than {site.name} now names.",
            fix="Put `holders` back as it was, since they keep its shares. Or train again.",
            shareable=True,
        )
    if job.predicts_on_shares and site.dealer and site.dealer not in parties:
        parties = (*parties, site.dealer)
    stored = piece.run, parties, piece.partition, piece.training.boost
    asked = job.model_run, job.trainers, job.partition, job.training.boost
    # The protocol decides how IDs are matched, and so what the matching discloses.
    other_matching = job.kind.aligns_rows and job.training.protocol != piece.training.protocol
    other_roles = job.training.without_party != piece.training.without_party
    other_version = job.model_version not in (0, piece.number)
    if stored != asked or other_matching or other_roles or other_version:
        raise another_run(job.model, site.name)
    return piece
