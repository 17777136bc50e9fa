"""What a data steward allows."""

from datetime import date
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Job, Name
from ppdt_core.jobs.kinds import KINDS, Counted
from ppdt_core.learning.options import ONE_TREE_BINS, Match, Partition, Protocol
from ppdt_core.limits import MAX_BINS, MAX_BOOST, MAX_POOLED_ROWS
from ppdt_core.settings import Settings

Quota = Annotated[int, Field(ge=0)] | Literal["unlimited"]
Values = Literal["declared", "union"]
Rows = Annotated[int, Field(ge=1, le=MAX_POOLED_ROWS)]


def _miner_rules() -> tuple[str, ...]:
    rules = [
        rule
        for kind in KINDS.values()
        for rule in (*kind.miner_rules, *kind.flags.values(), *kind.record_rules)
    ]
    return tuple(dict.fromkeys(rule for rule in rules if rule))


MINER_RULES = _miner_rules()  # the rules that list miners

# The first release bound every approval to these rules, even at their defaults.
# Never add to them: see `Settings.significant_fields`.
_FIRST_RULES = (
    "train",
    "predict",
    "evaluate",
    "union",
    "overlap",
    "export",
    "columns",
    "protocols",
    "values",
    "subtree_raising",
    "predict_training_ids",
    "min_overlap",
    "min_branch",
    "min_bin_size",
    "expires",
    "approve_jobs",
    "release_models",
)

# 745a494 bound an approval to these rules only if they differed from these values. Each can refuse
# a job but never changes one, so an approval covers the same run whatever their defaults are.
_FORMER_DEFAULTS = {"common_ids": Match.OPEN, "min_holdout": 1, "max_bins": None, "max_boost": 0}
_QUOTAS = tuple(f"max_{counted}" for counted in get_args(Counted))


def _default_values(earlier_rules: dict[str, Any]) -> Values:
    """Only a floor keeps one person's value out of a union."""
    return "union" if earlier_rules.get("min_branch", 1) > 1 else "declared"


class Counts(Settings):
    """How much a party has been charged."""

    runs: int = 0
    predicted_rows: int = 0
    evaluations: int = 0


class Policy(Settings):
    """The defaults here are the one table of them: `ppdt-party init` writes these values."""

    # Each rule of this first group lists miners.
    train: tuple[Name, ...] = Field(default=(), description="Train a model.")
    predict: tuple[Name, ...] = Field(default=(), description="Predict records.")
    evaluate: tuple[Name, ...] = Field(default=(), description="Evaluate a model on held-out rows.")
    union: tuple[Name, ...] = Field(
        default=(), description="List a column's values across the parties."
    )
    overlap: tuple[Name, ...] = Field(default=(), description="Count the common IDs.")
    export: tuple[Name, ...] = Field(default=(), description="Get the whole model.")
    # The rule is called `validate`, but Pydantic has a method of that name.
    validators: tuple[Name, ...] = Field(
        default=(),
        alias="validate",
        description="Cross-validate (which also needs `train`), and get an evaluation's AUC, log "
        "loss and calibration.",
    )
    explain: tuple[Name, ...] = Field(
        default=(),
        description="See a prediction's reasons, which describe the record and gradually reveal "
        "the model's tests.",
    )
    predict_values: tuple[Name, ...] = Field(
        default=(),
        description="Send values with a record to any party. Varying the values reveals much of "
        "the model.",
    )
    importance: tuple[Name, ...] = Field(
        default=(),
        description="See each party's percentage of a vertical boosted model's importance.",
    )
    describe: tuple[Name, ...] = Field(default=(), description="Get Table 1 of horizontal data.")

    columns: tuple[str, ...] | Literal["all"] = Field(
        default=(),
        description="The columns that may be used, including the label and the weight, or `all`. "
        ""
        "Any other column must be ignored in the table settings or left out by the study.",
    )
    protocols: tuple[Protocol, ...] = Field(
        default=(Protocol.SHARES,),
        description="The protocols allowed. `commutative` discloses far more, and also needs "
        "`common_ids: open`.",
    )
    min_branch: Rows = Field(
        default=5,
        description="The floor: the fewest rows that a branch, bin or pooled value may describe.",
    )
    values: Values = Field(
        default_factory=_default_values,
        description="On horizontal data, `union` lets the parties pool the values that keep the "
        "floor, and `declared` requires the analyst to declare the values. On any data, `declared` "
        "bars the `union` command. The default is `union`, or `declared` if `min_branch` is 1.",
    )
    subtree_raising: bool = Field(
        default=False,
        description="Allow `--pruning raise`, which discloses more counts and needs a floor of 1.",
    )
    predict_training_ids: bool = Field(
        default=False,
        description="Allow scoring the records that a model was trained on, which hints at their "
        "class. For vertical boosted models, only the parties with the label decide.",
    )
    common_ids: Match = Field(default=Match.HIDDEN, description="`open` allows `--match open`.")
    by_site: bool = Field(
        default=False,
        description="Allow figures about this site alone. Without a study, also allow jobs that "
        "leave sites out.",
    )
    external_validation: bool = Field(
        default=False,
        description="Lend a released horizontal model to a site that did not train it, and "
        "evaluate such models on this party's whole table.",
    )
    partner_gain: bool = Field(
        default=False,
        description="In a vertical validation, let each party without the label learn what its "
        "columns add.",
    )
    if_unknown: Literal["skip", "missing"] = Field(
        default="skip", description="`missing` allows `--if-unknown missing`."
    )

    min_overlap: Rows = Field(
        default=100,
        description="The fewest common IDs for a vertical job or `overlap`. The parties learn "
        "the number before they refuse.",
    )
    min_bin_size: Rows = Field(
        default=5, description="The fewest rows in a numeric bin under `commutative`."
    )
    min_holdout: Rows = Field(
        default=100,
        description="The fewest labelled rows that this party needs for a horizontal evaluation "
        "or validation.",
    )
    max_bins: int | None = Field(
        default=ONE_TREE_BINS,
        ge=2,
        description="The most bins or declared cuts for a numeric column, or `null` for any "
        "number.",
    )
    max_boost: int = Field(default=100, ge=0, description="The most rounds of boosting.")
    max_runs: Quota = Field(
        default=30,
        description="The quota of trainings, validation folds, descriptions, unions and overlaps.",
    )
    max_predicted_rows: Quota = Field(
        default=1000, description="The quota of records in predictions and vertical evaluations."
    )
    max_evaluations: Quota = Field(default=10, description="The quota of evaluations.")

    approve_jobs: bool = Field(
        default=True,
        description="The study needs the steward's approval. Without a study, each training and "
        "validation does.",
    )
    release_models: bool = Field(
        default=True, description="Each version of a model needs the steward's release."
    )

    # No default can know these two facts, so `init` only suggests them.
    partition: Partition | None = Field(
        default=None, description="`horizontal` or `vertical` allows only that kind of job."
    )
    expires: date | None = Field(
        default=None, description="The last day, in UTC, on which anything is allowed."
    )

    @classmethod
    def allowing_everything(cls, miner: str) -> "Policy":
        return cls.model_validate(
            dict.fromkeys(MINER_RULES, (miner,))
            | dict.fromkeys(_QUOTAS, "unlimited")
            | dict.fromkeys(("min_branch", "min_overlap", "min_bin_size", "min_holdout"), 1)
            | dict.fromkeys(("subtree_raising", "predict_training_ids", "by_site"), True)
            | dict.fromkeys(("approve_jobs", "release_models"), False)
            | {"columns": "all", "protocols": tuple(Protocol), "values": "union"}
            | {"external_validation": True}
            | {"max_bins": MAX_BINS, "max_boost": MAX_BOOST}
            | {"common_ids": Match.OPEN, "if_unknown": "missing"}
        )

    def terms(self) -> dict[str, Any]:
        """What an approval covers. Neither a raised quota nor an upgrade may void one."""
        stated = [
            rule
            for rule, former in _FORMER_DEFAULTS.items()
            if rule in self.model_fields_set and getattr(self, rule) != former
        ]
        rules = self.significant_fields((*_FIRST_RULES, *_FORMER_DEFAULTS))
        ignored = {*_QUOTAS, *_FORMER_DEFAULTS} - {*stated}
        return {name: value for name, value in rules.items() if name not in ignored}

    def study_terms(self) -> dict[str, Any]:
        """What the approval of a study covers. Its jobs are not known, so every limit counts."""
        rules = self.significant_fields((*_FIRST_RULES, *_FORMER_DEFAULTS))
        return {name: value for name, value in rules.items() if name not in _QUOTAS}

    def miners(self, rule: str) -> tuple[str, ...]:
        return self.validators if rule == "validate" else tuple(getattr(self, rule))


def rules_for(job: Job) -> list[str]:
    """The rules that must each list the job's miner."""
    for_flags = [rule for flag, rule in job.kind.flags.items() if rule and getattr(job, flag)]
    return [*job.kind.miner_rules, *for_flags]


def refusal(party: str, rule: str, reason: str, fix: str | None = None) -> RefusedError:
    return RefusedError(
        f"{party} refuses under policy.{rule}: {reason}.",
        fix=fix or f"Only {party}'s steward can change that, in party.yaml.",
        shareable=True,
    )


def study_refusal(party: str, setting: str, reason: str) -> RefusedError:
    return RefusedError(
        f"{party} refuses under study.{setting}: {reason}.",
        fix="To go beyond the study, change it in the topology and send a new invitation.",
        shareable=True,
    )
