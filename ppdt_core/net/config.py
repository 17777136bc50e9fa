"""party.yaml and topology.yaml.

Only a party's own file, and never a miner's request, decides whom that party trusts. The roles in a
topology are merely those that an invitation proposes.
"""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ByteSize, Field, model_validator

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Declared, Job, Name
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.policy import MINER_RULES, Policy
from ppdt_core.jobs.roles import too_few_sites
from ppdt_core.jobs.study import Study
from ppdt_core.learning.options import (
    ONLY_FOR_BOOSTING,
    PartialTrainingOptions,
    Partition,
    TrainingOptions,
    require_chosen_columns,
    with_changes,
)
from ppdt_core.limits import MAX_PARTIES
from ppdt_core.settings import Settings, readable_up_to, validated
from ppdt_core.tables.reading import TableSettings, overridden


def checked_address(address: str) -> str:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError("expected host:port, such as 127.0.0.1:7001")
    return address


Address = Annotated[str, AfterValidator(checked_address)]

# The descriptions of keys that occur in two places.
_CERTIFICATE = "The certificate's file."
_VERSION = "The version of the file's format."
_RELAY = "The relay's `host:port`."
_HOLDERS = (
    "The two parties that compute. Both need tables. An invitation proposes the first two "
    "parties by default."
)
_DEALER = "An optional third party that supplies the holders with random numbers."
_STUDY = "What the stewards agree to. A party refuses jobs for any other study."
_DECLARED = "Values that the analyst states, so that horizontal parties need not pool theirs."


class Contact(Settings):
    """Someone who is trusted under this name: by their own certificate, or by its issuer."""

    name: Name = Field(description="The name, as every party lists it.")
    certificate: Path | None = Field(default=None, description=_CERTIFICATE)
    authority: Path | None = Field(
        default=None,
        description="The file of a certificate authority, which is trusted in place of one "
        "pinned certificate.",
    )
    dns_name: str | None = Field(
        default=None,
        description="The DNS name that the certificate must carry. The default is `name`.",
    )

    @model_validator(mode="after")
    def _is_recognisable(self) -> Self:
        if self.certificate is None and self.authority is None:
            raise ValueError("give either certificate or authority")
        return self


class Peer(Contact):
    address: Address | None = Field(
        default=None,
        description="Another party's `host:port`. A party without an address is reached through "
        "the relay.",
    )
    via_proxy: bool = Field(
        default=False,
        description="Dial that address through the proxy in `https_proxy` or `grpc_proxy`.",
    )


class Credentials(Contact):
    certificate: Path = Field(description=_CERTIFICATE)
    key: Path = Field(description="The file of your own private key.")


class PartyConfig(Credentials):
    version: Annotated[int, readable_up_to(1)] = Field(default=1, description=_VERSION)
    # The relay must show the certificate of one of `miners`.
    relay: Address | None = Field(default=None, description=_RELAY)
    listen: Address | None = Field(
        default=None,
        description="The `host:port` on which the daemon listens. A party that uses the relay "
        "needs none.",
    )
    address: Address | None = Field(
        default=None,
        description="The `host:port` at which others reach this party. The default is `listen`.",
    )
    retired_certificates: tuple[Path, ...] = Field(
        default=(),
        description="The certificates of this party's earlier keys, which are needed to verify "
        "the ledger.",
    )
    table: TableSettings | None = Field(
        default=None,
        description="The table settings of the training data. Only the dealer may have no table.",
    )
    prediction_table: TableSettings | None = Field(
        default=None,
        description="The records to predict: a path, or the settings that differ from `table`. "
        "The default is `table`.",
    )
    holdout_table: TableSettings | None = Field(
        default=None,
        description="The rows on which models are evaluated, given like `prediction_table`.",
    )
    models: Path = Field(default=Path("models"), description="The folder for models.")
    state: Path = Field(
        default=Path("state"),
        description="The folder for the ledger, quotas, approvals and checkpoints.",
    )
    seed: int | None = Field(
        default=None,
        description="Fixes the folds and the samples. "
        "Use it only in rehearsals, because real ones must be secret.",
    )
    memory_limit: ByteSize | None = Field(
        default=None,
        description="The memory that vertical work and validations plan to stay within, such as "
        "`8 GB`. The default is the machine's memory.",
    )
    peers: tuple[Peer, ...] = Field(
        min_length=1, max_length=MAX_PARTIES - 1, description="The identity of every other party."
    )
    miners: tuple[Contact, ...] = Field(
        min_length=1, description="The identity of each trusted miner."
    )
    holders: tuple[Name, Name] | None = Field(default=None, description=_HOLDERS)
    dealer: Name | None = Field(default=None, description=_DEALER)
    policy: Policy = Field(default=Policy(), description="The rules that say what miners may do.")
    study: Study | None = Field(default=None, description=_STUDY)
    declared: Declared = Field(default=Declared(), description=_DECLARED)

    @model_validator(mode="before")
    @classmethod
    def _other_tables_follow_the_first(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(table := fields.get("table"), dict):
            for key in ("prediction_table", "holdout_table"):
                if isinstance(other := fields.get(key), str | dict):
                    changes = {"path": other} if isinstance(other, str) else other
                    fields = fields | {key: overridden(table, changes)}
        return fields

    @model_validator(mode="after")
    def _roles_fit(self) -> Self:
        _require_distinct([self, *self.peers, *self.miners])
        if not (self.listen or self.relay):
            raise ValueError("give listen, or relay for a site that opens no port")
        _require_reachable(self.peers, self.relay)
        roles, faults = [*(self.holders or ()), *filter(None, [self.dealer])], []
        if len(roles) == 1 or len(set(roles) & set(self.parties)) < len(roles):
            faults.append(
                "holders and dealer must be three of this party and its peers, or holders alone two"
            )
        listed = {name for rule in MINER_RULES for name in self.policy.miners(rule)}
        unknown = sorted(listed - {miner.name for miner in self.miners})
        faults += [f"policy: {name} is not under miners" for name in unknown]
        if self.table is None and self.name != self.dealer:
            faults.append("table: this key is required of every party but the dealer")
        if faults:
            raise ValueError("; ".join(faults))
        return self

    @property
    def parties(self) -> list[str]:
        return [self.name, *(peer.name for peer in self.peers)]


class Topology(Settings):
    version: Annotated[int, readable_up_to(1)] = Field(default=1, description=_VERSION)
    partition: Partition = Field(
        description="`horizontal` if the parties have different rows, or `vertical` if they have "
        "different columns."
    )
    miner: Credentials = Field(description="The miner's own identity.")
    parties: tuple[Peer, ...] = Field(
        min_length=2,
        max_length=MAX_PARTIES,
        description="The identity of every party, including the dealer. If two vertical parties' "
        "columns are equally good, the earlier party's wins.",
    )
    relay: Address | None = Field(default=None, description=_RELAY)
    holders: tuple[Name, Name] | None = Field(default=None, description=_HOLDERS)
    dealer: Name | None = Field(default=None, description=_DEALER)
    training: PartialTrainingOptions = Field(
        default=PartialTrainingOptions(), description="The training options. Flags override them."
    )
    declared: Declared = Field(default=Declared(), description=_DECLARED)
    study: Study | None = Field(default=None, description=_STUDY)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        _require_distinct([self.miner, *self.parties])
        _require_reachable(self.parties, self.relay)
        if self.partition is Partition.VERTICAL and self.declared != Declared():
            raise ValueError("declared: only for horizontal data; vertical values are not pooled")
        return self

    def job(self, **changes: object) -> Job:
        """A new run of the training that this file describes, or of something else."""
        fields: dict[str, object] = {
            "run": secrets.token_hex(16),
            "purpose": Purpose.TRAIN,
            "partition": self.partition,
            "declared": self.declared,
            "study": self.study.digest() if self.study else "",
        }
        if "training" not in changes:
            # Options that wait for --boost must not stop a job that trains nothing.
            waiting = "purpose" in changes and not self.training.boost
            unset = dict.fromkeys(ONLY_FOR_BOOSTING if waiting else ())
            if "purpose" in changes:
                unset |= dict.fromkeys(["columns", "without_party"])
            fields["training"] = with_changes(self.training, unset)
        fields |= changes
        if "parties" not in fields:
            options = validated(TrainingOptions, fields["training"], "The training options")
            fields["parties"] = self.taking_part(options)
        return validated(Job, fields, "The job")

    def taking_part(self, options: TrainingOptions) -> list[str]:
        """The parties of a job with these options, which may name only what this file offers."""
        names, absent = [party.name for party in self.parties], options.without_party or ()
        if absent and self.partition is Partition.VERTICAL:
            raise ConfigError(
                "--without-party needs horizontal data: no vertical party has rows of its own.",
                fix="To do without a party's predictors, name the others with --columns.",
            )
        if unknown := [name for name in absent if name not in names]:
            raise ConfigError(
                f"--without-party names {unknown[0]!r}, which the topology does not list.",
                fix=f"Choose from {', '.join(names)}.",
            )
        if len(names) - len(absent) < 2:
            raise too_few_sites()
        if self.study and self.study.columns:
            require_chosen_columns(options, self.study.columns, "the study")
        return [name for name in names if name not in absent]


def _require_distinct(contacts: Sequence[Contact]) -> None:
    names = [contact.name.lower() for contact in contacts]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"the name {repeated[0]} is used twice")


def _require_reachable(peers: Sequence[Peer], relay: str | None) -> None:
    if not relay and (lacking := [peer.name for peer in peers if not peer.address]):
        raise ValueError(f"give {lacking[0]} an address, or name a relay to reach it through")
