"""Figures and long names as the exports print them."""

from collections.abc import Sequence


def weight_text(weight: float) -> str:
    """A number of rows. It has a fraction where rows with missing values were divided."""
    return f"{weight:,.2f}".rstrip("0").removesuffix(".")


def counted(amount: float, noun: str) -> str:
    number = weight_text(amount)
    return f"{number} {noun}" if number == "1" else f"{number} {noun}s"


def percent(share: float) -> str:
    """Never rounds to all or nothing, which would read as a rule without exceptions."""
    if 1e-9 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-9:
        return ">99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def shortened(text: str, limit: int) -> str:
    """Cut in the middle, since related names tend to differ at one end."""
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 2
    return f"{text[: limit - 1 - tail]}…{text[-tail:]}"


def listed(names: Sequence[str], joiner: str = "and") -> str:
    """For example "a, b and c"."""
    if len(names) <= 1:
        return "".join(names)
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}"
