"""Training options, the same as flags and as keys under `training:`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from ppdt_core.errors import ConfigError
from ppdt_core.limits import (
    MAX_BINS,
    MAX_BOOST,
    MAX_BOOSTED_DEPTH,
    MAX_COLUMNS,
    MAX_DEPTH,
    MAX_PARTIES,
    MAX_POOLED_ROWS,
)
from ppdt_core.settings import Settings, validated
from ppdt_core.tables.table import column_key

ONE_TREE_BINS = 255
BOOSTING_BINS = 64  # Many trees make up for coarse bins, and the work grows with their number.
_TUNING = ("learning_rate", "reg_lambda", "min_child_weight", "subsample")
ONLY_FOR_BOOSTING = ("objective", *_TUNING, "monotone")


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


class ClassWeight(StrEnum):
    BALANCED = "balanced"


class Objective(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class Direction(StrEnum):
    """How the score may change as a monotone column grows."""

    RISES = "+"
    FALLS = "-"


class Match(StrEnum):
    """Whether vertical parties learn which IDs they have in common."""

    OPEN = "open"
    HIDDEN = "hidden"


_SIGNS = {
    **dict.fromkeys(["+", "1", "+1"], Direction.RISES),
    **dict.fromkeys(["-", "-1"], Direction.FALLS),
}


def _default_bins(earlier_fields: dict[str, Any]) -> int:
    return BOOSTING_BINS if earlier_fields.get("boost") else ONE_TREE_BINS


class PartialTrainingOptions(Settings):
    """Options that need not fit together yet, since flags may still be added to them."""

    algorithm: Algorithm = Field(
        default=Algorithm.C45, description="The method for one tree: `c45` or `id3`."
    )
    protocol: Protocol = Field(
        default=Protocol.SHARES,
        description="`shares`, or `commutative` for one vertical tree, which discloses far more.",
    )
    pruning: Pruning = Field(
        default=Pruning.REPLACE,
        description="How one tree is pruned: `none` (J48's `-U`), `replace` (`-S`), or `raise` "
        "(J48's default, which acts as `replace` under a floor).",
    )
    confidence: float = Field(
        default=0.25, gt=0, le=0.5, description="J48's `-C`, at most 0.5. Lower values prune more."
    )
    min_leaf: int = Field(
        default=2,
        ge=1,
        le=MAX_POOLED_ROWS,
        description="At least two branches of a test must each get this many rows (J48's `-M`).",
    )
    min_branch: int = Field(
        default=1,
        ge=1,
        le=MAX_POOLED_ROWS,
        description="The floor, unless a policy sets a higher one.",
    )
    max_depth: int | None = Field(
        default=None,
        ge=0,
        le=MAX_DEPTH,
        description="The most tests on a path. By default one tree is unrestricted, and boosted "
        "trees have 4.",
    )
    boost: int | None = Field(
        default=None,
        ge=0,
        le=MAX_BOOST,
        description="The rounds of boosting, such as 30. The default, 0, trains one tree.",
    )
    max_bins: int = Field(
        default_factory=_default_bins,
        ge=2,
        le=MAX_BINS,
        description=f"The most bins for a numeric column. The default is {ONE_TREE_BINS}, or "
        f"{BOOSTING_BINS} for boosted trees.",
    )
    class_weight: ClassWeight | None = Field(
        default=None, description="`balanced` gives every class the same total weight."
    )
    # `Job` settles this option if it is None.
    match: Match | None = Field(
        default=None,
        description="`open` lets vertical parties learn which IDs they have in common. The "
        "default is `hidden`, except under `commutative`.",
    )
    # The parties apply the next two to their tables and roles, so no trainer reads them.
    columns: tuple[str, ...] | None = Field(
        default=None,
        max_length=MAX_COLUMNS,
        description="The only predictors to use. The default is all.",
    )
    without_party: tuple[str, ...] | None = Field(
        default=None,
        max_length=MAX_PARTIES,
        description="A horizontal site that takes no part. At least two sites must remain.",
    )
    # The rest are for boosting. boosting/setup.py settles the defaults of those that are None.
    objective: Objective | None = Field(
        default=None,
        description="`classification` (the default), or `regression` to predict a number with "
        "boosted trees.",
    )
    learning_rate: float | None = Field(
        default=None,
        ge=0.001,
        le=1,
        description="The factor on each boosted leaf. The default is 9 divided by the rounds, "
        "kept between 0.03 and 0.3. It is a fifth lower for small tables.",
    )
    reg_lambda: float | None = Field(
        default=None,
        ge=0,
        le=1e9,
        description="XGBoost's lambda, which shrinks small leaves. The default is 1, or 4 for "
        "small tables.",
    )
    min_child_weight: float | None = Field(
        default=None,
        ge=0,
        le=1e9,
        description="The least sum of Hessians in a boosted leaf. A row's Hessian is larger when "
        "its prediction is less certain. The default is 1, or 0.3 with two classes.",
    )
    subsample: float | None = Field(
        default=None,
        ge=0.01,
        le=1,
        description="The fraction of the rows that each round draws. The default is 1.",
    )
    monotone: dict[str, Direction] | None = Field(
        default=None,
        max_length=MAX_COLUMNS,
        description="The numeric columns with which a boosted score may only fall or rise, such as "
        "`income:-,age:+`. The score is that of the second class in sorted order, or the predicted "
        "number.",
    )

    @property
    def is_regression(self) -> bool:
        return self.objective is Objective.REGRESSION

    @property
    def has_floor(self) -> bool:
        return self.min_branch > 1

    def uses_column(self, name: str) -> bool:
        return self.columns is None or column_key(name) in map(column_key, self.columns)

    @field_validator("columns", "without_party", mode="before")
    @classmethod
    def _names_in_text(cls, stated: object) -> object:
        """Also takes the flag's text: age,sex."""
        if isinstance(stated, str):
            return [name.strip() for name in stated.split(",") if name.strip()]
        return stated

    @field_validator("columns", "without_party")
    @classmethod
    def _each_name_once(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """Their order changes no result, so it must not void an approval or a checkpoint."""
        if names is None:
            return None
        for key, uses in Counter(map(column_key, names)).items():
            if uses > 1:
                raise ValueError(f"{key!r} is named twice")
        return tuple(sorted(names))

    @field_validator("columns")
    @classmethod
    def _some_column(cls, columns: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if columns == ():
            raise ValueError("name at least one column, or leave the option out to use them all")
        return columns

    @field_validator("without_party")
    @classmethod
    def _nobody_is_the_default(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names or None

    @field_validator("boost")
    @classmethod
    def _no_rounds_is_one_tree(cls, rounds: int | None) -> int | None:
        return rounds or None

    @field_validator("objective")
    @classmethod
    def _classification_is_the_default(cls, objective: Objective | None) -> Objective | None:
        return None if objective is Objective.CLASSIFICATION else objective

    @field_validator("monotone", mode="before")
    @classmethod
    def _named_directions(cls, stated: object) -> object:
        """Also takes the flag's text, income:-,age:+, and XGBoost's 1 and -1 for the signs."""
        if isinstance(stated, str):
            pairs = [each.rpartition(":")[::2] for each in stated.split(",") if each.strip()]
        elif isinstance(stated, Mapping):
            pairs = list(stated.items())
        else:
            return stated
        directions = {}
        for name, sign in pairs:
            name, direction = str(name).strip(), _SIGNS.get(str(sign).strip())
            if not name or direction is None:
                raise ValueError("give each column with + or -, as in income:-,age:+")
            directions[name] = direction
        if len(set(map(column_key, directions))) < len(pairs):
            raise ValueError("a column is named twice")
        return dict(sorted(directions.items()))

    @field_validator("monotone")
    @classmethod
    def _no_column_is_no_constraint(
        cls, monotone: dict[str, Direction] | None
    ) -> dict[str, Direction] | None:
        return monotone or None


class TrainingOptions(PartialTrainingOptions):
    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.class_weight and self.algorithm is Algorithm.ID3:
            raise ValueError("class_weight needs the algorithm c45, since ID3 takes no weights")
        if self.match is Match.HIDDEN and self.protocol is Protocol.COMMUTATIVE:
            raise ValueError("match hidden needs the protocol shares")
        if not self.boost:
            for name in ONLY_FOR_BOOSTING:
                if getattr(self, name) is not None:
                    raise ValueError(f"{name} needs boost, such as --boost 30")
            return self
        if unused := [name for name in self.monotone or {} if not self.uses_column(name)]:
            raise ValueError(f"monotone names {unused[0]!r}, which is not among the columns")
        if self.class_weight and self.is_regression:
            raise ValueError("class_weight needs classes, and a regression has none")
        if self.algorithm is Algorithm.ID3 or self.protocol is Protocol.COMMUTATIVE:
            raise ValueError("boost needs the algorithm c45 and the protocol shares")
        if self.boosted_depth > MAX_BOOSTED_DEPTH:
            raise ValueError(f"with boost, max_depth is at most {MAX_BOOSTED_DEPTH}")
        return self

    def as_texts(self) -> dict[str, str]:
        """The options that are set, each written as its flag takes it."""
        texts = {name: str(value) for name, value in self if value is not None}
        texts |= {name: ",".join(value) for name, value in self if isinstance(value, tuple)}
        if self.monotone:
            texts["monotone"] = ",".join(f"{name}:{sign}" for name, sign in self.monotone.items())
        return texts

    @property
    def boosted_depth(self) -> int:
        return 4 if self.max_depth is None else self.max_depth

    @property
    def raises_subtrees(self) -> bool:
        """Neither ID3's trees nor boosted ones are pruned."""
        return self.pruning is Pruning.RAISE and self.algorithm is Algorithm.C45 and not self.boost


def with_changes(options: PartialTrainingOptions, changes: Mapping[str, object]) -> TrainingOptions:
    """What was never stated stays unstated, since its default can depend on the changes.

    A change to one tree drops the booster's tuning. It keeps `objective` and `monotone`, and so
    fails on them, because without them the model would answer another question. A change to
    fewer columns drops the constraints of the other columns.
    """
    to_one_tree = "boost" in changes and not changes["boost"]
    stated = options.model_dump(exclude_unset=True, exclude=set(_TUNING) if to_one_tree else None)
    if options.monotone and "columns" in changes:
        fewer = validated(PartialTrainingOptions, {"columns": changes["columns"]}, "The options")
        stated["monotone"] = {k: v for k, v in options.monotone.items() if fewer.uses_column(k)}
    return validated(TrainingOptions, {**stated, **changes}, "The training options")


def require_chosen_columns(options: TrainingOptions, predictors: Iterable[str], whose: str) -> None:
    """The error repeats only names that the analyst gave."""
    known = set(map(column_key, predictors))
    if unknown := [name for name in options.columns or () if column_key(name) not in known]:
        raise ConfigError(
            f"--columns names {', '.join(map(repr, unknown))}, but {whose} has no such predictor.",
            fix="Check the spelling. Name only predictors: the outcome is always used.",
            shareable=True,
        )


def under_floor(options: TrainingOptions, floor: int = 1) -> TrainingOptions:
    """The options in force. Raising could send a few rows down an empty branch, so it yields."""
    floor = max(floor, options.min_branch)
    yields = floor > 1 and options.pruning is Pruning.RAISE
    pruning = Pruning.REPLACE if yields else options.pruning
    return with_changes(options, {"min_branch": floor, "pruning": pruning})


def floor_notes(asked: TrainingOptions, used: TrainingOptions) -> list[str]:
    """Where the floor overrules what the analyst stated."""
    notes = []
    if "min_branch" in asked.model_fields_set and used.min_branch != asked.min_branch:
        notes.append(
            f"A party's policy raised --min-branch to {used.min_branch:,}"
            + ("." if used.boost else ", so the tree may differ from J48's.")
        )
    if used.pruning != asked.pruning and not used.boost:
        notes.append("Subtree raising cannot keep a floor on branches, so --pruning is replace.")
    return notes
