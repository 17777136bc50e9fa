"""What the formula of a tree asks of the columns that it tests."""

from collections.abc import Sequence
from typing import Protocol


class Conditions(Protocol):
    """SQL for tests of a column, by the model's name for it. None is true of a missing value."""

    def number(self, value: float) -> str:
        """A double, for arithmetic."""

    def compared(self, name: str, operator: str, threshold: float, *, dates: bool) -> str: ...

    def is_known(self, name: str) -> str: ...

    def among(self, name: str, values: Sequence[str]) -> str: ...
