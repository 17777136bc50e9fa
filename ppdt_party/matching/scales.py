"""Whether horizontal parties measure a numeric column in different units.

The run stops if one party's `Span` of a column misses those of half the others or more.
The holders compare every two owners' spans on shares. This comes before any value is pooled.
"""

import logging
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import DataError
from ppdt_core.learning.scales import GRADE_BITS, Span
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import words
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.scales import spans_of
from ppdt_party.site.site import Leniency

log = logging.getLogger(__name__)

_ANY_SIZE = Span(0, 2**GRADE_BITS - 1)  # It overlaps every span.


def require_one_scale(
    engine: Engine, dataset: Dataset, columns: Sequence[str], leniency: Leniency, floor: int
) -> None:
    require_like_spans(engine, columns, spans_of(dataset, columns, leniency, floor))


def require_like_spans(
    engine: Engine, columns: Sequence[str], spans: Sequence[Span | None]
) -> None:
    """Stop the run if some party's usual sizes in a column are far from the others'.

    Gives: each owner, its `Span` of each column, or that it has none.
    Learns: each owner, the columns in which it differs itself, and which owners differ in any.
    """
    if not columns:
        return
    differences = _own_differences(engine, spans)
    for name, span, differs in zip(columns, spans, differences, strict=True):
        if differs:
            log.error(
                "Column %r has numbers of about %s here, and far larger or smaller ones elsewhere.",
                name,
                span,
            )
    row = catalogue.general.STATUS
    told = engine.link.tell_each_other(engine.owners, row, any(differences), bool)
    if differing := [owner for owner, differs in told.items() if differs]:
        raise _refusal(differing, len(engine.owners))


def _own_differences(engine: Engine, spans: Sequence[Span | None]) -> list[bool]:
    """Whether this owner differs in each column. Each owner's answers are opened to it alone."""
    me = engine.link.me
    own = words([(*(span or _ANY_SIZE), span is not None) for span in spans]).T.copy()
    given = [
        engine.pool(own if owner == me else np.zeros_like(own), givers=[owner])
        for owner in engine.owners
    ]
    differs = XorShares.zeros(len(engine.owners), len(spans), word=np.uint8)
    if engine.computes:
        differs = _odd_ones_out(engine, *Shares.stack(given, axis=1))
    # A holder sends the others their answers before it waits for its own, which saves rounds.
    turns = sorted(zip(engine.owners, differs, strict=True), key=lambda t: t[0] in engine.holders)
    opened = {owner: reveal(engine, catalogue.general.STATUS, [owner], own) for owner, own in turns}
    return list(map(bool, opened[me][0]))


@computation
def _odd_ones_out(engine: Engine, low: Shares, high: Shares, has_span: Shares) -> XorShares:
    """Whether each owner differs in each column. All the arrays are (owners, columns).

    Gives: the holders, the [low] and [high] end of each span, and whether the owner [has_span].
    Learns: nobody anything.

    1. Find whether each two spans are [apart], and count each owner's [opponents].
    2. An owner is [outvoted] if more than half of the [others] with a span are its opponents.
    3. It is [contested] if it has opponents, and they are half of the others or more.
    4. Those that are outvoted differ. If there are none, those that are contested do. So of three
       owners, the two that agree are not named with the third.
    """
    owners = len(low)
    one = engine.constant(1)
    first, second = np.array(list(combinations(range(owners), 2))).T
    gaps = Shares.stack([high[first] - low[second], high[second] - low[first]])
    is_below, is_above = engine.is_negative(gaps, GRADE_BITS)
    apart = engine.as_numbers(is_below ^ is_above)
    opponents = Shares.stack(
        [apart[(first == owner) | (second == owner)].sum(axis=0) for owner in range(owners)]
    )

    others = has_span.sum(axis=0) - has_span
    lead = opponents * 2 - others
    # The opponents are fewer than the owners, so adding them only settles a lead of 0.
    margins = Shares.stack([lead, lead * owners + opponents])
    outvoted, contested = engine.is_negative(-margins, (owners * owners).bit_length())

    counted = engine.as_numbers(outvoted)
    none_is_outvoted = engine.is_negative(counted.sum(axis=0) - one, owners.bit_length())
    return outvoted ^ engine.all_of([contested, none_is_outvoted.broadcast_to(contested.shape)])


def _refusal(differing: Sequence[str], owners: int) -> DataError:
    *others, last = differing
    names = f"{', '.join(others)} and {last}"
    if not others:
        cause = f"{last} seems to measure a numeric column on another scale than other parties."
    elif len(differing) == owners:
        cause = f"{names} seem to measure a numeric column on different scales."
    else:
        cause = f"{names} each seem to measure a numeric column on another scale than some party."
    log_names = "Their logs name" if others else f"{last}'s log names"
    return DataError(
        cause,
        fix=f"{log_names} the column. Convert it to one unit. If a site's rows truly differ so "
        "much, as the ages at a children's hospital do, list the column under "
        "table.local_values in its party.yaml.",
        shareable=True,
    )
