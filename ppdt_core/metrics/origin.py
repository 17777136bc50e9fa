"""Where a result came from, which its report must say."""

from datetime import UTC, datetime
from importlib.metadata import version

from pydantic import Field

from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.settings import Settings


class Origin(Settings):
    """The miner knows all of this without asking any party."""

    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    release: str = Field(default_factory=lambda: version("ppdt"))
    partition: Partition | None = None  # None for work in the clear
    sources: tuple[str, ...] = ()  # the parties with a table or, in the clear, the files
    study: str = ""  # its digest
    purpose: str = ""
    outcome: str = ""
    cohort: tuple[str, ...] = ()  # the study's conditions, in words
    options: TrainingOptions | None = None
    model: str = ""
    model_version: int | None = None
    training_rows: int | None = None  # of that model

    @property
    def date(self) -> str:
        return f"{self.time:%Y-%m-%d at %H:%M} UTC"
