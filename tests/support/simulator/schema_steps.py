"""What is opened while the owners agree on the table. These steps are the same for any model.

Each function here, in `boosting.py` and in `scoring.py` yields (row of the catalogue, value), from
one `Knowledge`. A value that was opened from shares is a list of arrays, as `reveal` returns it.
"""

import re
from dataclasses import dataclass

import numpy as np

from ppdt_core.disclosure.catalogue import general, horizontal, matching, vertical
from ppdt_core.limits import MAX_CATEGORIES, MAX_CLASSES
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
    """Equals one opened array of so many bits, in any order."""

    ones: int
    length: int

    def __eq__(self, seen):
        bits = [0] * (self.length - self.ones) + [1] * self.ones
        return np.shape(seen) == (1, self.length) and sorted(seen[0]) == bits


@dataclass
class Salted:
    """Equals an item followed by eight random bytes, in hexadecimal."""

    item: bytes

    def __eq__(self, seen):
        return bool(re.fullmatch(self.item.hex() + "[0-9a-f]{16}", str(seen)))


def power_of_two(size):
    return 1 << max(size - 1, 0).bit_length()


def agreeing_on_table(known):
    if not known.is_owner:
        return
    if known.public.roles.is_vertical:
        yield from _column_names(known)
        if known.public.options.monotone:
            yield general.STATUS, [[False]]  # No monotone column is nominal.
        yield from _vertical_rows(known)
        yield from _column_sizes(known)
    else:
        yield from _horizontal_columns(known)
        yield from _unions(known)
        yield from quantile_votes(known.surplus.quantiles)


def _finding_all_equal(known, row, group):
    """The test under the cipher that several parties have one digest, which they have."""
    if known.me not in group or len(group) == 1:
        return
    for _ in known.others(group):
        yield row, 1  # the size of that party's set
    if known.me == min(group):
        for _ in known.others(group):
            yield row, Ciphertexts(1)
        yield row, {tuple(sorted(group)): 1}
    else:
        yield row, 1  # the size of the intersection


def _column_names(known):
    roles, sizes = known.public.roles, known.public.sizes
    # No name in these tests needs more than one curve point.
    padded = {
        party: power_of_two(len(columns_of(known.public, party)) + (party in roles.class_parties))
        for party in roles.owners
    }
    for party in known.others(roles.owners):
        yield vertical.UNION_SIZES, [padded[party], 1]
    if known.me == min(roles.owners):
        for _ in known.others(roles.owners):
            yield general.UNION_OVERLAPS, Ciphertexts(max(padded.values()))
        several = len(roles.class_parties) > 1
        yield general.UNION_OVERLAPS, {roles.class_parties: 1} if several else {}
    else:
        features = [Salted(b"f" + name.encode()) for name in sizes.names]
        yield vertical.COLUMN_NAMES, [[(b"c" + sizes.label.encode()).hex(), *features]]


def _vertical_rows(known):
    public, roles = known.public, known.public.roles
    is_hidden = bool(public.options.match) and not have_same_ids(public)
    if is_hidden:
        yield matching.ID_COUNTS, [[False]]
        digits = 2 * (public.options.is_regression + (public.surplus.weight_exponent is not None))
        cells = {party: len(columns_of(public, party)) for party in roles.owners}
        cells |= {party: cells[party] + 1 + digits for party in roles.class_parties}
        yield from matching_hidden(known, cells)
    else:
        if public.options.match:
            yield matching.ID_COUNTS, [[True]]
        yield from matching_openly(known)
    yield from _finding_all_equal(known, vertical.CLASS_AGREEMENT, roles.class_parties)
    if is_hidden and len(roles.class_parties) > 1:
        yield from _finding_all_equal(known, vertical.CLASS_AGREEMENT_ON_SHARES, roles.holders)


def matching_hidden(known, cells):
    """`cells` has the number of columns that each owner puts through the matching."""
    yield from _counting_ids(known, cells)
    if known.is_holder:
        yield matching.ID_COUNTS, _matched_slots(known.public.sizes)


def matching_openly(known):
    sizes = known.public.sizes
    yield matching.ID_COUNTS, [[have_same_ids(known.public)]]
    if have_same_ids(known.public):
        return
    yield from _counting_ids(known, dict.fromkeys(sizes.ids, 0))
    if known.me == min(sizes.ids, key=lambda party: (sizes.ids[party], party)):
        yield matching.COMMON_IDS, _matched_slots(sizes)
    else:
        digests = Hashes(known.identity.encode()).items(known.surplus.common_ids)
        yield matching.COMMON_IDS, list(b"".join(sorted(each.tobytes() for each in digests)))


def _counting_ids(known, cells):
    sizes = known.public.sizes
    for party in known.others(sizes.ids):
        yield matching.ID_COUNTS, [sizes.ids[party], cells[party]]
    yield matching.ID_COUNTS, [[sizes.rows]]


def _matched_slots(sizes):
    return Shuffled(sizes.rows, table_size(min(sizes.ids.values())))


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
        yield vertical.COLUMN_SIZES, told


def columns_of(public, party):
    """The serial numbers of a party's columns."""
    return [k for k, (owner, _) in enumerate(public.sizes.columns) if owner == party]


def have_same_ids(public):
    return public.sizes.same_ids


def _horizontal_columns(known):
    public = known.public
    yield from _finding_all_equal(known, horizontal.COLUMNS, public.roles.owners)
    kinds = ["numeric" if each else "nominal" for each in public.surplus.numeric]
    headings = [*map(list, zip(public.sizes.names, kinds, strict=True))]
    for _ in known.others(public.roles.owners):
        yield horizontal.COLUMNS, [*headings, [public.sizes.label, "the class"]]
    yield general.TABLE_SIZE, [[public.sizes.rows]]


def _unions(known):
    public, schema = known.public, known.result.schema
    features = list(schema.features)
    limits = [
        public.options.max_bins if each else MAX_CATEGORIES for each in public.surplus.numeric
    ]
    if schema.classes:
        features.append(NominalFeature(schema.label, schema.classes))
        limits.append(MAX_CLASSES)
    padded = public.surplus.padded_unions
    exceeded = [[[size > power for power in _POWERS] for size in each] for each in padded]
    yield horizontal.UNION_SIZES, [exceeded]

    tried = [k for k, limit in enumerate(limits) if padded[k][0] // 2 < limit]
    is_too_large = {k: getattr(features[k], "binned", False) for k in tried}
    yield horizontal.UNION_SIZES, [list(is_too_large.values())]
    if known.me == min(public.roles.owners):
        points = sum(padded[k][0] * padded[k][1] for k in tried)
        for _ in known.others(public.roles.owners):
            yield general.UNION_OVERLAPS, Ciphertexts(points)
        for k in tried:
            yield general.UNION_OVERLAPS, known.surplus.overlaps[k]
    else:
        yield horizontal.VALUES, [_in_hex(features[k]) for k in tried if not is_too_large[k]]
    # No column seems to be coded in two ways, or the job would have stopped.
    if nominal := sum(isinstance(each, NominalFeature) for each in features):
        yield general.STATUS, [[False] * nominal]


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
            yield horizontal.QUANTILES, [votes]


def _sort_key(value):
    """A word that sorts as the double does. A rank without a value has the lowest."""
    if value is None:
        return 0
    bits = int(np.float64(value).view(np.uint64))
    return bits ^ (2**64 - 1 if value < 0 else 2**63)
