"""What a data steward allows. See docs/reference/policy.md."""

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
    train: tuple[Name, ...] = ()
    predict: tuple[Name, ...] = ()
    evaluate: tuple[Name, ...] = ()
    union: tuple[Name, ...] = ()
    overlap: tuple[Name, ...] = ()
    export: tuple[Name, ...] = ()
    # The rule is called `validate`, but Pydantic has a method of that name.
    validators: tuple[Name, ...] = Field(default=(), alias="validate")
    explain: tuple[Name, ...] = ()
    predict_values: tuple[Name, ...] = ()
    importance: tuple[Name, ...] = ()
    describe: tuple[Name, ...] = ()

    columns: tuple[str, ...] | Literal["all"] = ()
    protocols: tuple[Protocol, ...] = (Protocol.SHARES,)
    min_branch: Rows = 5
    values: Values = Field(default_factory=_default_values)
    subtree_raising: bool = False
    predict_training_ids: bool = False
    common_ids: Match = Match.HIDDEN
    by_site: bool = False
    external_validation: bool = False
    partner_gain: bool = False
    if_unknown: Literal["skip", "missing"] = "skip"

    min_overlap: Rows = 100
    min_bin_size: Rows = 5
    min_holdout: Rows = 100
    max_bins: int | None = Field(default=ONE_TREE_BINS, ge=2)
    max_boost: int = Field(default=100, ge=0)
    max_runs: Quota = 30
    max_predicted_rows: Quota = 1000
    max_evaluations: Quota = 10

    approve_jobs: bool = True
    release_models: bool = True

    # No default can know these two facts, so `init` only suggests them.
    partition: Partition | None = None
    expires: date | None = None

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
