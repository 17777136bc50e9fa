"""The training options as flags."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from ppdt_core.learning.options import (
    BOOSTING_BINS,
    ONE_TREE_BINS,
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


def _training(text: str, default: object) -> Any:
    return typer.Option(help=text, show_default=str(default), rich_help_panel="Training")


def _boosting(text: str, default: str) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel="Boosting")


@dataclass(frozen=True)
class TrainingFlags:
    """Named as in `TrainingOptions`. None leaves an option as it is."""

    algorithm: Annotated[Algorithm | None, _training("", _DEFAULT.algorithm)] = None
    protocol: Annotated[Protocol | None, _training("", _DEFAULT.protocol)] = None
    pruning: Annotated[Pruning | None, _training("J48's -U, -S or default.", _DEFAULT.pruning)] = (
        None
    )
    confidence: Annotated[float | None, _training("J48's -C.", _DEFAULT.confidence)] = None
    min_leaf: Annotated[int | None, _training("J48's -M.", _DEFAULT.min_leaf)] = None
    min_branch: Annotated[
        int | None, _training("The fewest rows in a non-empty branch.", "the policies' floor")
    ] = None
    max_depth: Annotated[
        int | None, _training("Tests on the longest path.", "no limit; 4 with --boost")
    ] = None
    max_bins: Annotated[
        int | None,
        _training("For each numeric column.", f"{ONE_TREE_BINS}; {BOOSTING_BINS} with --boost"),
    ] = None
    class_weight: Annotated[
        ClassWeight | None, _training("Give the classes equal weight.", "none")
    ] = None
    match: Annotated[
        Match | None,
        _training("Whether vertical parties learn which IDs are common.", Match.HIDDEN),
    ] = None
    boost: Annotated[int | None, _boosting("Rounds of boosting, such as 30.", "one tree")] = None
    objective: Annotated[
        Objective | None, _boosting("With regression, the label is a number.", "classification")
    ] = None
    learning_rate: Annotated[
        float | None, _boosting("How much of each tree is added.", "0.3 or less, by rounds")
    ] = None
    reg_lambda: Annotated[
        float | None, _boosting("Holds back the leaves of few rows.", "1 or 4, by rows")
    ] = None
    min_child_weight: Annotated[
        float | None, _boosting("The least sum of Hessians in a leaf.", "0.3 or 1, by classes")
    ] = None
    subsample: Annotated[
        float | None, _boosting("The fraction of the rows that each round draws.", "all")
    ] = None
    monotone: Annotated[
        str | None,
        _boosting("Columns with which the score only falls or rises: income:-,age:+", "none"),
    ] = None

    def changes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def options(self) -> TrainingOptions:
        """The defaults with the flags on top, for commands that have no topology."""
        return with_changes(_DEFAULT, self.changes())


@dataclass(frozen=True)
class JobFlags(TrainingFlags):
    """For commands that have a topology, and so may use only a part of what it offers."""

    columns: Annotated[str | None, _training("Use only these predictors: A,B", "all")] = None
    without_party: Annotated[
        list[str] | None, _training("Leave out this horizontal site. Repeatable.", "none")
    ] = None
