"""Whether a daemon opens a run for a job. The policy is applied in ppdt_party/oversight/."""

from collections.abc import Collection

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.version import PROTOCOL_VERSION, require_same_release
from ppdt_core.limits import MAX_CONCURRENT_RUNS, MAX_OPEN_PREDICTIONS
from ppdt_core.net.channels import LOSS_SECONDS
from ppdt_core.net.config import PartyConfig
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.runs.obstacles import refused
from ppdt_party.site.site import Site


def read_job(me: str, request: wire.Job) -> Job:
    require_same_release(me, party_version=PROTOCOL_VERSION, miner_version=request.protocol_version)
    try:
        return Job.from_wire(request)
    except ConfigError as error:
        raise ConfigError(error.cause, fix=error.fix, shareable=True) from None


def require_all_parties(config: PartyConfig, job: Job) -> None:
    """A miner that could leave a party out could learn its data from the difference.

    So a job must name whom it leaves out, and the policy then judges that.
    To use a model, the parties must be those that trained it, which its first step checks.
    """
    absent = set(config.parties) - set(job.parties)
    has_strangers_or_repeats = sorted([*job.parties, *absent]) != sorted(config.parties)
    hides_absence = absent != set(job.training.without_party or ()) and not job.uses_model
    if has_strangers_or_repeats or hides_absence or config.name in absent:
        raise refused(
            f"{config.name} works with exactly these parties: {', '.join(sorted(config.parties))}",
            "List those, and no others, in the topology.",
        )


def require_capacity(site: Site, job: Job, running: Collection[Job]) -> None:
    """Predictions may stay open for months, so they are counted apart from the other runs."""
    predicts = job.purpose is Purpose.PREDICT
    most = MAX_OPEN_PREDICTIONS if predicts else MAX_CONCURRENT_RUNS
    if sum((each.purpose is Purpose.PREDICT) == predicts for each in running) >= most:
        runs = "runs of predictions" if predicts else "runs"
        raise refused(f"{site.name} is busy with {most} {runs}", "Try again later.")
    if any(train_same_model(job, each) for each in running):
        raise refused(
            f"{site.name} is training {job.model} in another run",
            "Use another name, or wait for that run to end. "
            f"One that has failed ends within {LOSS_SECONDS} seconds.",
        )


def train_same_model(job: Job, other: Job) -> bool:
    return job.kind.stores_model and other.kind.stores_model and job.model == other.model
