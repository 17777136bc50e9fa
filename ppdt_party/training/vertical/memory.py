"""Whether a holder has the memory for a vertical training, before any row is shared."""

from bisect import bisect_right
from dataclasses import replace

from rich.filesize import decimal

from ppdt_core.errors import RefusedError
from ppdt_core.learning.boosting import most_nodes
from ppdt_party.splitting.layout import COUNTS_PER_BATCH, Layout
from ppdt_party.training.vertical.owner import Owner

_FIXED_BYTES = 200_000_000  # the interpreter and queues
_BYTES_PER_COUNT = 1_300  # of the batch that is being scored
_BYTES_PER_ROW = 250  # IDs, permutations and the nodes' lists of rows
_BYTES_PER_SCORE = 32  # in boosting: a row's score for one class, its draw and its bits
_BYTES_PER_NODE = 1_500  # of a boosted model: as grown, as named and as JSON
_BYTES_PER_CELL = 16  # the own table, bin numbers and their shares


def require_memory_for(owner: Owner, layout: Layout, limit: int) -> None:
    """At a holder: refuse the owner's job if it would need more than `limit` bytes."""
    options = owner.job.training
    require_memory(
        owner.me,
        layout,
        options.boosted_depth if options.boost else options.max_depth,
        limit,
        boosted_nodes=most_nodes(options, layout.classes),
        engine_bytes=owner.engine.working_bytes(layout.rows, len(layout.bins)),
    )


def holder_bytes(layout: Layout, max_depth: int | None, *, boosted_nodes: int = 0) -> int:
    one_hots = layout.slots * 17 // 16  # a byte a slot, and the count tables that are kept
    per_row = one_hots + _BYTES_PER_ROW + _BYTES_PER_CELL * len(layout.bins)
    if boosted_nodes:
        per_row += _BYTES_PER_SCORE * layout.classes
        # A round's samples have at most half the rows with two classes, and twice them with more.
        if layout.classes > 2:
            per_row += one_hots
        layout = replace(layout, numeric=(True,) * len(layout.bins))  # every test is two-way
    per_node = layout.slots * layout.classes
    # `Layout.batches` rounds this down to whole nodes. We do not, because the search for a
    # --max-bins that would fit needs an estimate that never falls as the bins grow.
    batch = min(per_node * _widest_level(layout, max_depth), max(per_node, COUNTS_PER_BATCH))
    return (
        _FIXED_BYTES
        + _BYTES_PER_NODE * boosted_nodes
        + _BYTES_PER_COUNT * batch
        + layout.rows * per_row
    )


def _widest_level(layout: Layout, max_depth: int | None) -> int:
    """The most nodes that one level can have to search."""
    if max_depth is None:
        return layout.rows
    pairs = zip(layout.bins, layout.numeric, strict=True)
    branches = max(2 if numeric else bins for bins, numeric in pairs)
    return min(layout.rows, int(branches ** max(max_depth - 1, 0)))


def require_memory(
    me: str,
    layout: Layout,
    max_depth: int | None,
    limit: int,
    *,
    boosted_nodes: int = 0,
    engine_bytes: int = 0,
) -> None:
    needed = engine_bytes + holder_bytes(layout, max_depth, boosted_nodes=boosted_nodes)
    if needed <= limit:
        return

    def capped(max_bins: int) -> int:
        pairs = zip(layout.bins, layout.numeric, strict=True)
        bins = tuple(min(each, max_bins) if numeric else each for each, numeric in pairs)
        return holder_bytes(replace(layout, bins=bins), max_depth, boosted_nodes=boosted_nodes)

    fitting = bisect_right(range(max(layout.bins)), limit - engine_bytes, key=capped) - 1
    advice = f"--max-bins {fitting} would fit." if fitting >= 2 else "No --max-bins would fit."
    raise RefusedError(
        f"{me} would need about {decimal(needed)} of memory, and its limit is {decimal(limit)}.",
        fix=f"{advice} Or use fewer rows or columns, or raise memory_limit in its party.yaml.",
        shareable=True,
    )
