"""The `Calculator` of the holders. Gives: the holders, shares. Learns: nobody anything."""

from collections.abc import Callable, Sequence

from numpy.typing import ArrayLike

from ppdt_core.metrics.calculator import Tables
from ppdt_party.figures.ratios import divided
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.exact import rounded_down
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares


class OnShares:
    """Use it only inside a `computation`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def constant(self, public: ArrayLike) -> Shares:
        return self._engine.constant(public)

    def stack(self, parts: Sequence[Shares], axis: int = 0) -> Shares:
        return Shares.stack(parts, axis)

    def concatenate(self, parts: Sequence[Shares], axis: int = 0) -> Shares:
        return Shares.concatenate(parts, axis)

    def running(self, x: Shares) -> Shares:
        return x.cumsum()

    def weighted(self, x: Shares, tables: Tables) -> Shares:
        return x.weighted_sums(tables)

    def multiply(self, a: Shares, bits: int, b: Shares) -> Shares:
        return self._engine.multiply_narrow(a, bits, b)

    def shifted(self, x: Shares, drop: int) -> Shares:
        return rounded_down(self._engine, x, drop)

    def kept(self, test: Shares, bits: int, *numbers: Shares) -> Shares:
        return keep_numbers(self._engine, self._engine.is_negative(test, bits), *numbers)

    def divided(
        self, part: Shares, whole: Shares, base: int, places: int, bits: int
    ) -> tuple[Shares, Shares]:
        return divided(self._engine, part, whole, base, places, bits)

    def side_by_side(self, *parts: Callable[[], Shares]) -> list[Shares]:
        return self._engine.link.side_by_side(*parts)
