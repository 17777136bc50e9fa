"""What values a column takes across all parties' rows: every one, or only the quantiles."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.limits import MAX_BINS, MAX_PARTIES
from ppdt_party.mpc.cipher.items import points_needed
from ppdt_party.mpc.cipher.ring import in_ring_order
from ppdt_party.mpc.cipher.union import EncryptedUnions, require_feasible
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.votes import sums_are_positive
from ppdt_party.site.bins import quantiles
from ppdt_party.site.dataset import Dataset

_POWERS = np.array([0, *(2**exponent for exponent in range(24))])


class Union(NamedTuple):
    items: list[bytes]
    divided: bool  # known to the first owner alone; see `EncryptedUnions`


def unions(
    engine: Engine, sets: Sequence[Collection[bytes]], limits: Sequence[int], what: Disclosure
) -> list[Union | None]:
    """The sorted union of each set across the parties, or None if it is larger than its limit.

    Gives: each owner, its sets. One with more than twice the limit may be cut to that.
    Learns: each owner, the unions within their limits, and the largest set and longest item
    rounded up to powers of two. The first owner, the sizes of the overlaps. A union past its
    limit is never decrypted.
    """
    link, owners = engine.link, engine.owners
    own = np.array([(len(each), max(map(points_needed, each), default=1)) for each in sets])
    exceeded = sums_are_positive(
        engine, Disclosure.UNION_SIZES, (own[..., None] > _POWERS[:-1]).astype(np.int64), 7
    )
    shapes = _POWERS[exceeded.sum(axis=-1)]
    tried = [k for k, limit in enumerate(limits) if shapes[k, 0] // 2 < limit]
    require_feasible(shapes[tried].prod(axis=1).sum())
    encrypted = EncryptedUnions(
        link, owners, [sets[k] for k in tried], [tuple(shapes[k].tolist()) for k in tried]
    )
    room = np.array(limits)[tried] * (link.me == in_ring_order(owners)[0])
    bits = (4 * MAX_BINS * MAX_PARTIES).bit_length()
    too_large = sums_are_positive(engine, Disclosure.UNION_SIZES, encrypted.size_terms - room, bits)
    wanted = np.flatnonzero(~too_large).tolist()
    opened = {
        tried[k]: Union(items, link.me == in_ring_order(owners)[0] and encrypted.divided[k])
        for k, items in zip(wanted, encrypted.open(wanted, what), strict=True)
    }
    return [opened.get(k) for k in range(len(sets))]


def quantile_edges(
    engine: Engine, dataset: Dataset, columns: Sequence[str], bins: int, pooled_rows: int
) -> list[NDArray[np.float64]]:
    """For each column of n pooled values, the distinct ones at ranks ceil(i * n / bins).

    Gives: each owner, its numbers. Learns: each owner, the value at each rank. It is found two
    bits at a time, and every comparison opened on the way follows from the result.
    """
    if not columns:
        return []
    bits = (bins * pooled_rows).bit_length()
    return quantiles(
        dataset,
        columns,
        bins,
        lambda own: sums_are_positive(engine, Disclosure.QUANTILES, own, bits),
    )
