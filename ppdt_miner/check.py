"""Whether every daemon answers, and speaks this miner's protocol."""

from ppdt_core.errors import PpdtError, RefusedError
from ppdt_core.job import PROTOCOL_VERSION
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.parties import Parties


def survey(parties: Parties) -> dict[str, wire.Description | PpdtError]:
    found = parties.describe()
    for name, answer in found.items():
        if isinstance(answer, wire.Description) and answer.protocol_version != PROTOCOL_VERSION:
            found[name] = RefusedError(
                f"{name} speaks protocol {answer.protocol_version}, and the miner "
                f"{PROTOCOL_VERSION}.",
                fix="Install the same release everywhere.",
            )
    return found


def require_ready(parties: Parties) -> dict[str, wire.Description]:
    found = survey(parties)
    if problems := [answer for answer in found.values() if isinstance(answer, PpdtError)]:
        raise max(problems, key=lambda problem: problem.exit_status)
    return {name: each for name, each in found.items() if isinstance(each, wire.Description)}
