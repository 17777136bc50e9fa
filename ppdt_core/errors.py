"""Expected failures. Each has a cause, a fix and an exit status; any other exception is a bug."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Self


class PpdtError(Exception):
    """A failure that a user can act on.

    A daemon keeps these in its own log, since they may quote its table. It repeats to others
    only those raised with `shareable=True`.
    """

    exit_status = 2
    headings = ("Error", "Fix")  # of the cause and the fix, on a terminal

    def __init__(self, cause: str, *, fix: str, shareable: bool = False) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.shareable = shareable
        self.uncharged = False  # A party failed a step before it consented, so none was charged.
        self._in_full: PpdtError | None = None
        self._parts: tuple[PpdtError, ...] = ()

    def told_in_full(self, cause: str, *, fix: str) -> Self:
        """Add the words for the table's own steward, which may name rows and values."""
        self._in_full = DataError(cause, fix=fix)
        return self

    @property
    def in_full(self) -> "PpdtError":
        return self._in_full or self

    @property
    def parts(self) -> tuple["PpdtError", ...]:
        """The failures that `together` made this one of, or else only itself."""
        return self._parts or (self,)

    @property
    def is_uncharged(self) -> bool:
        return any(each.uncharged for each in self.parts)

    def __copy__(self) -> Self:
        """Without the traceback."""
        twin = type(self).__new__(type(self), *self.args)
        vars(twin).update(vars(self))
        return twin

    def __str__(self) -> str:
        return _in_a_row(f"{each.cause} {each.fix}" for each in self.parts)


class ConfigError(PpdtError):
    """Wrong usage or configuration."""


class DataError(PpdtError):
    """A table or model that cannot be used as it is."""


class ColumnError(DataError):
    """A predictor with a cell that does not fit the column's type."""

    column = ""


class NoRowsError(DataError):
    """A table that has only a header."""


class RefusedError(PpdtError):
    """A party will not do what was asked."""

    exit_status = 3


class AwaitingApprovalError(RefusedError):
    """A steward has yet to decide. Nobody has said no, but a script must not go on either."""

    headings = ("Waiting", "Next")


class QuotaError(RefusedError):
    """A party has too little left of a quota."""


class BusyError(RefusedError):
    """A session has too many records waiting."""


class PartyLostError(PpdtError):
    """A party is gone or cannot be reached."""

    exit_status = 4


class DeadlineError(PartyLostError):
    """A session's request got no answer in time."""


def raised(check: Callable[..., object], *arguments: object) -> Iterator[PpdtError]:
    """Each failure of a check, if it fails: for callers that list every problem."""
    try:
        check(*arguments)
    except PpdtError as error:
        yield from error.parts


@contextmanager
def noted_in(problems: list[PpdtError]) -> Iterator[None]:
    """As `raised`, for a block: its failures are added to the list, and the caller goes on."""
    try:
        yield
    except PpdtError as error:
        problems += error.parts


def together(errors: Iterable[PpdtError]) -> PpdtError:
    """One failure that stands for one or more, and is of the kind with the highest exit status."""
    parts = tuple({str(part): part for error in errors for part in error.parts}.values())
    worst = max(parts, key=lambda part: part.exit_status)
    if len(parts) == 1:
        return worst
    whole = type(worst)(
        " ".join(part.cause for part in parts),
        fix=_in_a_row(dict.fromkeys(part.fix for part in parts)),
        shareable=all(part.shareable for part in parts),
    )
    whole._parts = parts
    return whole


def raise_all(errors: Iterable[PpdtError]) -> None:
    if found := list(errors):
        raise together(found)


def _in_a_row(texts: Iterable[str]) -> str:
    """A text that ends in a command has no full stop, so the next would read as its arguments."""
    *earlier, last = texts
    return " ".join([*(text if text.endswith(".") else f"{text};" for text in earlier), last])
