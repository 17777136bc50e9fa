"""Training options, the same as flags and as keys under `training:`."""

from collections.abc import Mapping
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from ppdt_core.limits import MAX_BINS, MAX_DEPTH, MAX_ROWS
from ppdt_core.settings_file import validated


class Settings(BaseModel):
    """Base of everything parsed from a user's file: immutable, and no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Algorithm(StrEnum):
    C45 = "c45"
    ID3 = "id3"


class Pruning(StrEnum):
    NONE = "none"
    REPLACE = "replace"
    RAISE = "raise"


class Protocol(StrEnum):
    SHARES = "shares"
    COMMUTATIVE = "commutative"


class Partition(StrEnum):
    HORIZONTAL = "horizontal"
    VERTICAL = "vertical"


class TrainingOptions(Settings):
    algorithm: Algorithm = Algorithm.C45
    protocol: Protocol = Protocol.SHARES
    pruning: Pruning = Pruning.REPLACE
    confidence: float = Field(default=0.25, gt=0, le=0.5)
    min_leaf: int = Field(default=2, ge=1, le=MAX_ROWS)
    max_depth: int | None = Field(default=None, ge=0, le=MAX_DEPTH)
    max_bins: int = Field(default=255, ge=2, le=MAX_BINS)


def with_changes(options: TrainingOptions, changes: Mapping[str, object]) -> TrainingOptions:
    return validated(TrainingOptions, {**options.model_dump(), **changes}, "The training options")
