"""The training options as flags."""

from dataclasses import dataclass
from typing import Annotated, Any

from ppdt_core.flags.settings import setting_option
from ppdt_core.learning.options import (
    Algorithm,
    ClassWeight,
    Match,
    Objective,
    Protocol,
    Pruning,
    TrainingOptions,
    with_changes,
)

_DEFAULT = TrainingOptions()


def _training(setting: str, metavar: str | None = None) -> Any:
    return setting_option(TrainingOptions, setting, "Training", metavar=metavar)


def _boosting(setting: str) -> Any:
    return setting_option(TrainingOptions, setting, "Boosting")


@dataclass(frozen=True)
class TrainingFlags:
    """Named as in `TrainingOptions`. None leaves an option as it is."""

    algorithm: Annotated[Algorithm | None, _training("algorithm")] = None
    protocol: Annotated[Protocol | None, _training("protocol")] = None
    pruning: Annotated[Pruning | None, _training("pruning")] = None
    confidence: Annotated[float | None, _training("confidence")] = None
    min_leaf: Annotated[int | None, _training("min_leaf")] = None
    min_branch: Annotated[int | None, _training("min_branch")] = None
    max_depth: Annotated[int | None, _training("max_depth")] = None
    max_bins: Annotated[int | None, _training("max_bins")] = None
    class_weight: Annotated[ClassWeight | None, _training("class_weight")] = None
    match: Annotated[Match | None, _training("match")] = None
    boost: Annotated[int | None, _boosting("boost")] = None
    objective: Annotated[Objective | None, _boosting("objective")] = None
    learning_rate: Annotated[float | None, _boosting("learning_rate")] = None
    reg_lambda: Annotated[float | None, _boosting("reg_lambda")] = None
    min_child_weight: Annotated[float | None, _boosting("min_child_weight")] = None
    subsample: Annotated[float | None, _boosting("subsample")] = None
    monotone: Annotated[str | None, _boosting("monotone")] = None

    def changes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def options(self) -> TrainingOptions:
        """The defaults with the flags on top, for commands that have no topology."""
        return with_changes(_DEFAULT, self.changes())


@dataclass(frozen=True)
class JobFlags(TrainingFlags):
    """For commands that have a topology, and so may use only a part of what it offers."""

    columns: Annotated[str | None, _training("columns", "A,B")] = None
    without_party: Annotated[list[str] | None, _training("without_party", "NAME")] = None
