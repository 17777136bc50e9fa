"""One declaration for each kind of job.

The policy's rules, the quotas, sign-off and the miner all read these declarations. What a party
does in each kind of job is in its script, which ppdt_party/runs/scripts.py names.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from ppdt_core.jobs.rpcs import Rpc

# What a party counts. The policy limits each with a rule of the same name, after `max_`.
Counted = Literal["runs", "predicted_rows", "evaluations"]
# What a steward can release a model for. A release to predict also allows evaluation.
Use = Literal["predict", "evaluate", "export"]


class Purpose(StrEnum):
    """The name of a kind of job, as it is sent and stored."""

    TRAIN = "train"
    VALIDATE = "validate"
    UNION = "union"
    OVERLAP = "overlap"
    PREDICT = "predict"
    EVALUATE = "evaluate"
    IMPORTANCE = "importance"
    EXPORT = "export"
    CHECK = "check"
    DESCRIBE = "describe"


@dataclass(frozen=True, kw_only=True)
class JobKind:
    steps: tuple[Rpc, ...]
    """The steps that may follow `Agree`. The script decides their order."""

    # Who may ask for the job, and what it costs.

    miner_rules: tuple[str, ...]
    """The rules of the policy that must each list the miner."""
    record_rules: tuple[str, ...] = ()
    """Further rules that list miners. Each refuses only the records that need it, not the job."""
    quota: Counted | None
    """What each party is charged."""
    approved_as: Purpose | None = None
    """The kind of job that a steward approves, under `approve_jobs`, to allow this one."""
    released_for: Use | None = None
    """What the model must be released for, under `release_models`. None if it uses no model."""

    # Which fields of `Job` belong to it.

    flags: Mapping[str, str | None] = field(default_factory=dict)
    """The fields that only this kind may set, each with any further rule to list the miner."""
    forbidden_fields: tuple[str, ...] = ()
    """The fields that this kind must leave unset."""

    # What it does with a party's data.

    reads_columns: bool = False
    """It reads the training table's columns other than the ID, so the policy must list them."""
    lists_values: bool = False
    """Its result is a union of values, whatever the analyst has declared."""
    summarises_rows: bool = False
    """Its result is figures of horizontal tables. It is charged only if some table has changed."""
    takes_training_options: bool = False
    """The policy's limits on a training's options apply to it."""
    grows_trees: bool = False
    has_folds: bool = False
    """It trains once for each fold, and is charged for each."""
    stores_model: bool = False
    scores_rows: bool = False
    """It takes rows through a stored model."""
    aligns_rows: bool = False
    """On vertical data, it matches the parties' rows by ID."""
    counts_common_ids: bool = False
    """On any data, it counts the IDs that the parties have in common."""

    @property
    def uses_model(self) -> bool:
        """Whether it works on a stored model. Every other kind works on the training table."""
        return self.released_for is not None


_GROWING = (
    Rpc.SECURE_UNION,
    Rpc.INTERSECTION_SIZE,
    Rpc.LOAD_ROWS,
    Rpc.COMPARE_GAIN,
    Rpc.PRUNE,
    Rpc.BOOST_ROUND,
    Rpc.END_BOOSTING,
)

KINDS: Mapping[Purpose, JobKind] = {
    Purpose.TRAIN: JobKind(
        steps=(*_GROWING, Rpc.SAVE, Rpc.FINISH),
        miner_rules=("train",),
        quota="runs",
        approved_as=Purpose.TRAIN,
        reads_columns=True,
        takes_training_options=True,
        grows_trees=True,
        stores_model=True,
        aligns_rows=True,
    ),
    Purpose.VALIDATE: JobKind(
        steps=(*_GROWING, Rpc.EVALUATE),
        miner_rules=("validate", "train"),
        quota="runs",
        approved_as=Purpose.VALIDATE,
        flags={"by_site": None},
        forbidden_fields=("model", "resume"),
        reads_columns=True,
        takes_training_options=True,
        grows_trees=True,
        has_folds=True,
        aligns_rows=True,
    ),
    # A check only finds out whether the columns fit together. It must pass every rule that its
    # training would, but it uses up neither a run nor the approval.
    Purpose.CHECK: JobKind(
        steps=(Rpc.SECURE_UNION,),
        miner_rules=("train",),
        quota=None,
        approved_as=Purpose.TRAIN,
        reads_columns=True,
        takes_training_options=True,
        aligns_rows=True,
    ),
    Purpose.DESCRIBE: JobKind(
        steps=(Rpc.DESCRIBE,),
        miner_rules=("describe",),
        quota="runs",
        approved_as=Purpose.DESCRIBE,
        flags={"by_site": None},
        forbidden_fields=("model", "resume"),
        reads_columns=True,
        summarises_rows=True,
    ),
    Purpose.PREDICT: JobKind(
        steps=(Rpc.PREDICT,),
        miner_rules=("predict",),
        record_rules=("predict_values",),
        quota="predicted_rows",
        released_for="predict",
        flags={"explain": "explain", "unknown_as_missing": None, "id_columns": None},
        scores_rows=True,
    ),
    # On vertical data, the matched rows are also charged as predicted rows.
    Purpose.EVALUATE: JobKind(
        steps=(Rpc.EVALUATE,),
        miner_rules=("evaluate",),
        quota="evaluations",
        released_for="evaluate",
        flags={"scores": "validate", "by_site": "validate", "sites": None, "new_sites": None},
        scores_rows=True,
        aligns_rows=True,
    ),
    Purpose.UNION: JobKind(
        steps=(Rpc.SECURE_UNION,),
        miner_rules=("union",),
        quota="runs",
        reads_columns=True,
        lists_values=True,
    ),
    Purpose.OVERLAP: JobKind(
        steps=(Rpc.INTERSECTION_SIZE,),
        miner_rules=("overlap",),
        quota="runs",
        counts_common_ids=True,
    ),
    # It is free, because asking again gives the same answer.
    Purpose.IMPORTANCE: JobKind(
        steps=(Rpc.IMPORTANCE,),
        miner_rules=("importance",),
        quota=None,
        released_for="predict",
    ),
    Purpose.EXPORT: JobKind(
        steps=(Rpc.EXPORT,),
        miner_rules=("export",),
        quota=None,
        released_for="export",
    ),
}
