"""What a data steward allows. See docs/policy.md."""

from datetime import date
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Job, Name
from ppdt_core.jobs.kinds import KINDS, Counted
from ppdt_core.learning.options import Match, Partition, Protocol
from ppdt_core.limits import MAX_BOOST, MAX_POOLED_ROWS
from ppdt_core.settings import Settings

Quota = Annotated[int, Field(ge=0)] | Literal["unlimited"]
Rows = Annotated[int, Field(ge=1, le=MAX_POOLED_ROWS)]


def _miner_rules() -> tuple[str, ...]:
    rules = [rule for kind in KINDS.values() for rule in (*kind.miner_rules, *kind.flags.values())]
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


class Policy(Settings):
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
    importance: tuple[Name, ...] = ()

    columns: tuple[str, ...] | Literal["all"] = ()
    partition: Partition | None = None
    protocols: tuple[Protocol, ...] = ()
    values: Literal["declared", "union"] = "declared"
    subtree_raising: bool = False
    predict_training_ids: bool = False
    common_ids: Match = Match.OPEN
    by_site: bool = False
    if_unknown: Literal["skip", "missing"] = "skip"

    min_overlap: Rows = 1
    min_branch: Rows = 1
    min_bin_size: Rows = 5
    min_holdout: Rows = 1
    max_bins: int | None = Field(default=None, ge=2)
    max_boost: int = Field(default=0, ge=0)
    max_runs: Quota = 0
    max_predicted_rows: Quota = 0
    max_evaluations: Quota = "unlimited"
    expires: date | None = None

    approve_jobs: bool = False
    release_models: bool = False

    @classmethod
    def allowing_everything(cls, miner: str) -> "Policy":
        return cls.model_validate(
            dict.fromkeys(MINER_RULES, (miner,))
            | dict.fromkeys(("max_runs", "max_predicted_rows"), "unlimited")
            | dict.fromkeys(("subtree_raising", "predict_training_ids", "by_site"), True)
            | {"columns": "all", "protocols": tuple(Protocol), "values": "union", "min_bin_size": 1}
            | {"max_boost": MAX_BOOST, "if_unknown": "missing"}
        )

    def terms(self) -> dict[str, Any]:
        """What an approval covers. Neither a raised quota nor an upgrade may void one."""
        quotas = {f"max_{counted}" for counted in get_args(Counted)}
        rules = self.significant_fields(_FIRST_RULES)
        return {name: value for name, value in rules.items() if name not in quotas}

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
