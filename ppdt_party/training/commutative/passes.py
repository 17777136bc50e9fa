"""Counts by value and class under the parties' constraint sets, by counting passes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ppdt_party.matching.vertical_schema import OwnColumns
from ppdt_party.mpc.cipher.counting import Kept, OwnersPass, Ring, pass_on
from ppdt_party.mpc.cipher.curve import hashed_points
from ppdt_party.mpc.link import Link
from ppdt_party.oversight.roster import Roster

_PASSES_UNDER_WAY = 4  # of one owner, so that parties on different machines work at once
_ROWS_UNDER_WAY = 100_000  # well within what the links can queue


@dataclass(frozen=True, eq=False)
class Question:
    """What one pass answers: how many of a node's rows have each value of a column, by class."""

    owner: str  # of the column
    kept: Kept  # the rows that pass this party's own tests on the way to the node
    # Only the owner has these two: each row's value, and the number of different values.
    values: NDArray[np.uint16] | None = None
    width: int = 0


class Passes:
    def __init__(
        self,
        link: Link,
        roster: Roster,
        own: OwnColumns,
        class_sizes: Sequence[int],
        progress: Callable[[int], None],
    ) -> None:
        self._link, self._roster, self._own, self._progress = link, roster, own, progress
        self._class_sizes = class_sizes
        # The aligned order is common knowledge, so a row's position stands for its ID.
        self._points = hashed_points((b"%d" % row for row in range(own.rows)), b"ppdt row")

    def count(self, questions: Sequence[Question]) -> list[NDArray[np.float64]]:
        """A (values, classes) table for each question that this party owns.

        Gives: every owner, the same list of questions, each with its own part filled in.
        Learns: the owner of each question, its table. The others learn nothing.
        """
        tables = []
        done = 0
        shown = 0
        step = min(_PASSES_UNDER_WAY, max(1, _ROWS_UNDER_WAY // self._own.rows))
        for batch in _batches(questions, step):
            started = [(question, self._start(question)) for question in batch]
            tables += [self._finish(question, own) for question, own in started if own]
            done += len(batch)
            percent = 10 * (10 * done // len(questions))
            if percent > shown:
                self._progress(percent)
                shown = percent
        return tables

    def _start(self, question: Question) -> OwnersPass | None:
        """Take this party's part in a pass. Only the column's owner has a pass to finish.

        An owner that has the class counts pairs of a value and a class. Otherwise the class owner
        comes last in the ring, and groups the rows by class.
        """
        roster, classes = self._roster, self._own.classes
        others = [party for party in roster.owners if party != question.owner]
        knows_class = question.owner in roster.class_parties
        if not knows_class:
            others.sort(key=lambda party: party == roster.class_owner)
        sizes = [self._own.rows] if knows_class else self._class_sizes
        ring = Ring(self._link, [question.owner, *others], self._points, sizes)
        if question.values is None:
            groups = np.zeros(self._own.rows, np.intp)
            if classes is not None and not knows_class:
                groups = classes.astype(np.intp)
            pass_on(ring, question.kept, groups)
            return None
        values = question.values.astype(np.intp)
        if classes is not None:
            values = values * len(self._class_sizes) + classes
        return OwnersPass(ring, question.kept, values)

    def _finish(self, question: Question, own: OwnersPass) -> NDArray[np.float64]:
        classes = len(self._class_sizes)
        counts = own.counts(question.width * (1 if self._own.classes is None else classes))
        return counts.reshape(-1, classes).astype(np.float64)


def _batches(questions: Sequence[Question], size: int) -> Iterator[list[Question]]:
    for _, group in groupby(questions, key=lambda question: question.owner):
        owned = list(group)
        yield from (owned[first : first + size] for first in range(0, len(owned), size))
