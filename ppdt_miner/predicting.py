"""Asking the parties to predict and to evaluate. Records pass between them, not through here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import cached_property
from itertools import compress

import numpy as np

from ppdt_core.errors import ConfigError
from ppdt_core.exports.predictions import PREDICTED, Predictions
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Shape
from ppdt_core.learning.options import Partition
from ppdt_core.metrics.quality import Errors, Totals
from ppdt_core.metrics.tally import ERROR_WORDS, Sums, read_errors, read_totals, totals_width
from ppdt_core.model.aims import UNEXPLAINED
from ppdt_core.model.reasons import Reason
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.answers import Answers, read_answers, read_reasons, read_withheld, sum_of_terms
from ppdt_miner.check import profiles
from ppdt_miner.parties import Parties
from ppdt_miner.progress import Line, Progress, Span
from ppdt_miner.records import Record, SentRecord
from ppdt_miner.run import Run

_BATCH_BYTES = 2_000_000  # of the records asked for, or of the answers given
_EXPLAINED_AT_ONCE = 2_000


class IfUnknown(StrEnum):
    """What becomes of a record that some vertical party lacks."""

    SKIP = "skip"
    MISSING = "missing"

    @classmethod
    def of(cls, choice: str) -> "IfUnknown":
        if choice not in list(cls):
            raise ConfigError(f"if_unknown cannot be {choice!r}.", fix="Use skip or missing.")
        return cls(choice)


class OpenModel:
    """A model whose parties have agreed to a run of predictions."""

    def __init__(
        self, parties: Parties, run: Run, shape: Shape, is_superseded: Callable[[], bool]
    ) -> None:
        self._parties, self._run, self._shape = parties, run, shape
        self.version, self.is_superseded = shape.number, is_superseded

    @property
    def classes(self) -> tuple[str, ...]:
        """A run with reasons has them from the start, and any other from its first answer."""
        return self._run.classes

    @property
    def has_ended(self) -> bool:
        return self._parties.has_lost_one

    def check(self) -> None:
        """Raise unless every party would still go on with this run. It is free."""
        self._run.begin_request(wants_newest=True)
        self._run.step(Rpc.PREDICT, only_checks=True)

    def predict(
        self,
        records: Sequence[Record],
        aims: Sequence[int],
        progress: Progress = lambda _: None,
        *,
        wants_newest: bool = False,
        are_unrelated: bool = False,
    ) -> Predictions:
        """With `wants_newest`, the run fails uncharged if a party's configuration has changed.

        Records that `are_unrelated` come from several callers, who may each write dates their way.
        """
        self._run.begin_request(wants_newest=wants_newest)
        found = take_steps(
            self._run, self._shape, records, progress, aims, are_unrelated=are_unrelated
        )
        found = replace(found, version=self.version)
        if all(each is not None for each in found.predicted):
            return found
        return replace(found, notes=[*found.notes, *self._notes_on_absent])

    @cached_property
    def _notes_on_absent(self) -> list[str]:
        return _left_out(self._parties, self._shape)


def take_steps(
    run: Run,
    shape: Shape,
    records: Sequence[Record],
    progress: Progress,
    aims: Sequence[int],
    *,
    are_unrelated: bool = False,
) -> Predictions:
    """Ask an open run about the records, a batch at a time. Each has an aim for its reasons."""
    job, width = run.job, max(shape.sizes.classes, 1)
    ids = [record.id_text for record in records]
    as_sent = [SentRecord.of(record, shape.parties) for record in records]
    size = _BATCH_BYTES // max(16, 8 * width, *(each.size for each in as_sent))
    size = min(size, _EXPLAINED_AT_ONCE) if job.explain else size
    outputs = np.full((len(ids), width), np.nan)
    steps: dict[int, Counter[str]] = defaultdict(Counter)
    statuses: list[str] = []
    effects: list[list[Reason] | None] = []
    for first in range(0, len(ids), size):
        span = Span(first / len(ids), min(1, (first + size) / len(ids)))
        batch = as_sent[first : first + size]
        which = f"{first + 1:,} to {first + len(batch):,} of {len(ids):,}"
        progress(Line(f"Predicting records {which}", span))
        own_aims = aims[first : first + size]
        explains = any(aim != UNEXPLAINED for aim in own_aims)
        given = [(k, each) for k, each in enumerate(batch) if each.party]
        replies = run.step(
            Rpc.PREDICT,
            ids=[each.id for each in batch],
            aims=own_aims if explains else (),
            given=[wire.Given(record=k, party=each.party, values=each.values) for k, each in given],
            ids_are_unrelated=are_unrelated,
        )
        told = {party: replies[party].prediction for party in shape.parties}
        answers = read_answers(job, told, len(batch), width)
        withheld = read_withheld(batch, told.values())
        has_one = answers.counts == 1
        has_one[list(withheld)] = False
        outputs[first : first + size][has_one] = answers.outputs[has_one]
        statuses += [withheld.get(k, each) for k, each in enumerate(_statuses(shape, answers))]
        for party, found in told.items():
            for step, count in enumerate(found.handled):
                steps[step] += Counter({party: count})
        reasons = read_reasons(list(told.values()), answers.outputs, np.array(own_aims))
        effects += [own if one else None for own, one in zip(reasons, has_one, strict=True)]
    handled = [step for step in steps.values() if step]
    return Predictions.of(
        ids, statuses, run.classes, outputs, handled, run.warnings, effects if job.explain else None
    )


def own_figures(replies: Mapping[str, wire.StepReply], job: Job) -> dict[str, Totals | Errors]:
    """Of each site that gave its own, as it does under --by-site."""
    read = read_errors if job.training.is_regression else read_totals
    told = {name: reply.figures.own_totals for name, reply in replies.items()}
    return {name: read(np.array(own, np.uint64)) for name, own in told.items() if own}


def added_up(replies: Collection[wire.StepReply]) -> tuple[Sequence[str], Sums]:
    """The classes, and the sums of the parties' masked terms."""
    if errors := [reply.figures.errors for reply in replies if reply.figures.errors]:
        return (), Sums(errors=sum_of_terms(errors).reshape(-1, ERROR_WORDS))
    classes = next(reply.values for reply in replies if reply.values)
    told = [reply for reply in replies if reply.confusion]
    totals = sum_of_terms([reply.figures.totals for reply in told])
    return classes, Sums(
        sum_of_terms([reply.confusion for reply in told]),
        totals.reshape(-1, totals_width(len(classes))),
        sum_of_terms([reply.figures.bands for reply in told]),
        design=sum_of_terms([reply.figures.design for reply in told]),
    )


def _left_out(parties: Parties, shape: Shape) -> list[str]:
    """A note on each horizontal party that has no model: it was left out, or has joined since."""
    by_choice = shape.training.without_party or ()
    notes = [
        f"The model was trained without {name}, whose rows are left out." for name in by_choice
    ]
    known = {*shape.parties, *by_choice}
    absent = [each.name for each in parties.topology.parties if each.name not in known]
    if shape.partition is Partition.VERTICAL or not absent:
        return notes
    dealers = {each.dealer for each in profiles(parties)[0].values()}
    with Parties(parties.topology, absent) as others:
        described, _ = profiles(others)
    return notes + [
        f"{name} did not train this model, so its rows are left out. Train again to include it."
        for name in absent
        if (described[name].has_table if name in described else name not in dealers)
    ]


def _statuses(shape: Shape, answers: Answers) -> list[str]:
    """A prediction is only said to be without the parties whose columns it would have used."""
    test_owners = {node.party for node in shape.nodes if node.branches}
    matters = np.array([party in test_owners for party in shape.parties])
    named = answers.lacking & (matters | (answers.counts[:, None] == 0))
    return [
        _status(count, list(compress(shape.parties, lacks)))
        for count, lacks in zip(answers.counts.tolist(), named.tolist(), strict=True)
    ]


def _status(answers: int, lacking: Sequence[str]) -> str:
    if answers and lacking:
        return f"scored without {' and '.join(lacking)}"
    if answers:
        return PREDICTED if answers == 1 else "held by several parties"
    return f"unknown to {' and '.join(lacking) if lacking else 'every party'}"
