"""How a figure, or a table of them, is written."""

from collections.abc import Iterable, Sequence

from ppdt_core.metrics.quality import Interval
from ppdt_core.text import printable


def with_interval(
    figure: float | None, interval: Interval | None, places: int, level: str = ""
) -> str:
    if interval is None:
        return shown(figure, places)
    low, high = (shown(end, places) for end in interval)
    return f"{shown(figure, places)} ({level}{low} to {high})"


def aligned(rows: Iterable[Sequence[str]]) -> str:
    grid = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in grid)


def shown(ratio: float | None, places: int = 4) -> str:
    return "-" if ratio is None else f"{ratio:.{places}f}"


def shown_amount(amount: float | None) -> str:
    """For a figure in the outcome's unit, which can be of any size."""
    if amount is None:
        return "-"
    return f"{amount:,.0f}" if 1e4 <= amount < 1e15 else f"{amount:.5g}"
