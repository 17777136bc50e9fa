"""Everything that would stop a training, and who must fix it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from ppdt_core.errors import ConfigError, PpdtError, RefusedError, together
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.version import PROTOCOL_VERSION, require_same_release
from ppdt_core.net.channels import failure_from_wire
from ppdt_core.net.identity import expiry_warnings
from ppdt_core.text import printable
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.parties import Parties


@dataclass(frozen=True)
class Check:
    """`problems` has a list for each party and, once those are all empty, one for "schema".

    `ok` says that there are none, and `warnings` do not stop a run. Printing a check gives what
    the command prints.
    """

    problems: Mapping[str, Sequence[PpdtError]]
    warnings: Sequence[str] = ()

    @property
    def ok(self) -> bool:
        return self.worst is None

    @property
    def worst(self) -> PpdtError | None:
        found = [problem for each in self.problems.values() for problem in each]
        return max(found, key=lambda problem: problem.exit_status, default=None)

    def require(self) -> None:
        """Raise one failure that has every party's problems."""
        if not self.ok:
            raise together(problem for each in self.problems.values() for problem in each)

    def __str__(self) -> str:
        """A problem that several parties share, such as a lost relay, is told once."""
        texts = {name: [*map(str, each)] for name, each in self.problems.items()}
        lines = []
        for name, own in texts.items():
            for text in own or ["ok"]:
                sharing = [other for other in texts if text in texts[other]] or [name]
                if name == sharing[0]:
                    lines.append(f"{', '.join(sharing)}: {text}")
        return "\n".join(map(printable, [*lines, *(f"Warning: {w}" for w in self.warnings)]))


def inspect(parties: Parties, job: Job) -> tuple[dict[str, wire.Profile], Check]:
    """Each party's links, certificate, version, table and policy, without opening a run."""
    described, problems = profiles(parties)
    request, warnings = wire.Inspection(job=job.to_wire(), links=described), list[str]()
    for name, found in parties.survey(lambda stub, _: stub.Inspect(request), described).items():
        if isinstance(found, PpdtError):
            problems[name].append(found)
        else:
            problems[name] += map(failure_from_wire, found.problems)
            warnings += found.notes
    roles = {name: (tuple(each.holders), each.dealer) for name, each in described.items()}
    for name, own in roles.items():
        if own != max(roles.values(), key=list(roles.values()).count):
            problems[name].append(
                ConfigError(
                    f"{name} names other holders or another dealer than the rest.",
                    fix="Give `holders` and `dealer` the same values in every party.yaml.",
                )
            )
    ends = {n: datetime.fromtimestamp(d.certificate_expires, UTC) for n, d in described.items()}
    ends[parties.topology.miner.name] = parties.certificate.not_valid_after_utc
    return described, Check(problems, [*warnings, *expiry_warnings(ends)])


def profiles(parties: Parties) -> tuple[dict[str, wire.Profile], dict[str, list[PpdtError]]]:
    """The daemons that answer and run this miner's release, and every daemon's problems."""
    described: dict[str, wire.Profile] = {}
    problems: dict[str, list[PpdtError]] = {}
    for name, answer in parties.profiles().items():
        if isinstance(answer, PpdtError):
            problems[name] = [answer]
            continue
        try:
            require_same_release(
                name, party_version=answer.protocol_version, miner_version=PROTOCOL_VERSION
            )
        except RefusedError as error:
            problems[name] = [error]
        else:
            problems[name] = []
            described[name] = answer
    return described, problems
