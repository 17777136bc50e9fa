"""All that a daemon makes of one version of party.yaml and of the certificates that it names.

reloading.py replaces the `Setup` when the file changes. A run keeps the one that it had at `Agree`,
and `oversight/narrowing.py` says whether a later policy lets the run go on.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.version import PROTOCOL_VERSION
from ppdt_core.learning.options import Partition
from ppdt_core.net.channels import Route
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import Identity, load_identity
from ppdt_core.net.trust import Trust
from ppdt_core.tables.table import column_key
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.server.callers import Callers
from ppdt_party.server.relay_link import tunnels_of
from ppdt_party.site.files import FileTables
from ppdt_party.site.site import Site


@dataclass(frozen=True, eq=False)
class Setup:
    """Making one reads no table and starts nothing, so one that is refused is simply dropped."""

    config: PartyConfig
    identity: Identity
    site: Site
    callers: Callers
    routes: tuple[Route, ...]

    @classmethod
    def of(cls, config: PartyConfig) -> "Setup":
        identity = load_identity(config)
        Ledger.of(config)  # which reads the retired certificates
        tunnels, only_relay = tunnels_of(config), config.listen is None
        routes = tuple(
            Route.to(peer, identity, tunnels, only_relay=only_relay) for peer in config.peers
        )
        return cls(config, identity, Site.of(config), Callers(config), routes)

    @property
    def tables(self) -> FileTables:
        assert isinstance(self.site.tables, FileTables)
        return self.site.tables

    def profile(self, miner: str) -> wire.Profile:
        config = self.config
        return wire.Profile(
            name=config.name,
            protocol_version=PROTOCOL_VERSION,
            has_table=config.table is not None,
            has_class=_states_class(config),
            holders=config.holders,
            dealer=config.dealer or "",
            certificate_expires=int(self.identity.chain[0].not_valid_after_utc.timestamp()),
            min_branch=config.policy.min_branch,
            seeded=config.seed is not None,
            gives_scores=miner in config.policy.validators,
            allows_external=config.policy.external_validation
            and (config.study is None or config.study.allows.external_validation),
        )

    def require_same_party(self, running: "Setup") -> None:
        """The ledger, the quotas and the models belong to one name, one key and one folder."""
        is_same = {
            "name": self.config.name == running.config.name,
            "key": self.identity.key.public_key() == running.identity.key.public_key(),
            "state": self.config.state.resolve() == running.config.state.resolve(),
        }
        if changed := [f"`{setting}`" for setting, same in is_same.items() if not same]:
            raise ConfigError(
                f"{' and '.join(changed)} cannot change while the daemon runs.",
                fix="Undo that change, or stop the daemon and start it again.",
            )

    def changes_since(self, earlier: "Setup") -> Iterator[str]:
        """For the log and the ledger. A table's settings may hold a password, so none is quoted."""
        for setting, value in self.config:
            if setting != "policy" and value != getattr(earlier.config, setting):
                yield f"{setting} changed"
        before, now = (
            each.config.policy.model_dump(mode="json", by_alias=True) for each in (earlier, self)
        )
        for rule in now:
            if now[rule] != before[rule]:
                old, new = (json.dumps(each[rule], ensure_ascii=False) for each in (before, now))
                yield f"policy.{rule} was {old} and is {new}"
        if self.identity.chain != earlier.identity.chain:
            yield "its own certificate was replaced"
        trusted_before, trusted = earlier._trusted(), self._trusted()
        yield from (str(each) for name, each in trusted.items() if each != trusted_before.get(name))
        yield from (
            f"{name} is no longer trusted" for name in trusted_before if name not in trusted
        )

    def _trusted(self) -> dict[str, Trust]:
        return {each.name: each for each in (*self.callers.parties, *self.callers.miners)}


def _states_class(config: PartyConfig) -> bool:
    """Going by party.yaml alone, since a description must not wait for the table or depend on it.

    A vertical party may therefore have a study's outcome without saying so here.
    """
    table, outcome = config.table, config.study.outcome if config.study else None
    if table is None or outcome is None:
        return bool(table and table.label)
    is_horizontal = config.policy.partition is Partition.HORIZONTAL
    return is_horizontal or column_key(table.label or "") == column_key(outcome)
