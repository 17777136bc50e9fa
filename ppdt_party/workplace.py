"""What a party brings to every run: its name and role, its tables and its models."""

import os
from dataclasses import dataclass

from ppdt_core.config import PartyConfig
from ppdt_core.model import Model
from ppdt_core.policy import Policy
from ppdt_core.store import Store
from ppdt_party.tables import FileTables, Tables


@dataclass(frozen=True)
class Workplace:
    name: str
    holders: tuple[str, str] | None
    dealer: str | None
    policy: Policy
    tables: Tables
    models: Store[Model]
    memory_limit: int

    @classmethod
    def of(cls, config: PartyConfig) -> "Workplace":
        models = Store(Model, config.models, config.name)
        memory = config.memory_limit or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return cls(
            config.name,
            config.holders,
            config.dealer,
            config.policy,
            FileTables(config),
            models,
            memory,
        )
