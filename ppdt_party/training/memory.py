"""Whether a holder has the memory for a vertical training, before any row is shared."""

from bisect import bisect_right
from dataclasses import replace

from rich.filesize import decimal

from ppdt_core.errors import RefusedError
from ppdt_party.training.layout import Layout

_FIXED_BYTES = 700_000_000  # the interpreter, queues and a full batch of scoring
_BYTES_PER_ROW = 250  # IDs, permutations and the nodes' lists of rows
_BYTES_PER_CELL = 16  # the own table, bin numbers and their shares


def holder_bytes(layout: Layout) -> int:
    one_hots = layout.slots * 17 // 16  # a byte a slot, and the count tables that are kept
    per_row = one_hots + _BYTES_PER_ROW + _BYTES_PER_CELL * len(layout.bins)
    return _FIXED_BYTES + layout.rows * per_row


def require_memory(me: str, layout: Layout, limit: int) -> None:
    if holder_bytes(layout) <= limit:
        return

    def capped(max_bins: int) -> int:
        pairs = zip(layout.bins, layout.numeric, strict=True)
        bins = tuple(min(each, max_bins) if numeric else each for each, numeric in pairs)
        return holder_bytes(replace(layout, bins=bins))

    fitting = bisect_right(range(max(layout.bins)), limit, key=capped) - 1
    advice = f"--max-bins {fitting} would fit." if fitting >= 2 else "No --max-bins would fit."
    raise RefusedError(
        f"{me} would need about {decimal(holder_bytes(layout))} of memory, and its limit is "
        f"{decimal(limit)}.",
        fix=f"{advice} Or use fewer rows or columns, or raise memory_limit in its party.yaml.",
        shareable=True,
    )
