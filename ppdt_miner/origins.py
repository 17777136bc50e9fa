"""What a result's report says of the run that made it."""

from collections.abc import Sequence

from ppdt_core.jobs.conditions import in_words
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.origin import Origin
from ppdt_core.net.config import Topology


def origin_of(
    topology: Topology, owners: Sequence[str], options: TrainingOptions | None = None
) -> Origin:
    origin = Origin(partition=topology.partition, sources=tuple(owners), options=options)
    if not (study := topology.study):
        return origin
    of_study = {
        "study": study.digest(),
        "purpose": study.purpose,
        "outcome": study.outcome or "",
        "cohort": tuple(f"“{name}” is {in_words(each)}" for name, each in study.where.items()),
    }
    return origin.model_copy(update=of_study)
