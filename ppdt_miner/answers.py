"""Reading the parties' replies to one batch of a prediction."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.statuses import SEPARATOR
from ppdt_core.model.aims import UNEXPLAINED, Aims
from ppdt_core.model.links import LinkFunction
from ppdt_core.model.prediction import predicted
from ppdt_core.model.reasons import Reason, in_order, read_moves
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.records import SentRecord


class Answers(NamedTuple):
    outputs: NDArray[np.float64]  # (records, classes) probabilities, or (records, 1) numbers
    counts: NDArray[np.intp]  # how many answers each record got
    lacking: NDArray[np.bool_]  # (records, owners): which vertical parties need it and lack it


def read_answers(
    job: Job, told: Mapping[str, wire.Prediction], records: int, width: int
) -> Answers:
    """`told` has each owner's reply, in the job's order. A record's answer has `width` numbers."""
    if job.predicts_on_shares:
        return _from_shares(job, list(told.values()), records)
    outputs, counts = np.zeros((records, width)), np.zeros(records, np.intp)
    lacking = np.zeros((records, len(told)), np.bool_)
    for owner, found in enumerate(told.values()):
        answered = np.array(found.answered, np.intp)
        counts[answered] += 1
        outputs[answered] = np.reshape(found.outputs, (-1, width))
        lacking[np.array(found.lacking, np.intp), owner] = True
    counts[lacking.all(axis=1)] = 0  # One tree answers even for a record that no party has.
    return Answers(outputs, counts, lacking)


def read_withheld(sent: Sequence[SentRecord], told: Iterable[wire.Prediction]) -> dict[int, str]:
    """The status of each record that could not be sent, or that some parties withhold."""
    found: dict[int, list[str]] = defaultdict(list)
    for each in (withheld for reply in told for withheld in reply.withheld):
        found[each.record].append(each.status)
    joined = {record: SEPARATOR.join(dict.fromkeys(own)) for record, own in found.items()}
    return joined | {k: each.problem.status for k, each in enumerate(sent) if each.problem}


def read_reasons(
    told: Sequence[wire.Prediction], outputs: NDArray[np.float64], aims: Aims
) -> list[list[Reason] | None]:
    """Each record's reasons, or None if it was not to be explained."""
    asked = np.flatnonzero(aims != UNEXPLAINED)
    if terms := [each.moves for each in told if each.moves]:
        keys = sum_of_terms(terms).view(np.int64).reshape(len(asked), -1)
        columns = [column for each in told for column in each.columns]
        winners, unit = predicted(outputs[asked]), _worth_of_one(told)
        found = read_moves(keys, columns, aims[asked], winners, outputs.shape[1], unit)
    else:
        found = [_in_the_clear(told, record) for record in asked.tolist()]
    by_record = dict(zip(asked.tolist(), found, strict=True))
    return [by_record.get(record) for record in range(len(aims))]


def _in_the_clear(told: Sequence[wire.Prediction], record: int) -> list[Reason]:
    return in_order(
        {
            place: Reason(part.column, part.effect or None, part.condition or None)
            for each in told
            if each.reasons
            for place, part in each.reasons[record].by_place.items()
        }
    )


def sum_of_terms(terms: Iterable[Iterable[int]]) -> NDArray[np.uint64]:
    """The numbers that several parties' masked terms stand for, modulo 2**64."""
    return np.asarray(np.array(list(map(list, terms)), np.uint64).sum(axis=0))


def _from_shares(job: Job, told: Sequence[wire.Prediction], records: int) -> Answers:
    holders = [each for each in told if each.scores]
    scores = sum_of_terms(each.scores for each in holders).view(np.int64).reshape(records, -1)
    link = LinkFunction(next(each.link for each in told if each.link))
    absences = sum_of_terms(each.absences for each in holders)
    lacking = (absences[:, None] >> np.arange(len(told), dtype=np.uint64) & 1).astype(np.bool_)
    unknown = lacking.all(axis=1) if job.unknown_as_missing else lacking.any(axis=1)
    outputs = link.apply(scores.astype(np.float64) * _worth_of_one(told))
    return Answers(outputs, np.where(unknown, 0, 1), lacking)


def _worth_of_one(told: Sequence[wire.Prediction]) -> float:
    """In log odds, or in the outcome's unit. A party that does not give a field leaves it at 0."""
    exponent = sum(each.outcome_exponent for each in told)
    return 2.0**exponent / sum(each.unit for each in told)
