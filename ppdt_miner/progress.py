"""How far a job has come. It follows from what the miner knows anyway, and from its own clock."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple, Self

Progress = Callable[[str], None]


class Span(NamedTuple):
    """The part of a job that one step is, between 0 and 1."""

    start: float
    end: float
    is_exact: bool = True  # False for a guess, from which no time is worked out

    def at(self, share: float) -> float:
        return self.start + share * (self.end - self.start)


class Line(str):
    """A line of progress. It is plain text to a Python caller, and the commands read the rest."""

    span: Span | None
    is_notice: bool  # It stays on the screen, and is always in a log.

    def __new__(cls, text: str, span: Span | None = None, *, is_notice: bool = False) -> Self:
        line = super().__new__(cls, text)
        line.span, line.is_notice = span, is_notice
        return line

    @classmethod
    def of(cls, text: str) -> "Line":
        return text if isinstance(text, Line) else cls(text)


def part_of(progress: Progress, prefix: str, part: Span) -> Progress:
    """Progress for work that is only this `part` of the job, such as a fold."""

    def tell(text: str) -> None:
        line = Line.of(text)
        span = line.span and Span(
            part.at(line.span.start), part.at(line.span.end), line.span.is_exact
        )
        progress(Line(prefix + line, span, is_notice=line.is_notice))

    return tell


class Narrator:
    """Progress that adds the whole job's time left, and the parties' percentages of a step."""

    def __init__(self, progress: Progress, clock: Callable[[], float] = time.monotonic) -> None:
        self._progress, self._clock = progress, clock
        self._doing = Line("")
        self._first: tuple[float, float] | None = None  # a time, and the share done by then
        self._end = 0.0  # when the job should end, once its pace is known

    def __call__(self, text: str) -> None:
        line = self._doing = Line.of(text)
        if line.span and line.span.is_exact:
            now, done = self._clock(), line.span.start
            began, done_before = self._first = self._first or (now, done)
            if done > done_before:
                self._end = now + (now - began) / (done - done_before) * (1 - done)
        self._tell(line, line.span, is_notice=line.is_notice)

    def percent(self, done: int) -> None:
        line = self._doing
        span = line.span and line.span._replace(start=line.span.at(done / 100))
        self._tell(f"{line}, {done}%", span)

    def _tell(self, text: str, span: Span | None, *, is_notice: bool = False) -> None:
        if self._end and (left := round(self._end - self._clock())) > 0:
            text = f"{text}, about {timedelta(seconds=left)} left"
        self._progress(Line(text, span, is_notice=is_notice))
