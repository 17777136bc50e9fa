"""Whether a daemon takes a job, and everything that would keep it from a training."""

from collections.abc import Collection, Iterator

from ppdt_core.disclosure.plan import seed_warning, uses_seed
from ppdt_core.errors import ConfigError, PpdtError, RefusedError, raised
from ppdt_core.jobs.job import PROTOCOL_VERSION, Job, Purpose
from ppdt_core.learning.options import Algorithm, Partition, Protocol
from ppdt_core.limits import MAX_CONCURRENT_RUNS
from ppdt_core.net.channels import LOSS_SECONDS
from ppdt_core.net.config import PartyConfig
from ppdt_core.tables.table import Kind
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.runs.participant import require_roles
from ppdt_party.site.bins import id3_refusal, unfit_for_id3
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.ids import index_of
from ppdt_party.site.models import MAX_PENDING
from ppdt_party.site.site import Site
from ppdt_party.site.warnings import count_for_miner
from ppdt_party.training.commutative.trainer import needs_shares
from ppdt_party.training.journal import earlier_attempt


def read_job(me: str, request: wire.Job) -> Job:
    if request.protocol_version != PROTOCOL_VERSION:
        raise refused(
            f"{me} speaks protocol {PROTOCOL_VERSION}, and the miner {request.protocol_version}",
            "Install the same release everywhere.",
        )
    try:
        return Job.from_wire(request)
    except ConfigError as error:
        raise ConfigError(error.cause, fix=error.fix, shareable=True) from None


def require_all_parties(config: PartyConfig, job: Job) -> None:
    """A miner that could leave a party out could learn its data from the difference.

    To use a model, the parties must be those that trained it, which its first step checks.
    """
    absent = set(config.parties) - set(job.parties)
    if sorted([*job.parties, *absent]) != sorted(config.parties) or (absent and not job.uses_model):
        raise refused(
            f"{config.name} works with exactly these parties: {', '.join(sorted(config.parties))}",
            "List those, and no others, in the topology.",
        )


def require_capacity(site: Site, job: Job, running: Collection[Job]) -> None:
    if len(running) >= MAX_CONCURRENT_RUNS:
        raise refused(f"{site.name} is busy with {MAX_CONCURRENT_RUNS} runs", "Try again later.")
    if any(train_same_model(job, each) for each in running):
        raise refused(
            f"{site.name} is training {job.model} in another run",
            "Use another name, or wait for that run to end. "
            f"One that has failed ends within {LOSS_SECONDS} seconds.",
        )


def train_same_model(job: Job, other: Job) -> bool:
    return job.purpose is other.purpose is Purpose.TRAIN and job.model == other.model


def obstacles(
    site: Site, ledger: Ledger, job: Job, miner: str, dataset: Dataset | None
) -> Iterator[PpdtError]:
    """All that this party can find alone, before anything is charged or disclosed."""
    trains, gate = job.grows_trees, Gate(site, job, miner)
    if not (resuming := trains and bool(earlier_attempt(site, job))):
        gate.file_for_approval(dataset)
    yield from (objections := list(gate.objections(dataset, resuming=resuming)))
    if trains:
        yield from raised(require_roles, site, job)
        yield from raised(_require_room, site, ledger, job, miner)
    if objections:  # what follows tells of the table's content, which needs the policy's consent
        return
    vertical = trains and job.partition is Partition.VERTICAL
    if dataset and (vertical or job.purpose is Purpose.OVERLAP):
        yield from raised(lambda: index_of(site.name, dataset.identified()))
    if dataset and trains:
        yield from raised(_require_suitable, site.name, job, dataset)


def findings(site: Site, ledger: Ledger, job: Job, miner: str) -> tuple[list[PpdtError], list[str]]:
    """The obstacles, and what the analyst should hear though it stops nothing."""
    problems, notes = list[PpdtError](), list[str]()
    try:
        if dataset := site.tables.training():
            notes += count_for_miner(site.name, "table", dataset.warnings(job.partition))
        problems.extend(obstacles(site, ledger, job, miner, dataset))
    except PpdtError as error:
        problems.append(error)
    if uses_seed(job) and site.seed is not None:
        notes.append(seed_warning(site.name))
    if job.model:
        notes += [error.cause for error in raised(site.models.in_use.find, job.model)]
    return problems, notes


def _require_room(site: Site, ledger: Ledger, job: Job, miner: str) -> None:
    site.checkpoints.require_writable()
    site.models.require_writable()
    if not job.model:
        return
    pieces, checkpoint = site.models.readable(job.model), site.checkpoints.find_intact(job.model)
    owners = [piece.miner or ledger.miner_of(job.model, piece.run) for piece in pieces]
    if {*owners, checkpoint and checkpoint.terms["miner"]} - {None, miner}:
        raise refused(
            f"At {site.name}, the name {job.model} belongs to another miner's model",
            "Choose another name.",
        )
    if job.run in {piece.run for piece in pieces}:
        raise refused(f"{site.name} has had that run already", "Start a new run.")
    if len(site.models.pending(job.model)) >= MAX_PENDING:
        raise refused(
            f"{site.name} has {MAX_PENDING} unfinished trainings of {job.model}, the limit",
            "Choose another name, or have its steward delete the model.",
        )
    # A run of the first release that failed while saving may have left a piece in use.
    earlier, piece = earlier_attempt(site, job), site.models.in_use.find_intact(job.model)
    leftover = bool(earlier and piece and not piece.identity and piece.run in earlier.runs)
    site.models.in_use.require_room(job.model, overwrite=job.overwrite or leftover)


def _require_suitable(me: str, job: Job, dataset: Dataset) -> None:
    """It goes by the whole table: to know which rows are common, they would have to be matched."""
    options, vertical = job.training, job.partition is Partition.VERTICAL
    # Whose horizontal rows have gaps is not for the miner to know; the parties vote on that.
    if options.algorithm is Algorithm.ID3 and unfit_for_id3(
        {
            name: kind in (Kind.NUMERIC, Kind.DATE) or (vertical and dataset.is_incomplete(name))
            for name, kind in dataset.features
        }
    ):
        raise id3_refusal(me)
    commutative = vertical and options.protocol is Protocol.COMMUTATIVE
    if commutative and any(dataset.is_incomplete(name) for name, _ in dataset.features):
        raise needs_shares(f"missing values, which {me} has")


def refused(cause: str, fix: str) -> RefusedError:
    return RefusedError(f"{cause}.", fix=fix, shareable=True)
