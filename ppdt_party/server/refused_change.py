"""A daemon's note that it has not taken a change of party.yaml, which `check` and `health` read."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from ppdt_core.errors import ConfigError, PpdtError
from ppdt_core.jobs.store import Store
from ppdt_core.net.config import PartyConfig
from ppdt_core.settings import Settings, readable_up_to
from ppdt_party.oversight.ledger import Ledger

KEEPS_THE_OLD = "A daemon that is running keeps its earlier configuration."
_NAME = "refused"


class RefusedChange(Settings):
    version: Annotated[int, readable_up_to(1)] = 1
    file: str  # a digest of party.yaml, so that the note lapses once the file is edited
    cause: str
    fix: str


def note_refusal(config: PartyConfig, content: bytes, error: PpdtError) -> None:
    note = RefusedChange(file=_digest(content), cause=error.cause, fix=error.fix)
    _store(config).save(_NAME, note)


def clear_refusal(config: PartyConfig) -> None:
    _store(config).delete(_NAME)


def refusal_of(config: PartyConfig, config_file: Path) -> ConfigError | None:
    """The daemon's reason, if it has refused party.yaml as the file now is."""
    note = _store(config).find_intact(_NAME)
    if note and note.file == _digest(config_file.read_bytes()):
        return ConfigError(note.cause, fix=note.fix)
    return None


def require_taken(config: PartyConfig, config_file: Path, *, is_serving: bool) -> None:
    with saying_what_a_daemon_does():
        if refusal := refusal_of(config, config_file):
            raise refusal
        # A daemon starts by writing in its ledger. Its note is then in that other folder too.
        if is_serving and not Ledger.of(config).path.exists():
            raise ConfigError(
                f"{config.state} has no ledger, and `state` cannot change while the daemon runs.",
                fix="Undo that change, or stop the daemon and start it again.",
            )


@contextmanager
def saying_what_a_daemon_does() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(error.cause, fix=f"{error.fix} {KEEPS_THE_OLD}") from None


def _store(config: PartyConfig) -> Store[RefusedChange]:
    return Store(RefusedChange, config.state / "changes", config.name, "refused change")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
