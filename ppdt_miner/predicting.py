"""Asking the parties to predict and to evaluate. Records pass between them, not through here."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.exports.predictions import PREDICTED, Predictions
from ppdt_core.jobs.job import Purpose
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Shape
from ppdt_core.learning.options import Partition
from ppdt_core.limits import MAX_ID_BYTES
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.tally import ERROR_WORDS, Sums, totals_width
from ppdt_core.model.prediction import predicted
from ppdt_core.model.reasons import moves_text, rule_text
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.check import describe
from ppdt_miner.parties import Parties
from ppdt_miner.run import model_job, opened
from ppdt_miner.training import Narrator, Progress

_BATCH_BYTES = 2_000_000  # of the IDs asked for, or of the probabilities given
_EXPLAINED_AT_ONCE = 2_000


class IfUnknown(StrEnum):
    """What becomes of a record that some vertical party lacks."""

    SKIP = "skip"
    MISSING = "missing"


def predict(
    parties: Parties,
    model: str,
    shape: Shape,
    ids: Sequence[str],
    progress: Progress,
    *,
    explain: bool,
    unknown_as_missing: bool,
) -> Predictions:
    longest = max((len(each.encode()) for each in ids), default=0)
    if longest > MAX_ID_BYTES:
        raise DataError(
            f"An ID is longer than {MAX_ID_BYTES:,} bytes, the limit.", fix="Check the IDs' file."
        )
    size = _BATCH_BYTES // max(longest + 3, 8 * shape.sizes.classes)
    size = min(size, _EXPLAINED_AT_ONCE) if explain else size
    probabilities = np.full((len(ids), shape.sizes.classes), np.nan)
    answers = np.zeros(len(ids), np.intp)
    lacking: dict[int, list[str]] = defaultdict(list)
    steps: dict[int, Counter[str]] = defaultdict(Counter)
    classes: Sequence[str] = ()
    reasons: list[str] = []
    asked = {"explain": explain, "unknown_as_missing": unknown_as_missing}
    with opened(parties, model_job(parties, Purpose.PREDICT, model, shape, **asked)) as run:
        for first in range(0, len(ids), size):
            progress(f"Predicting records from {first + 1:,} of {len(ids):,}")
            replies = run.step(Rpc.PREDICT, ids=ids[first : first + size])
            for party, reply in replies.items():
                found, classes = reply.prediction, tuple(reply.values) or classes
                answered = first + np.array(found.answered, np.intp)
                answers[answered] += 1
                probabilities[answered] = np.reshape(found.probabilities, (-1, shape.sizes.classes))
                for position in found.lacking:
                    lacking[first + position].append(party)
                for step, count in enumerate(found.handled):
                    steps[step] += Counter({party: count})
            if explain:
                told = [reply.prediction for reply in replies.values()]
                reasons += reasons_from(told, probabilities[first : first + size])
    test_owners = {node.party for node in shape.nodes if node.branches}
    for record, without in lacking.items():
        if len(without) == len(shape.parties):  # No party has the record.
            answers[record] = 0
        without[:] = [party for party in without if party in test_owners or not answers[record]]
    probabilities[answers != 1] = np.nan
    reasons = [why if count == 1 else "" for why, count in zip(reasons, answers, strict=False)]
    statuses = [_status(count, lacking.get(k)) for k, count in enumerate(answers.tolist())]
    handled, unanswered = [step for step in steps.values() if step], not answers.all()
    notes = [*run.warnings, *(_left_out(parties, shape) if unanswered else [])]
    return Predictions(
        ids, statuses, classes, probabilities, handled, notes, reasons if explain else None
    )


def reasons_from(told: Sequence[wire.Prediction], probabilities: NDArray[np.float64]) -> list[str]:
    records, classes = probabilities.shape
    if terms := [each.moves for each in told if each.moves]:
        keys = _sum(terms).view(np.int64).reshape(records, -1)
        columns = [column for each in told for column in each.columns]
        return moves_text(keys, columns, predicted(probabilities), classes)
    parts: list[dict[int, str]] = [{} for _ in range(records)]
    for each in told:
        for found, own in zip(parts, each.reasons, strict=False):
            found.update(own.by_place)
    return list(map(rule_text, parts))


def evaluate(parties: Parties, model: str, shape: Shape, progress: Progress) -> Evaluation:
    """The figures from scores are asked for only if every policy allows them."""
    withholding = [name for name, each in describe(parties)[0].items() if not each.gives_scores]
    job = model_job(parties, Purpose.EVALUATE, model, shape, scores=not withholding)
    say = Narrator(progress)
    say("Scoring the held-out rows")
    with opened(parties, job, say.percent) as run:
        classes, sums = added_up(run.step(Rpc.EVALUATE).values())
    withheld = (
        f"For the AUC, log loss and calibration, {' and '.join(withholding)} must list "
        f"{parties.topology.miner.name} under policy.validate."
    )
    notes = (*run.warnings, *_left_out(parties, shape))
    is_withheld = withholding and not shape.training.is_regression
    return Evaluation.of(classes, sums, notes=notes, withheld=withheld if is_withheld else "")


def added_up(replies: Collection[wire.StepReply]) -> tuple[Sequence[str], Sums]:
    """The classes, and the sums of the parties' masked terms."""
    if errors := [reply.figures.errors for reply in replies if reply.figures.errors]:
        return (), Sums(errors=_sum(errors).reshape(-1, ERROR_WORDS))
    classes = next(reply.values for reply in replies if reply.values)
    told = [reply for reply in replies if reply.confusion]
    totals = _sum([reply.figures.totals for reply in told])
    return classes, Sums(
        _sum([reply.confusion for reply in told]),
        totals.reshape(-1, totals_width(len(classes))),
        _sum([reply.figures.bands for reply in told]),
    )


def _sum(terms: Sequence[Iterable[int]]) -> NDArray[np.uint64]:
    return np.asarray(np.array(list(map(list, terms)), np.uint64).sum(axis=0))


def _left_out(parties: Parties, shape: Shape) -> list[str]:
    """A note on each horizontal party that has joined since the training, and so has no model."""
    absent = [each.name for each in parties.topology.parties if each.name not in shape.parties]
    if shape.partition is Partition.VERTICAL or not absent:
        return []
    dealers = {each.dealer for each in describe(parties)[0].values()}
    with Parties(parties.topology, absent) as others:
        described, _ = describe(others)
    return [
        f"{name} did not train this model, so its rows are left out. Train again to include it."
        for name in absent
        if (described[name].has_table if name in described else name not in dealers)
    ]


def _status(answers: int, lacking: Sequence[str] | None) -> str:
    if answers and lacking:
        return f"scored without {' and '.join(lacking)}"
    if answers:
        return PREDICTED if answers == 1 else "held by several parties"
    return f"unknown to {' and '.join(lacking) if lacking else 'every party'}"
