"""A site's folder as `join` finds it, and what in it is the steward's own."""

import hashlib
import itertools
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.store import Store, write_atomically
from ppdt_core.net.config import Contact, Credentials, PartyConfig, Peer
from ppdt_core.settings import (
    Settings,
    load_yaml,
    parsed_yaml,
    readable_up_to,
    settings_at,
)
from ppdt_core.terminal import command_line
from ppdt_party.joining.first_config import first_config
from ppdt_party.joining.known_keys import KnownKeys, keys_of
from ppdt_party.joining.narrowing import Rules, tightened_since
from ppdt_party.oversight.study_approval import StudyApproval
from ppdt_party.site.site import Site

_RECORD = "latest"
_OWN_FILES = ("name", "key", "certificate")


class OwnSettings(Credentials):
    """The part of party.yaml that must be sound before the site can join anything."""

    model_config = ConfigDict(extra="ignore")

    version: Annotated[int, readable_up_to(1)] = 1
    state: Path = Path("state")
    policy: Policy = Policy()
    peers: tuple[Peer, ...] = ()
    miners: tuple[Contact, ...] = ()


class Joined(Settings):
    """What `join` last wrote, by which the next one tells the steward's edits from its own."""

    version: Annotated[int, readable_up_to(1)] = 1
    file: str  # the digest of party.yaml
    policy: dict[str, Any]
    own_rules: dict[str, Any]
    known_keys: KnownKeys
    study: str  # its digest
    label: str | None = None  # if it followed from the study's outcome
    listen: str | None = None  # if it followed from the address in the invitation


@dataclass(frozen=True)
class SiteFolder:
    config_file: Path
    own: OwnSettings
    stated: dict[str, Any]  # party.yaml's content, but for `init`'s examples and `join`'s label
    joined: Joined | None
    is_hand_edited: bool

    @classmethod
    def open(cls, folder: Path) -> "SiteFolder":
        path = folder / "party.yaml"
        if not path.exists():
            command = command_line("ppdt-party", "init", "--name", "NAME", "--dir", folder)
            raise ConfigError(
                f"{folder} has no party.yaml.",
                fix=f"Give the folder that `init` made, or first run: {command}",
            )
        stated = load_yaml(path)
        own = settings_at(OwnSettings, stated, path)
        day_of_init = date.fromtimestamp(own.key.stat().st_mtime)
        example_text = first_config(own.name, day_of_init)
        if stated.get("peers") == (example := parsed_yaml(example_text))["peers"]:
            stated = {
                key: value
                for key, value in stated.items()
                if key in _OWN_FILES or value != example.get(key)
            }
        joined = _records(own).find(_RECORD)
        table = stated.get("table")
        if joined and isinstance(table, dict) and table.get("label") == joined.label:
            table.pop("label", None)
        untouched = (_digest(example_text.encode()), joined and joined.file)
        return cls(path, own, stated, joined, _digest(path.read_bytes()) not in untouched)

    def earlier_config(self) -> PartyConfig | None:
        """None unless party.yaml was already complete."""
        try:
            return settings_at(PartyConfig, self.stated, self.config_file)
        except ConfigError:
            return None

    def known_keys(self) -> KnownKeys:
        """A name's key changes only by an approval, however many invitations come in between."""
        listed = (*self.own.peers, *self.own.miners) if "peers" in self.stated else ()
        current, earlier = keys_of(listed), self.joined.known_keys if self.joined else {}
        return earlier | current if self._is_approved() else current | earlier

    def _is_approved(self) -> bool:
        with suppress(ConfigError):
            if (config := self.earlier_config()) and config.study:
                return StudyApproval(Site.of(config)).standing(of_table=False).allows_jobs
        return False

    def own_rules(self) -> Rules:
        """In a policy that `join` did not write, every rule that is not the default counts."""
        current = rules_of(self.own.policy)
        if self.joined:
            return tightened_since(self.joined.policy, current, self.joined.own_rules)
        usual = rules_of(Policy()) if "policy" in self.stated else current
        return {rule: value for rule, value in current.items() if value != usual[rule]}

    def as_written(self, path: Path) -> str:
        """A path for party.yaml. One in this folder stays relative, so that the folder can move."""
        folder, path = self.config_file.parent.absolute(), path.absolute()
        return str(path.relative_to(folder) if path.is_relative_to(folder) else path)

    def keep_copy(self) -> Path:
        names = (self.config_file.with_name(f"party.yaml.{n}.bak") for n in itertools.count(1))
        copy = next(name for name in names if not name.exists())
        shutil.copy2(self.config_file, copy)
        return copy

    def replace_config(
        self, text: str, config: PartyConfig, listen: str | None, label: str | None
    ) -> None:
        assert config.study
        record = Joined(
            file=_digest(text.encode()),
            policy=rules_of(config.policy),
            own_rules=dict(self.own_rules()),
            known_keys=self.known_keys(),
            study=config.study.digest(),
            label=label,
            listen=listen,
        )
        write_atomically(self.config_file, text)
        _records(self.own).save(_RECORD, record)


def rules_of(policy: Policy) -> dict[str, Any]:
    return policy.model_dump(mode="json", by_alias=True)


def _records(own: OwnSettings) -> Store[Joined]:
    return Store(Joined, own.state / "joinings", own.name, "joining record")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
