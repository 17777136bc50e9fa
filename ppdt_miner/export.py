"""Putting the whole model together from what the parties keep, and the facts for its report."""

from collections.abc import Sequence

from ppdt_core.disclosure.catalogue import rows_for
from ppdt_core.disclosure.plan import collusion, learned
from ppdt_core.disclosure.row import Audience
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.model_versions import with_version
from ppdt_core.jobs.stored import Shape
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.model.forest import Forest
from ppdt_core.model.joining import joined
from ppdt_core.net.config import Topology
from ppdt_core.reports.report import Facts, option_texts
from ppdt_miner.parties import Parties
from ppdt_miner.run import model_job, opened
from ppdt_miner.training import binning_note


def export(parties: Parties, name: str, shape: Shape) -> Forest:
    with opened(parties, model_job(parties, Purpose.EXPORT, name, shape)) as run:
        pieces = run.export()
    return joined([Forest.model_validate_json(piece) for piece in pieces.values()], list(pieces))


def facts(
    topology: Topology, name: str, shape: Shape, notes: Sequence[str], *, exported: bool
) -> Facts:
    evaluation = None
    if shape.confusion or shape.errors:
        evaluation = Evaluation(
            shape.classes,
            shape.confusion,
            notes=shape.notes or (),
            scores=shape.scores,
            errors=shape.errors,
            sites=shape.scored_sites or (),
        )
    job = topology.job(partition=shape.partition, parties=shape.parties, training=shape.training)
    happened = {Purpose.TRAIN: True, Purpose.EVALUATE: bool(evaluation), Purpose.EXPORT: exported}
    disclosed = [
        entry
        for purpose in filter(happened.get, happened)
        for entry in rows_for(
            job.model_copy(update={"purpose": purpose, "scores": bool(shape.scores)})
        )
    ]
    members = {
        Audience.MINER: [topology.miner.name],
        Audience.DATA_PARTIES: list(shape.parties),
        Audience.FIRST_PARTY: sorted(shape.parties)[:1],
        Audience.HOLDERS: list(shape.lone_holders or ()),
    }
    if (binned := shape.sizes.binned_columns) and not shape.training.boost:
        notes = [*notes, binning_note(binned, shape.training.max_bins)]
    return Facts(
        title=with_version(name, shape.number),
        shape=shape.nodes,
        options={"partition": shape.partition, **option_texts(shape.training)},
        evaluation=evaluation,
        disclosures=learned(list(dict.fromkeys(disclosed)), members),
        collusion=collusion(job, members),
        notes=notes,
        rounds=shape.training.boost or 0,
    )
