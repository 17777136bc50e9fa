"""What is opened while the owners agree on the table. These steps are the same for any model.

Each function here and in the files beside it yields values in the order in which a party learns
them, from one `Knowledge`. One that was opened from shares is a list of arrays, as from `reveal`.
"""

import re
from dataclasses import dataclass

import numpy as np

from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.round_cuts import STEPS, Search, grid_for, run_searches
from ppdt_core.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_UNION_POINTS
from ppdt_core.model.schema import NominalFeature
from ppdt_party.mpc.cipher.curve import POINT_BYTES
from ppdt_party.mpc.membership.cuckoo import table_size
from ppdt_party.mpc.membership.hashes import Hashes

_POWERS = [0, *(2**exponent for exponent in range(23))]


@dataclass
class Ciphertexts:
    """Equals any list of so many curve points. Which of them recur is compared apart."""

    count: int

    def __eq__(self, seen):
        return np.shape(seen) == (self.count, POINT_BYTES)


@dataclass
class Shuffled:
    """Equals an array of small numbers in any order. `counts` says how many are 0, 1 and so on."""

    counts: list[int]

    def __eq__(self, seen):
        numbers = [number for number, count in enumerate(self.counts) for _ in range(count)]
        return np.ndim(seen) == 1 and sorted(seen) == numbers


@dataclass
class Salted:
    """Equals an item followed by eight random bytes, in hexadecimal."""

    item: bytes

    def __eq__(self, seen):
        return bool(re.fullmatch(self.item.hex() + "[0-9a-f]{16}", str(seen)))


def power_of_two(size):
    return 1 << max(size - 1, 0).bit_length()


def agreeing_on_table(known):
    """Up to the point at which the rows are loaded."""
    public = known.public
    if not known.is_owner:
        return
    yield from checking(known)
    if public.roles.is_vertical:
        if public.options.monotone:
            yield [[False]]  # No monotone column is nominal.
        yield from _vertical_rows(known)
    else:
        yield [[public.sizes.rows]]
        yield from _horizontal_bins(known)


def checking(known):
    if known.is_owner:
        yield from (_column_names if known.public.roles.is_vertical else _horizontal_columns)(known)


def union(known):
    """Of the nominal column that the job names."""
    public, values = known.public, known.result.printed
    if not known.is_owner:
        return
    if public.roles.is_vertical:
        # Only one party has the column. Each learns the largest sizes among the others.
        is_own = any(each.name == known.job.column for each in known.table.features)
        powers = 2 ** np.arange(MAX_UNION_POINTS.bit_length())
        yield [(size > powers).tolist() for size in (0 if is_own else len(values), 1)]
        told = [value.encode().hex() for value in values]
        yield from _union_by_ring(known, len(values), (), 0, told)
    else:
        yield from _horizontal_columns(known)
        place = public.sizes.names.index(known.job.column)
        feature = NominalFeature(known.job.column, tuple(values))
        yield from _unions(known, {place: (feature, MAX_CATEGORIES)})


def overlap(known):
    sizes = known.public.sizes
    if known.is_owner:
        yield [[sizes.same_ids]]
        if not sizes.same_ids:
            yield from counting_ids(known, dict.fromkeys(sizes.ids, 0))


def _finding_all_equal(known, group):
    """The test under the cipher that several parties have one digest, which they have."""
    if known.me not in group or len(group) == 1:
        return
    for _ in known.others(group):
        yield 1  # the size of that party's set
    if known.me == min(group):
        for _ in known.others(group):
            yield Ciphertexts(1)
        yield {tuple(sorted(group)): 1}
    else:
        yield 1  # the size of the intersection


def _column_names(known):
    roles, sizes = known.public.roles, known.public.sizes
    counts = {
        party: len(columns_of(known.public, party))
        + (party in roles.class_parties)
        + sizes.other_owners.count(party)
        for party in roles.owners
    }
    features = [Salted(b"f" + name.encode()) for name in sizes.names]
    names = [(b"c" + sizes.label.encode()).hex(), *features]
    names += [Salted(b"s" + name.encode()) for name in sizes.other_names]
    for party in known.others(roles.owners):
        yield [power_of_two(counts[party]), 1]
    yield from _union_by_ring(known, max(counts.values()), roles.class_parties, 1, names)


def _union_by_ring(known, largest, group, shared, items):
    """Only the parties in `group` have items in common. No item here needs two curve points."""
    owners = known.public.roles.owners
    if known.me == min(owners):
        for _ in known.others(owners):
            yield Ciphertexts(power_of_two(largest))
        yield {tuple(group): shared} if len(group) > 1 else {}
    else:
        yield [items]


def _vertical_rows(known):
    roles = known.public.roles
    group_parties = roles.group_parties if known.job.purpose is Purpose.VALIDATE else ()
    yield from _matching(known, group_parties)
    if len(group_parties) > 1:
        yield from _finding_all_equal(known, roles.holders)  # the shares of the rows' people


def _matching(known, group_parties):
    public, roles = known.public, known.public.roles
    if public.hides_ids:
        yield [[public.sizes.same_ids]]
    if public.sizes.same_ids or not public.hides_ids:
        yield from matching_openly(known)
        yield from _finding_all_equal(known, roles.class_parties)
        yield from _column_sizes(known)
        return
    yield from _finding_all_equal(known, roles.class_parties)  # their lists of classes
    digits = 2 * (public.options.is_regression + (public.surplus.weight_exponent is not None))
    cells = {party: len(columns_of(public, party)) for party in roles.owners}
    cells |= {party: cells[party] + 1 + digits for party in roles.class_parties}
    cells |= {party: cells[party] + 8 for party in group_parties}
    yield from counting_ids(known, cells)
    yield from _column_sizes(known)
    if known.is_holder:
        yield matched_slots(public.sizes)
    if len(roles.class_parties) > 1:
        yield from _finding_all_equal(known, roles.holders)  # the shares of the class columns


def matching_openly(known):
    sizes = known.public.sizes
    yield from overlap(known)
    if sizes.same_ids:
        return
    if known.me == min(sizes.ids, key=lambda party: (sizes.ids[party], party)):
        yield matched_slots(sizes)
    else:
        digests = Hashes(known.identity.encode()).items(known.surplus.common_ids)
        yield list(b"".join(sorted(each.tobytes() for each in digests)))


def counting_ids(known, cells):
    """`cells` has the number of columns that each owner puts through the matching."""
    sizes = known.public.sizes
    for party in known.others(sizes.ids):
        yield [sizes.ids[party], cells[party]]
    yield [[sizes.rows]]


def matched_slots(sizes):
    return [Shuffled([table_size(min(sizes.ids.values())) - sizes.rows, sizes.rows])]


def _column_sizes(known):
    public, surplus = known.public, known.public.surplus
    if not known.is_holder:
        return
    for party in known.others(public.roles.owners):
        columns, has_class = columns_of(public, party), party in public.roles.class_parties
        told = [
            [public.sizes.columns[k][1] for k in columns],
            [surplus.numeric[k] for k in columns],
            sum(surplus.binned[k] for k in columns),
            public.sizes.classes if has_class else 0,
            surplus.weight_exponent if has_class else None,
        ]
        yield told


def columns_of(public, party):
    """The serial numbers of a party's columns."""
    return [k for k, (owner, _) in enumerate(public.sizes.columns) if owner == party]


def _horizontal_columns(known):
    public = known.public
    yield from _finding_all_equal(known, public.roles.owners)
    kinds = ["numeric" if each else "nominal" for each in public.surplus.numeric]
    headings = [*map(list, zip(public.sizes.names, kinds, strict=True))]
    for _ in known.others(public.roles.owners):
        yield [*headings, [public.sizes.label, "the class"]]


def checking_a_study(known):
    """Of horizontal data, under a floor."""
    if known.is_owner:
        yield from _horizontal_columns(known)
        yield [[False]]  # The declared values are the study's.
        yield from _horizontal_columns(known)
        yield from pooling_values(known)


def _horizontal_bins(known):
    yield from pooling_values(known)
    if known.public.options.has_floor:
        yield from _search_for_cuts(known)
    else:
        yield from quantile_votes(known.surplus.quantiles)


def pooling_values(known, *, with_numbers=True):
    options, schema = known.public.options, known.result.schema
    yield from _comparing_scales(known)
    columns = {
        place: (each, MAX_CATEGORIES if isinstance(each, NominalFeature) else options.max_bins)
        for place, each in enumerate(schema.features)
        if isinstance(each, NominalFeature) or (with_numbers and not options.has_floor)
    }
    if schema.classes:
        columns[len(schema.features)] = NominalFeature(schema.label, schema.classes), MAX_CLASSES
    yield from _unions(known, columns)
    # No column seems to be coded in two ways, or the job would have stopped.
    if nominal := sum(isinstance(each, NominalFeature) for each, _ in columns.values()):
        yield [[False] * nominal]
    if options.has_floor and schema.classes:
        yield [[False]]  # No class is too rare to be named.


def _comparing_scales(known):
    """No owner differs in any column, or the job would have stopped."""
    public = known.public
    if measured := sum(public.surplus.numeric) + public.options.is_regression:
        yield [[False] * measured]
        for _ in known.others(public.roles.owners):
            yield False


def _unions(known, columns):
    """`columns` has the pooled bins and their limit, by the column's place."""
    public, padded = known.public, known.public.surplus.padded_unions
    yield [[[[size > power for power in _POWERS] for size in padded[k]] for k in columns]]

    tried = {k: each for k, (each, limit) in columns.items() if padded[k][0] // 2 < limit}
    is_first = known.me == min(public.roles.owners)
    if is_first:
        for _ in known.others(public.roles.owners):
            yield Ciphertexts(sum(padded[k][0] * padded[k][1] for k in tried))
        for k in tried:
            yield known.surplus.overlaps[k]
    is_too_large = {k: getattr(each, "binned", False) for k, each in tried.items()}
    yield [list(is_too_large.values())]
    if not is_first:
        yield [_in_hex(each) for k, each in tried.items() if not is_too_large[k]]


def _search_for_cuts(known):
    """The public search, without any rows. A cell is entered if it has a cut or a dead end."""
    public, steps = known.public, []
    numeric = [f for f in known.result.schema.features if not isinstance(f, NominalFeature)]
    searches = [
        Search([_no_rows], grid_for(dates=False), public.options.max_bins, 1) for _ in numeric
    ]

    def decide(_):
        steps.append([])
        for search, feature, dead_ends in zip(
            searches, numeric, known.surplus.dead_ends, strict=True
        ):
            for cell in search.asked:
                inside = (*feature.edges, *dead_ends)
                is_entered = any(cell.start < each < cell.end for each in inside)
                steps[-1].append([is_entered, cell.candidate in feature.edges])
        return np.array(steps[-1]).T

    run_searches(searches, decide)
    width = sum(search.cells_a_step for search in searches)
    for cells in (*steps, *[[]] * (STEPS - len(steps))):
        yield np.array([*cells, *[[False, False]] * (width - len(cells))]).T.tolist()


def _no_rows(numbers):
    return np.zeros(len(numbers), np.intp)


def _in_hex(feature):
    if isinstance(feature, NominalFeature):
        return [value.encode().hex() for value in feature.values]
    return sorted(edge.tobytes().hex() for edge in feature.edges)


def quantile_votes(passes):
    """The value at each rank is found two bits at a time, from three comparisons."""
    for columns in passes:
        keys = [_sort_key(value) for values in columns for value in values]
        for shift in range(62, -1, -2):
            votes = [[key >> shift & 3 >= digit for digit in (1, 2, 3)] for key in keys]
            yield [votes]


def _sort_key(value):
    """A word that sorts as the double does. A rank without a value has the lowest."""
    if value is None:
        return 0
    bits = int(np.float64(value).view(np.uint64))
    return bits ^ (2**64 - 1 if value < 0 else 2**63)
