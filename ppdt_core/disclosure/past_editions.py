"""What the released editions of the catalogue said. A ledger is explained by its own edition."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from ppdt_core.disclosure.row import Condition, When
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol


class PastRow(NamedTuple):
    topic: str
    audience: str
    meaning: str  # completes the sentence "Somebody learns ..."
    when: tuple[When, ...]


@cache
def rows_of(edition: int) -> list[PastRow]:
    stored = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
    return [
        PastRow(
            row["topic"],
            row["audience"],
            row["meaning"],
            tuple(_when(**each) for each in row["when"]),
        )
        for row in stored
        if edition in row["editions"]
    ]


def explanations(edition: int, job: Job) -> dict[str, str]:
    """What each topic meant for the job, in that edition's own words."""
    found: dict[str, list[str]] = {}
    for row in rows_of(edition):
        if any(when.covers(job) for when in row.when):
            found.setdefault(row.topic, []).append(f"{row.audience} learns {row.meaning}")
    return {topic: "; ".join(each) for topic, each in found.items()}


def _when(
    purposes: list[str],
    partition: str | None = None,
    protocol: str | None = None,
    raising: bool = False,
    boosted: bool | None = None,
    only_if: str | None = None,
) -> When:
    return When(
        *map(Purpose, purposes),
        partition=Partition(partition) if partition else None,
        protocol=Protocol(protocol) if protocol else None,
        raising=raising,
        boosted=boosted,
        only_if=Condition[only_if] if only_if else None,
    )
