"""What a party brings to every run: its name, role and policy, its tables and its files."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import model_validator

from ppdt_core.jobs.job import Declared, Job
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.roles import Roles, roles_in
from ppdt_core.jobs.store import Record, Store
from ppdt_core.jobs.study import Study
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.trust import Trust
from ppdt_core.settings import Settings, readable_up_to
from ppdt_core.tables.keys import Key
from ppdt_party.site.files import FileTables, Tables
from ppdt_party.site.models import Models


class StoredSplit(NamedTuple):
    """A `Split`, and under the commutative protocol its owner."""

    column: int
    cut: int | None
    owner: str
    categories: tuple[int, ...] | None = None
    largest: int | None = None


class Checkpoint(Settings):
    """What a party needs to resume a training. It has no mask or share."""

    version: Annotated[int, readable_up_to(3)] = 3
    identity: str | None = None  # from version 2: of the run that was charged
    runs: tuple[str, ...]  # the first, and each that resumed it
    terms: dict[str, Any]
    table: str  # a digest
    id_order: tuple[str, ...] = ()  # as the roster had it. Earlier releases joined by place.
    # For each node of each finished level: its test, or None for a leaf.
    levels: tuple[tuple[StoredSplit | None, ...], ...] = ()
    # In boosting: this party's keys for sampling, and the tests of each round's trees.
    keys: tuple[str, ...] | None = None
    rounds: tuple[tuple[tuple[TwoWay | None, ...], ...], ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _without_sampled_rounds(cls, content: object) -> object:
        if isinstance(content, dict) and content.get("version") == 2:
            return {**content, "rounds": ()}
        return content

    @property
    def is_of_sampled_boosting(self) -> bool:
        """Version 2 boosted by another method, whose trees today's cannot continue."""
        return self.version == 2 and self.keys is not None

    @property
    def is_of_earlier_floor(self) -> bool:
        """Before version 3, one tree under a floor had other bins and divided its rows."""
        return self.version < 3 and self.keys is None and self.terms.get("min_branch", 1) > 1


@dataclass(frozen=True)
class Leniency:
    """A party's table settings of these names."""

    case_sensitive: bool = False
    local_values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Site:
    name: str
    holders: tuple[str, str] | None
    dealer: str | None
    policy: Policy
    tables: Tables
    models: Models
    state: Path
    memory_limit: int
    contacts: tuple[tuple[str, ...], ...] = ()  # whom it trusts, and by which certificates
    leniency: Leniency = field(default_factory=Leniency)
    has_table: bool = True
    seed: int | None = None
    key: Key = field(default_factory=Key)  # as its training table's settings state it
    study: Study | None = None
    declared: Declared = field(default_factory=Declared)  # as the study's topology has them
    has_relay: bool = False
    parties: tuple[str, ...] = ()  # all that it works with, and itself
    has_holdout: bool = True
    has_prediction_table: bool = True
    table_file: Path | None = None

    @classmethod
    def of(cls, config: PartyConfig) -> "Site":
        trusts = map(Trust.of, (*config.peers, *config.miners))
        return cls(
            config.name,
            config.holders,
            config.dealer,
            config.policy,
            FileTables(config),
            Models(config.models, config.state, config.name),
            config.state,
            config.memory_limit or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
            tuple((each.name, each.dns_name, each.roots().decode()) for each in trusts),
            Leniency(table.case_sensitive, table.local_values)
            if (table := config.table)
            else Leniency(),
            config.table is not None,
            config.seed,
            Key.as_stated(table) if table else Key(),
            config.study,
            config.declared,
            has_relay=config.relay is not None,
            parties=tuple(config.parties),
            has_holdout=config.holdout_table is not None,
            has_prediction_table=config.prediction_table is not None,
            table_file=table.path if table else None,
        )

    @property
    def table_is_removed(self) -> bool:
        """A steward may delete the training rows, and go on serving the models."""
        return self.table_file is not None and not self.table_file.exists()

    def roles(self, job: Job) -> Roles:
        return roles_in(job, self.holders, self.dealer)

    def records(self, kind: type[Record], noun: str) -> Store[Record]:
        return Store(kind, self.state / f"{noun}s", self.name, f"{noun} record")

    @property
    def checkpoints(self) -> Store[Checkpoint]:
        return self.records(Checkpoint, "checkpoint")
