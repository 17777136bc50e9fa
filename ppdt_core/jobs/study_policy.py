"""The narrowest policy that allows a study."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from ppdt_core.jobs.job import Declared
from ppdt_core.jobs.policy import Counts, Policy
from ppdt_core.jobs.study import Study
from ppdt_core.learning.options import Match, PartialTrainingOptions, Partition, Protocol
from ppdt_core.tables.table import column_key

_USUAL_LENGTH = timedelta(days=365)


def narrowest_policy(
    study: Study,
    miner: str,
    partition: Partition,
    training: PartialTrainingOptions,
    columns: Sequence[str],
    *,
    declared: Declared | None = None,
    used: Counts | None = None,
) -> Policy:
    """It allows one tree and boosted trees, and whatever more the topology's `training` asks.

    `columns` are this party's, with its label and weight. `used` is what it has been charged so
    far: a policy's quotas are for life, so they must leave room for this study on top of that.
    """
    allows, usual, used = study.allows, Policy(), used or Counts()
    declared, is_vertical = declared or Declared(), partition is Partition.VERTICAL
    predicts = allows.predicted_rows > 0
    listed = {
        "train": allows.runs > 0,
        # This rule also gives an evaluation its AUC.
        "validate": allows.runs > 0 or allows.evaluations > 0,
        "evaluate": allows.evaluations > 0,
        "predict": predicts,
        "explain": predicts and allows.explain,
        "predict_values": predicts and allows.predict_values,
        "export": allows.export,
        "describe": allows.describe and not is_vertical,
    }
    is_commutative = is_vertical and training.protocol is Protocol.COMMUTATIVE
    opens_ids = is_commutative or (is_vertical and training.match is Match.OPEN)
    stated = set(map(column_key, [*declared.categories, *declared.cuts]))
    predictors = set(map(column_key, study.columns or ()))
    declares_all = declared.classes and predictors and predictors <= stated
    most_cuts = max(map(len, declared.cuts.values()), default=0)
    return Policy.model_validate(
        {rule: (miner,) if is_listed else () for rule, is_listed in listed.items()}
        | {
            "columns": tuple(columns),
            "partition": partition,
            "protocols": tuple(Protocol) if is_commutative else usual.protocols,
            "values": "declared" if is_vertical or declares_all else "union",
            "common_ids": Match.OPEN if opens_ids else Match.HIDDEN,
            "min_branch": max(usual.min_branch, training.min_branch),
            "by_site": allows.by_site and not is_vertical,
            "external_validation": allows.external_validation and not is_vertical,
            "partner_gain": allows.partner_gain and is_vertical,
            "predict_training_ids": allows.score_trained,
            "max_bins": max(usual.max_bins or 0, training.max_bins, most_cuts),
            "max_boost": max(usual.max_boost, training.boost or 0),
            "max_runs": used.runs + allows.runs,
            "max_evaluations": used.evaluations + allows.evaluations,
            "max_predicted_rows": used.predicted_rows + allows.predicted_rows,
            "expires": study.until or datetime.now(UTC).date() + _USUAL_LENGTH,
        }
    )
