"""How parties with different columns check them against each other, and bin their own."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.errors import ConfigError, DataError
from ppdt_core.learning.options import Match, TrainingOptions
from ppdt_core.limits import MAX_CATEGORIES, MAX_COLUMNS, MAX_ROWS
from ppdt_core.model.schema import NominalFeature, Schema, bin_numbers
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Kind, Table, column_key
from ppdt_core.text import ordered_text
from ppdt_party.matching.alignment import Matcher, require_some
from ppdt_party.matching.slots import Slots
from ppdt_party.mpc.cipher.intersection import all_equal
from ppdt_party.mpc.cipher.union import union_of
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Residues
from ppdt_party.oversight.roster import Roster
from ppdt_party.site.bins import coarse_feature
from ppdt_party.site.dataset import Dataset

log = logging.getLogger(__name__)

_FEATURE, _CLASS = b"f", b"c"
_SALT_BYTES = 8


@dataclass(frozen=True, eq=False)
class OwnColumns:
    """A party's columns as bin numbers: for the aligned rows or, if those are `hidden`, for all."""

    table: Table
    aligned: NDArray[np.intp]  # their places in it
    schema: Schema  # without classes if this party has none
    bins: list[NDArray[np.uint16]]
    classes: NDArray[np.uint16] | None
    hidden: Slots | None = None

    @property
    def rows(self) -> int:
        """That are trained on."""
        return self.hidden.size if self.hidden else len(self.aligned)

    def ids(self) -> list[str]:
        """Of those rows, in order, if this party knows them."""
        return [] if self.hidden else self.trained_ids()

    def trained_ids(self) -> list[str]:
        """That may have been trained on."""
        return row_ids(self.table, self.aligned)


def pooled_names(
    link: Link, owners: Sequence[str], dataset: Dataset
) -> tuple[list[bytes], list[bytes]]:
    """All features and class columns. The first are salted, so that the union keeps repeats."""
    own = [
        _FEATURE + column_key(c.name).encode() + os.urandom(_SALT_BYTES) for c in dataset.features
    ]
    own += [_CLASS + column_key(dataset.label.name).encode()] if dataset.label else []
    names = union_of(link, owners, own, Disclosure.COLUMNS)
    features = [name[1:-_SALT_BYTES] for name in names if name[:1] == _FEATURE]
    return features, [name[1:] for name in names if name[:1] == _CLASS]


def require_distinct_names(link: Link, roster: Roster, dataset: Dataset) -> None:
    """Gives: each owner, its column names. Learns: each owner, all the names, but not whose."""
    if not roster.class_holders:
        raise ConfigError(
            "No party has a class column.",
            fix="Set table.label in the party.yaml of the party that has it.",
            shareable=True,
        )
    keys = {column_key(column.name).encode(): column.name for column in dataset.features}
    features, classes = pooled_names(link, roster.owners, dataset)
    uses = Counter([*features, *classes])
    if not 0 < len(features) <= MAX_COLUMNS:
        raise DataError(
            f"The parties together need from 1 to {MAX_COLUMNS:,} columns besides the class.",
            fix="Change what is ignored under table.columns in party.yaml.",
            shareable=True,
        )
    if repeated := [key for key, count in uses.items() if count > 1]:
        for key in repeated:
            log.error("Column %r is at more than one party.", keys.get(key, key.decode()))
        raise DataError(
            "A column's name is used at more than one party.",
            fix="Every party's log names it. In one party.yaml, either rename it with "
            "table.rename: {NAME: NEW}, or drop it with table.columns: {NAME: ignore}.",
            shareable=True,
        )


def align_and_bin(
    matcher: Matcher,
    whole: Table,
    options: TrainingOptions,
    min_bin_size: int = 1,
    allow: Callable[[int], None] = lambda _: None,
) -> OwnColumns:
    """Gives and learns: as the `matcher`. Class holders also learn if their classes agree."""
    link, roster = matcher.link, matcher.roster
    if options.match is Match.HIDDEN and not matcher.sets_are_equal(whole):
        own = _binned(link, roster, whole, np.arange(whole.rows), options, min_bin_size)
        columns = [*own.bins, *([] if own.classes is None else [own.classes])]
        return replace(own, hidden=matcher.hide(whole, columns))
    common = matcher.count(whole)
    require_some(common.size)
    allow(common.size)
    return _binned(link, roster, whole, common.rows(), options, min_bin_size, by_record=True)


def _binned(
    link: Link,
    roster: Roster,
    whole: Table,
    aligned: NDArray[np.intp],
    options: TrainingOptions,
    min_bin_size: int,
    *,
    by_record: bool = False,
) -> OwnColumns:
    """Without common rows, class holders compare their lists of classes, and the rest is left."""
    table = whole.at(aligned)
    features = tuple(coarse_feature(c, options.max_bins, min_bin_size) for c in table.features)
    if crowded := [each.name for each in features if each.bins > MAX_CATEGORIES]:
        log.error("Too many categories in %r.", crowded)
        raise DataError(
            f"A column at {link.me} has more than {MAX_CATEGORIES:,} categories, the limit.",
            fix=f"{link.me}'s log names it. Ignore it under table.columns in party.yaml.",
            shareable=True,
        )
    pairs = zip(table.features, features, strict=True)
    bins = [bin_numbers(*pair).astype(np.uint16) for pair in pairs]
    if (label := table.label) is None:
        return OwnColumns(whole, aligned, Schema(features, "", ()), bins, None)

    cells = label.codes.tobytes() if by_record else b""
    digest = hashlib.sha256(json.dumps(label.values).encode() + cells).digest()
    if not all_equal(link, roster.class_holders, digest, Disclosure.CLASS_AGREEMENT):
        what = "on some record" if by_record else "on the classes that their whole tables have"
        raise _disagreement(roster.class_holders, what)
    if not label.values:
        raise DataError(
            "None of the common records has a class.",
            fix=f"Check table.label and table.missing in {link.me}'s party.yaml.",
            shareable=True,
        )
    classes = bin_numbers(label, NominalFeature(label.name, label.values)).astype(np.uint16)
    return OwnColumns(whole, aligned, Schema(features, label.name, label.values), bins, classes)


def require_same_classes(engine: Engine, columns: Mapping[str, Residues]) -> None:
    """Gives: the holders, shares of each party's classes. Learns: the holders, if all agree."""
    first, *others = columns.values()
    gaps = (first.gap_to(each, first=engine.link.me == engine.holders[0]) for each in others)
    digest = hashlib.sha256(b"".join(gaps)).digest()
    if others and not all_equal(engine.link, engine.holders, digest, Disclosure.CLASS_AGREEMENT):
        raise _disagreement(list(columns), "on some record")


def _disagreement(parties: Sequence[str], what: str) -> DataError:
    return DataError(
        f"The class columns of {', '.join(parties)} disagree {what}.",
        fix="Map the classes to one spelling under table.values, or keep the class at one "
        "party: at the others, remove table.label and ignore the column.",
        shareable=True,
    )


def union_of_values(link: Link, roster: Roster, dataset: Dataset, name: str) -> list[str]:
    """Every value of one column, at the parties that have it."""
    own: Sequence[str] = []
    for column in (*dataset.features, dataset.label):
        if column and column_key(column.name) == column_key(name):
            own = dataset.categories(name)
            if column.kind in (Kind.NUMERIC, Kind.DATE):
                numbers = dataset.distinct_numbers(name, MAX_ROWS).tolist()  # past a union's limit
                own = [ordered_text(each, dates=column.kind is Kind.DATE) for each in numbers]
    union = union_of(link, roster.owners, [each.encode() for each in own], Disclosure.UNION_RESULT)
    if not union:
        raise ConfigError(
            f"No party has values in a column {name!r}.",
            fix="Check its spelling with a steward.",
            shareable=True,
        )
    return [each.decode() for each in union]
