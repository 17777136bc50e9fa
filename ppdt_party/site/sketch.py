"""A small summary of a table's rows, from which two tables can be told to differ by only a few.

Each row is hashed, and a tally keeps for each of some hundred buckets how many hashes fell there
and their sum. Two tallies cancel wherever the tables agree, whatever the order of the rows. There
is one tally of whole rows, and one for each column together with the label, which still compare
after columns have been renamed, added or dropped.

The hash is arithmetic, so that a database computes the same one. It is no cipher: the secret key
only keeps anyone from choosing rows that collide. A sketch never leaves its party.

Whoever reads a sketch can test guesses at a small table or at a column of few values. A tally has
32 buckets for each row of the floor, from 256 to 16,384 in all. At a floor of 5 that is at most
about 5.5 kB for each column, whatever the number of rows.
"""

import base64
import hashlib
import secrets
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_core.settings import Settings
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Column, NominalColumn, Table, column_key

# The product of two residues fits in 63 bits, and cubing permutes the residues.
PRIME = 2**31 - 69
# A number is hashed by its whole part, within these bounds, and by this many bits of its fraction.
LARGEST, FRACTION_BITS = 1e18, 52
_BUCKETS_PER_ROW, _FEWEST_BUCKETS, _MOST_BUCKETS = 32, 256, 16_384

Whole = TypeVar("Whole", bound=Any)  # an array of whole numbers, or SQL for one in each row
# (2, buckets, 2): for the rows without a label and then for those with one, the count and the sum
# of each bucket's hashes, modulo 2**32.
Tally = NDArray[np.uint32]


class SketchKey(NamedTuple):
    """Only sketches of one key can be compared."""

    secret: str
    buckets: int

    @classmethod
    def fresh(cls, floor: int) -> Self:
        return cls(secrets.token_hex(16), buckets_for(floor))

    def of_text(self, text: str) -> int:
        encoded = text.encode(errors="surrogatepass")
        digest = hashlib.blake2b(encoded, key=self.secret.encode(), digest_size=8).digest()
        return 1 + int.from_bytes(digest) % (PRIME - 1)

    def of_name(self, column: str) -> int:
        return self.of_text(f"column {column_key(column)}")

    @property
    def of_missing(self) -> int:
        return self.of_text("missing")

    def of_number(self, whole: Whole, fraction: Whole) -> Whole:
        # In SQL a negative number has a negative remainder, so the whole part is made positive.
        high = (whole + 2**61) % PRIME * self.of_text("whole")
        hashed: Whole = (high + fraction % PRIME * self.of_text("fraction")) % PRIME
        return hashed

    def mixed(self, hashes: Whole) -> Whole:
        """Not linear, or rows could trade their cells without changing any sum."""
        base = (hashes + self.of_text("shift")) % PRIME
        cube: Whole = base * base % PRIME * base % PRIME
        return cube


def buckets_for(floor: int) -> int:
    """So many that as many rows as the floor seldom share one."""
    return min(max(_FEWEST_BUCKETS, _BUCKETS_PER_ROW * floor), _MOST_BUCKETS)


class Sketch(Settings):
    """Each text is a packed `Tally`."""

    key: SketchKey
    labels: str
    rows: str
    columns: dict[int, str]  # by the hash of the name
    # These two are only for runs that match IDs. In any other, an ID is no part of a row's content.
    ids: str | None = None
    rows_with_ids: str | None = None

    @classmethod
    def of(
        cls, key: SketchKey, names: Sequence[str], tallies: Iterable[Tally], **of_ids: Tally
    ) -> Self:
        """`tallies` are of the labels, of the named columns and last of the whole rows."""
        labels, *columns, rows = map(_packed, tallies)
        by_name = dict(zip(map(key.of_name, names), columns, strict=True))
        packed = {name: _packed(tally) for name, tally in of_ids.items()}
        return cls(key=key, labels=labels, rows=rows, columns=by_name, **packed)


def hashed_columns(table: Table) -> list[Column]:
    """Those that a row's content has besides its label."""
    return [*table.features, *filter(None, [table.weights])]


def sketch_in_memory(table: Table, key: SketchKey, *, with_ids: bool) -> Sketch:
    label, columns = table.exact_label, hashed_columns(table)
    numbers = _as_numbers(label, key) if label else np.full(table.rows, np.nan)
    has_label, labels = ~np.isnan(numbers), key.mixed(_hashed(numbers, key))
    tallies, total = [_tally(labels, has_label, key)], labels
    for column in columns:
        hashes = key.mixed(_hashed(_as_numbers(column, key), key) + labels)
        tallies.append(_tally(hashes, has_label, key))
        total = total + hashes * key.of_name(column.name) % PRIME
    rows = key.mixed(total)
    tallies.append(_tally(rows, has_label, key))
    of_ids = {}
    if with_ids and table.ids:
        ids = _hashed_ids(row_ids(table), key)
        of_ids["ids"] = _tally(ids, np.False_, key)
        of_ids["rows_with_ids"] = _tally(key.mixed(ids + rows), has_label, key)
    return Sketch.of(key, [column.name for column in columns], tallies, **of_ids)


def tally_of_ids(batches: Iterable[Sequence[str]], key: SketchKey) -> Tally:
    tally = np.zeros((2, key.buckets, 2), np.uint32)
    for batch in batches:
        tally += _tally(_hashed_ids(batch, key), np.False_, key)
    return tally


def few_rows_apart(one: Sketch, other: Sketch, floor: int) -> int:
    """By how many rows the tables differ if that is below the floor, and otherwise 0.

    A training learns only from rows with a label, so a difference among those counts by itself.
    Rows that share a bucket can only make a difference look smaller. So can changes that cancel in
    every column which the tables still share. Either way, the error is towards a near repeat.
    """
    assert one.key == other.key
    found = (
        distance
        for labelled_only in (False, True)
        for distance in _distances(one, other, floor, labelled_only)
    )
    return max((distance for distance in found if distance < floor), default=0)


def few_cells_apart(
    one: Sketch, other: Sketch, floor: int, columns: Iterable[str], *, label_alone: bool
) -> int:
    """As `few_rows_apart`, for a run that could use any one of these columns alone, or none."""
    names = set(map(one.key.of_name, columns)) & one.columns.keys() & other.columns.keys()
    pairs = [(one.columns[name], other.columns[name]) for name in names]
    if label_alone:
        pairs.append((one.labels, other.labels))
    differences = (_unpacked(ours) - _unpacked(theirs) for ours, theirs in pairs)
    found = (_rows_apart(each, labelled) for each in differences for labelled in (False, True))
    return max((distance for distance in found if distance < floor), default=0)


def few_more_rows(one: Sketch, other: Sketch, floor: int) -> int:
    """As `few_rows_apart`, going only by how many rows each table has."""
    counts = (_unpacked(one.labels) - _unpacked(other.labels)).view(np.int32)[..., 0]
    more = abs(int(counts.sum()))
    return more if more < floor else 0


def _distances(one: Sketch, other: Sketch, floor: int, labelled_only: bool) -> Iterator[int]:
    """By the rows' content, and by their IDs if both sketches have those."""

    def apart(ours: str, theirs: str) -> int:
        return _rows_apart(_unpacked(ours) - _unpacked(theirs), labelled_only)

    for ours, theirs in ((one.ids, other.ids), (one.rows_with_ids, other.rows_with_ids)):
        if ours and theirs:
            yield apart(ours, theirs)
    if one.columns.keys() == other.columns.keys():
        yield apart(one.rows, other.rows)
        return
    # The tables differ by at least as many rows as any column that both have. A column with a new
    # name is taken for a former one if it has nearly that one's content.
    kept = one.columns.keys() & other.columns.keys()
    distances = [apart(one.labels, other.labels)]
    distances += [apart(one.columns[name], other.columns[name]) for name in kept]
    if max(distances) < floor:
        former = [other.columns[name] for name in other.columns.keys() - kept]
        for name in one.columns.keys() - kept:
            nearest = min((apart(one.columns[name], each) for each in former), default=floor)
            if nearest < floor:
                distances.append(nearest)
    yield max(distances)


def _rows_apart(difference: Tally, labelled_only: bool) -> int:
    """A changed row is one that has gone and one that has come, and counts once."""
    counted = difference[1] if labelled_only else difference[0] + difference[1]
    counts, sums = counted.view(np.int32).T
    replaced = np.count_nonzero((counts == 0) & (sums != 0))
    return int(max(counts[counts > 0].sum(), -counts[counts < 0].sum()) + replaced)


def _as_numbers(column: Column, key: SketchKey) -> NDArray[np.float64]:
    """A category stands for the hash of its text, and a missing value is NaN."""
    if isinstance(column, NominalColumn):
        return np.array([*map(key.of_text, column.values), np.nan])[column.codes]
    return column.numbers


def _hashed(numbers: NDArray[np.float64], key: SketchKey) -> NDArray[np.int64]:
    bounded = np.nan_to_num(numbers).clip(-LARGEST, LARGEST)
    whole = np.floor(bounded)
    fraction = np.floor((bounded - whole) * 2**FRACTION_BITS)
    hashes = key.of_number(whole.astype(np.int64), fraction.astype(np.int64))
    return np.where(np.isnan(numbers), key.of_missing, hashes)


def _hashed_ids(ids: Sequence[str], key: SketchKey) -> NDArray[np.int64]:
    return np.fromiter(map(key.of_text, ids), np.int64, len(ids))


def _tally(
    hashes: NDArray[np.int64], has_label: NDArray[np.bool_] | np.bool_, key: SketchKey
) -> Tally:
    places = hashes % key.buckets + np.where(has_label, key.buckets, 0)
    sums = np.zeros(2 * key.buckets, np.int64)
    np.add.at(sums, places, hashes)
    counts = np.bincount(places, minlength=len(sums))
    return np.stack([counts, sums], axis=-1).reshape(2, -1, 2).astype(np.uint32)


def _packed(tally: Tally) -> str:
    return base64.b64encode(zlib.compress(tally.astype("<u4").tobytes())).decode()


def _unpacked(text: str) -> Tally:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4").reshape(2, -1, 2)
