"""The steps of a description, once the owners have agreed on the columns and their categories."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import DataError, RefusedError
from ppdt_core.learning.floor import floor_terms
from ppdt_core.limits import MAX_COUNTS_PER_NODE
from ppdt_core.metrics.description import Layout
from ppdt_core.tables.table import Kind
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.describing.summaries import ALONE, Judge, Summary, as_float, summarise
from ppdt_party.describing.suppression import Margin, Verdict, verdicts
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal, reveal_to_miner
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import words
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.samples import Sample

_QUARTERS = 4


class _Own(NamedTuple):
    """This party's part of one group of rows."""

    counts: list[int]  # in each slot
    samples: list[Sample]  # of each numeric column


def describe_cohort(
    engine: Engine, dataset: Dataset, layout: Layout, floor: int, *, by_site: bool
) -> wire.Cohort:
    """Every owner calls this, and gets its reply for the miner.

    Gives: each owner, its counts in every cell, and its terms in the searches.
    Learns: the miner, all that is not suppressed. Each owner, the pooled and the classes' numbers
    of rows and numeric figures, and which of its own site's numeric figures are given.

    1. The owners pool their [counts], and the holders find the [verdicts] of suppression.py.
    2. The owners search together for the figures that those allow. A site finds its own alone.
    3. The holders open the counts to the miner. A suppressed one is already 0 by then.
    """
    row, me, owners = catalogue.sets.DESCRIPTION, engine.link.me, engine.owners
    _require_few_cells(layout, len(owners))
    whole = _own_part(dataset, layout, None)
    classes = [_own_part(dataset, layout, each) for each in layout.classes]
    joint = [[whole], classes] if classes else [[whole]]
    margins = [_pooled(engine, parts, floor) for parts in joint]
    sizes = [layout.slots(of_class=parts is classes) for parts in joint]
    if by_site:
        margins.append(_by_site(engine, whole, floor))
        sizes.append(layout.slots())
    found = [_no_verdict(each) for each in margins]
    if engine.computes:
        found = verdicts(engine, margins, sizes, [1 + n for n in layout.numeric], floor)

    together = found[: len(joint)]
    opened_rows, allowed = reveal(
        engine,
        row,
        owners,
        Shares.concatenate([each.counts[0] for each in together]),
        Shares.concatenate([each.allowed for each in together], axis=2),
    )
    rows = [int(each) - 1 for each in opened_rows]
    if rows[0] <= 0:
        raise _too_few_rows(floor)
    pooled = _summaries(layout, whole, rows[0], allowed[..., 0], floor)
    summaries = list(pooled)
    for n, part in enumerate(classes, start=1):
        summaries += _summaries(layout, part, rows[n], allowed[..., n], floor, pooled)
    summarise(summaries, floor, _among_owners(engine))

    reply = wire.Cohort()
    if by_site:
        gates = {
            owner: reveal(engine, row, [owner], found[-1].allowed[..., n])[0]
            for n, owner in enumerate(owners)
        }
        own = _summaries(layout, whole, whole.counts[0], gates[me], floor, pooled)
        summarise(own, floor, ALONE)
        reply.own_summaries.extend(map(_on_wire, own))
    dataset.require_unchanged()
    if engine.is_holder:
        counts = Shares.concatenate([each.counts.transpose().reshape(-1) for each in found])
        reply.counts.extend(reveal_to_miner(engine, row, counts).tolist())
    if engine.is_first:
        reply.layout = layout.model_dump_json()
        reply.summaries.extend(map(_on_wire, summaries))
    return reply


def _own_part(dataset: Dataset, layout: Layout, of_class: str | None) -> _Own:
    rows = dataset.labelled_rows
    if of_class is not None:
        rows = dataset.category_rows(layout.outcome, None).get(of_class, 0)
    own = _Own([rows], [])
    for column in layout.columns_of(of_class=of_class is not None):
        if column.kind is Kind.NOMINAL:
            found = dataset.category_rows(column.name, of_class)
            named, known = [found.get(each, 0) for each in column.slot_order], sum(found.values())
            own.counts.extend([rows - known, known - sum(named), *named])
        else:
            own.samples.append(sample := dataset.sample(column.name, of_class))
            own.counts.extend([rows - sample.rows, sample.rows])
    return own


def _inputs(parts: Sequence[_Own], floor: int) -> tuple[NDArray[np.int64], ...]:
    """This party's counts, and its terms of `Margin.terms` and `Margin.bases`."""
    counts = np.array([part.counts for part in parts], np.int64).T
    bases = [
        [[sample.rows_beyond(values, floor) for values in range(3)] for sample in part.samples]
        for part in parts
    ]
    by_column = np.array(bases, np.int64).reshape(len(parts), len(parts[0].samples), 3)
    return counts, floor_terms(counts, floor), floor_terms(by_column.transpose(1, 2, 0), floor)


def _pool(engine: Engine, own: NDArray[np.int64]) -> Shares:
    return engine.pool(words(np.ascontiguousarray(own)))


def _of_each_owner(engine: Engine, own: NDArray[np.int64]) -> Shares:
    """Every owner's array, along a new last axis."""
    given, me = words(np.ascontiguousarray(own)), engine.link.me
    shared = [
        engine.pool(given if owner == me else np.zeros_like(given), givers=[owner])
        for owner in engine.owners
    ]
    return Shares.stack(shared, axis=-1)


def _pooled(engine: Engine, parts: Sequence[_Own], floor: int) -> Margin:
    counts, terms, bases = _inputs(parts, floor)
    return Margin(_of_each_owner(engine, counts), _pool(engine, terms), _pool(engine, bases))


def _by_site(engine: Engine, whole: _Own, floor: int) -> Margin:
    """Each site is a group, whose rows all have one owner."""
    counts, terms, bases = (_of_each_owner(engine, x[..., 0]) for x in _inputs([whole], floor))
    return Margin(counts[..., None], terms, bases)


def _no_verdict(margin: Margin) -> Verdict:
    """What an owner that does not compute passes in place of shares."""
    slots, groups, _ = margin.by_owner.shape
    return Verdict(Shares.zeros(slots, groups), Shares.zeros(3, margin.bases.shape[1], groups))


def _summaries(
    layout: Layout,
    own: _Own,
    rows: int,
    allowed: NDArray[np.unsignedinteger],
    floor: int,
    pooled: Sequence[Summary] = (),
) -> list[Summary]:
    """A class or a site has quartiles only if each quarter of it could keep the floor."""
    has_quarters = not pooled or rows >= _QUARTERS * floor
    return [
        Summary(
            own.samples[n],
            rows,
            dates=layout.columns[place].kind is Kind.DATE,
            has_quartiles=bool(allowed[0, n]) and has_quarters,
            has_moments=bool(allowed[1, n]),
            is_rounded=bool(allowed[2, n]),
            pooled=pooled[n] if pooled else None,
        )
        for n, place in enumerate(layout.numeric)
    ]


def _among_owners(engine: Engine) -> Judge:
    def all_positive(terms: NDArray[np.int64], bits: int) -> NDArray[np.bool_]:
        sums, answers = _pool(engine, terms), XorShares.zeros(*terms.shape[1:], word=np.uint8)
        if engine.computes:
            answers = _all_sums_are_positive(engine, sums, bits)
        (opened,) = reveal(engine, catalogue.sets.DESCRIPTION, engine.owners, answers)
        return opened.astype(np.bool_)

    return Judge(all_positive, engine.is_first)


@computation
def _all_sums_are_positive(engine: Engine, sums: Shares, bits: int) -> XorShares:
    first, *others = engine.is_negative(-sums, bits)
    return engine.all_of([first, *others]) if others else first


def _on_wire(summary: Summary) -> wire.Summary:
    found = wire.Summary(quartiles=summary.quartiles)
    if summary.has_moments:
        found.moments.extend(map(as_float, (summary.mean, summary.sd, summary.step)))
        found.scale_exponent = summary.scale_exponent
    return found


def _require_few_cells(layout: Layout, owners: int) -> None:
    if sum(layout.slots()) * (2 + len(layout.classes)) * owners > MAX_COUNTS_PER_NODE:
        raise DataError(
            f"The description would need more than {MAX_COUNTS_PER_NODE:,} counts, the limit.",
            fix="Use --columns to leave out the columns with the most categories.",
            shareable=True,
        )


def _too_few_rows(floor: int) -> RefusedError:
    return RefusedError(
        f"The rows with an outcome are too few for the floor of {floor:,}, in all or once a party "
        "subtracts its own.",
        fix="Widen the cohort, or add sites.",
        shareable=True,
    )
