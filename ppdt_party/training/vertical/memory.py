"""Whether a holder has the memory for a vertical training, before any row is shared."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rich.filesize import decimal

from ppdt_core.errors import RefusedError
from ppdt_core.learning.boosting.setup import link_for, most_nodes
from ppdt_core.learning.options import TrainingOptions
from ppdt_party.mpc.points import functions, histograms, payloads
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.splitting.layout import COUNTS_PER_BATCH, Layout
from ppdt_party.training.booster import CANDIDATES_AT_ONCE
from ppdt_party.training.vertical import out_of_fold, scored_rows
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.sizes import PooledSizes

_FIXED_BYTES = 200_000_000  # the interpreter and queues
_BYTES_PER_COUNT = 1_300  # of the batch that is being scored
_BYTES_PER_ROW = 250  # IDs, permutations and the nodes' lists of rows
_BYTES_PER_CELL = 16  # the own table, bin numbers and their shares
# In boosting:
_BYTES_PER_SCORE = 48  # a row's score for one class, and its statistics
_BYTES_PER_CANDIDATE = 1_300  # of the batch that is being scored
_BYTES_PER_SUM = 72  # a slot's statistics at a node, at its parent and on their way
_BYTES_PER_NODE = 2_500  # of the model: as grown, as named and as JSON
_MOST_STATISTICS = 3


def require_memory_for(owner: Owner, pooled: PooledSizes, limit: int) -> int:
    """At a holder: refuse a job that needs more than `limit` bytes, or say how many are spare."""
    options, layout = owner.job.training, pooled.layout
    stride = owner.engine.modulus_for(max(layout.classes, 1))
    needs = partial(holder_bytes, max_depth=options.max_depth, stride=stride)
    if options.boost:
        needs = partial(boosting_bytes, options=options)
    other_bytes = owner.engine.working_bytes(layout.rows, len(layout.bins))
    if owner.job.kind.has_folds:
        # A validation of one tree keeps no row's scores.
        scores = (
            link_for(options, layout.classes).score_count(layout.classes) if options.boost else 0
        )
        other_bytes += out_of_fold.holder_bytes(
            layout.rows, scores, options.boost or 1, layout.classes, owner.job.folds
        )
    return require_memory(owner.me, layout, lambda each: other_bytes + needs(each), limit)


def further_model_bytes(engine: Engine, layout: Layout, options: TrainingOptions) -> int:
    """For each model of a validation that grows beside the first. They share the table."""
    shared = _FIXED_BYTES + layout.rows * _BYTES_PER_CELL * len(layout.bins)
    if options.boost:
        shared += functions.key_bytes(layout.rows, [bins + 1 for bins in layout.bins])
        alone = boosting_bytes(layout, options)
    else:
        alone = holder_bytes(layout, options.max_depth, engine.modulus_for(layout.classes))
    alone += out_of_fold.holder_bytes(layout.rows, 0, 1, layout.classes, folds=1)
    return alone - shared + engine.working_bytes(layout.rows, len(layout.bins))


def scoring_bytes(layout: Layout, options: TrainingOptions) -> int:
    """The part of one model's memory that does not go by the rows. Horizontal work has it too."""
    if options.boost:
        return boosting_bytes(replace(layout, rows=0), options) - _FIXED_BYTES
    return _batch_bytes(layout, options.max_depth)


def holder_bytes(layout: Layout, max_depth: int | None, stride: int | None = None) -> int:
    """For one tree."""
    # A byte for each slot and class, and the count tables that are kept. Without a dealer the
    # classes are padded to a power of two.
    one_hots = layout.slots * (stride or layout.classes) * 17 // 16
    per_row = one_hots + 8 * layout.classes + _BYTES_PER_ROW + _BYTES_PER_CELL * len(layout.bins)
    return _FIXED_BYTES + _batch_bytes(layout, max_depth) + layout.rows * per_row


def _batch_bytes(layout: Layout, max_depth: int | None) -> int:
    per_node = layout.slots * layout.classes
    # `Layout.batches` rounds this down to whole nodes. We do not, because the search for a
    # --max-bins that would fit needs an estimate that never falls as the bins grow.
    batch = min(per_node * _widest_level(layout, max_depth), max(per_node, COUNTS_PER_BATCH))
    return _BYTES_PER_COUNT * batch


def boosting_bytes(layout: Layout, options: TrainingOptions) -> int:
    rows, scores = layout.rows, link_for(options, layout.classes).score_count(layout.classes)
    per_row = _BYTES_PER_ROW + _BYTES_PER_CELL * len(layout.bins) + scores * _BYTES_PER_SCORE
    nodes = scores << max(options.boosted_depth - 1, 0)  # of the widest level that is searched
    sums = layout.slots * nodes
    candidates = min(2 * sums, max(2 * layout.slots, CANDIDATES_AT_ONCE))
    sizes = [bins + 1 for bins in layout.bins]
    blocks = math.ceil(rows / functions.BLOCK_ROWS)
    level = scored_rows.working_bytes(_MOST_STATISTICS * nodes * rows, 2 * sums * blocks)
    level += histograms.message_bytes(_MOST_STATISTICS * nodes, rows, sizes)
    groups = functions.most_groups(rows, sizes)
    return (
        _FIXED_BYTES
        + _BYTES_PER_NODE * most_nodes(options, layout.classes)
        + _BYTES_PER_SUM * sums
        + _BYTES_PER_CANDIDATE * candidates
        + max(level, functions.generation_bytes(rows, sizes))
        + functions.key_bytes(rows, sizes)
        + payloads.stock_bytes(rows * len(sizes), groups, _MOST_STATISTICS * nodes)
        + rows * per_row
    )


def _widest_level(layout: Layout, max_depth: int | None) -> int:
    """The most nodes that one level can have to search."""
    if max_depth is None:
        return layout.rows
    pairs = zip(layout.bins, layout.numeric, strict=True)
    branches = max(2 if numeric else bins for bins, numeric in pairs)
    return min(layout.rows, int(branches ** max(max_depth - 1, 0)))


def require_memory(me: str, layout: Layout, needs: Callable[[Layout], int], limit: int) -> int:
    """Returns what is left of the limit. A refusal says how many bins would fit."""
    needed = needs(layout)
    if needed <= limit:
        return limit - needed

    def capped(max_bins: int) -> int:
        pairs = zip(layout.bins, layout.numeric, strict=True)
        bins = tuple(min(each, max_bins) if numeric else each for each, numeric in pairs)
        return needs(replace(layout, bins=bins))

    fitting = bisect_right(range(max(layout.bins)), limit, key=capped) - 1
    advice = f"--max-bins {fitting} would fit." if fitting >= 2 else "No --max-bins would fit."
    raise RefusedError(
        f"{me} would need about {decimal(needed)} of memory, and its limit is {decimal(limit)}.",
        fix=f"{advice} Or use fewer rows or columns, or raise memory_limit in its party.yaml.",
        shareable=True,
    )
