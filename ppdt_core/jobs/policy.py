"""What a data steward allows. See docs/policy.md."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import Field

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Job, Name, Purpose
from ppdt_core.learning.options import Match, Partition, Protocol
from ppdt_core.limits import MAX_BOOST, MAX_POOLED_ROWS
from ppdt_core.settings import Settings

Quota = Annotated[int, Field(ge=0)] | Literal["unlimited"]
Rows = Annotated[int, Field(ge=1, le=MAX_POOLED_ROWS)]

MINER_RULES = ("train", "validate", "predict", "explain", "evaluate", "union", "overlap", "export")
_LATER_RULES = (
    "partition",
    "min_holdout",
    "max_bins",
    "max_boost",
    "validators",
    "explain",
    "by_site",
    "if_unknown",
    "common_ids",
)


class Policy(Settings):
    train: tuple[Name, ...] = ()  # these eight list miners
    predict: tuple[Name, ...] = ()
    evaluate: tuple[Name, ...] = ()
    union: tuple[Name, ...] = ()
    overlap: tuple[Name, ...] = ()
    export: tuple[Name, ...] = ()
    # Pydantic has taken the rule's own name for a method.
    validators: tuple[Name, ...] = Field(default=(), alias="validate")
    explain: tuple[Name, ...] = ()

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
        quotas = {"max_runs", "max_predicted_rows", "max_evaluations"}
        return self.dump_since_first_release(_LATER_RULES, exclude=quotas)

    def miners(self, rule: str) -> tuple[str, ...]:
        return self.validators if rule == "validate" else tuple(getattr(self, rule))


def rules_for(job: Job) -> list[str]:
    """The rules that must each list the job's miner."""
    also = {"train": job.grows_trees, "validate": job.gives_scores, "explain": job.explain}
    own = Purpose.TRAIN if job.purpose is Purpose.CHECK else job.purpose
    return [own.value, *(rule for rule, needed in also.items() if needed)]


def refusal(party: str, rule: str, reason: str, fix: str | None = None) -> RefusedError:
    return RefusedError(
        f"{party} refuses under policy.{rule}: {reason}.",
        fix=fix or f"Only {party}'s steward can change that, in party.yaml.",
        shareable=True,
    )
