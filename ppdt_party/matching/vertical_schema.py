"""How parties with different columns check them, match their rows and bin their own columns.

Every owner takes these steps in this order. `Matcher` and `Common` are in `alignment.py`.

    Step                        What is disclosed, and to whom
    agree_on_ids                how each owner reads its IDs, to the owners (as the run opens)
    pool_column_names           the rough sizes of the lists of names, then all the names but not
                                whose, to the owners; how the lists overlap, to the first owner
    Matcher.sets_are_equal      whether all have the same IDs, to the owners. If so, the rows need
                                no matching, and only `_binned` follows.
  With --match open:
    Matcher.count               the numbers of IDs and of common IDs, to the owners
    Common.rows                 which IDs are common, to the owners
    _binned                     whether their class columns agree, to the parties with the class
  With --match hidden:
    _binned                     whether their lists of classes agree, to the parties with the class
    Matcher.hide                the numbers of IDs, columns and common IDs, to the owners
    Slots.anonymous             which shuffled slots are common, to the holders (as the rows load)
    require_same_classes        whether the class columns agree, to the holders (likewise)

Under the protocol `shares`, `slots.py` does the matching, and a dealer learns the smallest number
of IDs. Under `commutative`, `mpc/cipher/intersection.py` does it, and the first owner also learns
how many IDs each group of owners has in common.
"""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import ConfigError, DataError
from ppdt_core.jobs.study import Study
from ppdt_core.learning.boosting.setup import monotone_among, no_order, require_monotone_columns
from ppdt_core.learning.options import Match, TrainingOptions, require_chosen_columns
from ppdt_core.learning.pooled_schema import rare_class_refusal, rare_classes
from ppdt_core.learning.suitability import label_range, require_varied_label
from ppdt_core.limits import MAX_CATEGORIES, MAX_COLUMNS, MAX_ROWS
from ppdt_core.model.schema import Schema, bin_numbers
from ppdt_core.tables.keys import in_order
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Kind, Table, column_key
from ppdt_core.text import ordered_text
from ppdt_party.matching.alignment import Matcher, require_some
from ppdt_party.matching.slots import Slots
from ppdt_party.matching.target_columns import TargetColumns, target_columns
from ppdt_party.mpc.cipher.intersection import all_equal
from ppdt_party.mpc.cipher.union import union_of
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal_whether_equal
from ppdt_party.mpc.sharing.shares import Residues
from ppdt_party.mpc.sharing.votes import anyone_objects
from ppdt_party.oversight.roster import Roster
from ppdt_party.site.bins import coarse_feature, common_categories
from ppdt_party.site.dataset import Dataset

log = logging.getLogger(__name__)

_FEATURE, _CLASS, _OF_STUDY = b"f", b"c", b"s"
_SALT_BYTES = 8


@dataclass(frozen=True, eq=False)
class OwnColumns:
    """A party's columns as bin numbers.

    Under open matching they have the common rows, in the order of their IDs. Under hidden
    matching no party knows those, so they have all its rows, and `hidden` holds the match.
    """

    table: Table  # the whole of it
    aligned: NDArray[np.intp]  # the place in `table` of each row of `bins`
    schema: Schema  # it has no classes if this party lacks the class
    bins: list[NDArray[np.uint16]]
    targets: TargetColumns | None  # None if this party lacks the class
    hidden: Slots | None = None
    id_order: tuple[str, ...] = ()  # as the roster has it
    persons: Sequence[NDArray[np.uint16]] = ()  # as `person_draws.own_columns`, for the same rows

    @property
    def classes(self) -> NDArray[np.uint16] | None:
        return self.targets.classes if self.targets else None

    @property
    def rows(self) -> int:
        """The number of common rows."""
        return self.hidden.size if self.hidden else len(self.aligned)

    def ids(self) -> list[str]:
        """The common rows' IDs as they were matched, in order. None if the matching is hidden."""
        return [] if self.hidden else row_ids(in_order(self.table, self.id_order), self.aligned)

    def trained_ids(self) -> list[str]:
        """The IDs that may have been trained on. Under hidden matching, that is all of them."""
        return row_ids(self.table, self.aligned)


def pooled_names(
    link: Link, owners: Sequence[str], dataset: Dataset
) -> tuple[list[bytes], list[bytes], list[bytes]]:
    """The names of all owners' features, of their class columns, and of a study's other columns.

    Each feature's name gets a random salt, so that a name at two parties appears twice.
    """
    own = [
        _FEATURE + column_key(column.name).encode() + os.urandom(_SALT_BYTES)
        for column in dataset.features
    ]
    if dataset.label:
        own.append(_CLASS + column_key(dataset.label.name).encode())
    used = {column_key(column.name) for column in (*dataset.features, dataset.label) if column}
    others = sorted(dataset.outline.study_keys - used)
    own += [_OF_STUDY + key.encode() + os.urandom(_SALT_BYTES) for key in others]
    names = union_of(link, owners, own, catalogue.general.COLUMNS)
    features, of_study = (
        [name[1:-_SALT_BYTES] for name in names if name[:1] == tag] for tag in (_FEATURE, _OF_STUDY)
    )
    return features, [name[1:] for name in names if name[:1] == _CLASS], of_study


def pool_column_names(
    link: Link, roster: Roster, dataset: Dataset, options: TrainingOptions, study: Study | None
) -> None:
    """Show the owners all their column names, and stop the run unless those fit together.

    Gives: each owner, its column names. Learns: each owner, all the names, but not whose.
    """
    if not roster.class_parties and not (study and study.outcome):
        raise ConfigError(
            "No party has a class column.",
            fix="Set table.label in the party.yaml of the party that has it.",
            shareable=True,
        )
    keys = {column_key(column.name).encode(): column.name for column in dataset.features}
    features, classes, of_study = pooled_names(link, roster.owners, dataset)
    if study:
        _require_study_columns(study.named_columns, {*features, *classes, *of_study})
    require_chosen_columns(options, [name.decode() for name in features], "the joint table")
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
    require_monotone_columns(options, [name.decode() for name in features])


def require_filter_columns(link: Link, roster: Roster, dataset: Dataset, study: Study) -> None:
    """For a job that pools no other names. It stops unless some owner applies each condition.

    Gives: each owner, the filter's names that it has. Learns: each owner, their union.
    """
    if study.where:
        own = dataset.outline.study_keys & set(map(column_key, study.where))
        members, row = sorted(key.encode() for key in own), catalogue.general.COLUMNS
        pooled = union_of(link, roster.owners, members, row, hides_whose_sizes=True)
        _require_study_columns(study.where, pooled)


def _require_study_columns(names: Collection[str], pooled: Collection[bytes]) -> None:
    """Each party applies the names that it has, so a misspelt one would be passed over by all."""
    if absent := [name for name in names if column_key(name).encode() not in pooled]:
        raise ConfigError(
            f"The study needs {', '.join(map(repr, absent))}, which every party lacks or ignores.",
            fix="If the study has misspelt it, correct that and invite again. Otherwise its "
            "steward can give a column that name under table.rename, or stop ignoring it.",
            shareable=True,
        )


def require_ordered_columns(engine: Engine, dataset: Dataset, options: TrainingOptions) -> None:
    """Stop the run if --monotone names a nominal column.

    Gives: each owner, whether it has such a column.
    Learns: each owner, whether any has. If the owner refused alone, that would show whose it is.
    """
    nominal = [name for name, kind in dataset.features if kind is Kind.NOMINAL]
    if own := monotone_among(options, nominal):
        log.error("--monotone names the nominal columns %r.", own)
    if options.monotone and anyone_objects(engine, bool(own)):
        raise no_order(options)


def align_and_bin(
    matcher: Matcher,
    whole: Table,
    options: TrainingOptions,
    min_bin_size: int = 1,
    allow: Callable[[int], None] = lambda _: None,
    persons: Sequence[NDArray[np.uint16]] = (),
) -> OwnColumns:
    """Every owner calls this, to match its rows with the others' and bin its own columns.

    Gives and learns: as the `matcher`. Parties that have the class also learn whether they agree.
    `allow` is given the number of common rows before anyone learns which, and raises to refuse.
    `persons` are more columns of the `whole` table, which are matched along with its bins.

    Open matching comes first, and without a floor the bins are those of the common rows. Hidden
    matching comes last, because the bin numbers must go through it together with the IDs.
    """
    link, roster = matcher.link, matcher.roster
    if options.match is Match.HIDDEN and not matcher.sets_are_equal(whole):
        own = _binned(link, roster, whole, np.arange(whole.rows), options, min_bin_size)
        columns = [*own.bins, *persons, *(own.targets.columns if own.targets else ())]
        # Without a floor one tree is J48's, whose rule for many categories needs the exact rows.
        pads = options.has_floor or bool(options.boost)
        return replace(own, hidden=matcher.hide(whole, columns, pads=pads))
    common = matcher.count(whole)
    require_some(common.size)
    allow(common.size)
    own = _binned(link, roster, whole, common.rows(), options, min_bin_size, by_record=True)
    persons = [column[own.aligned] for column in persons]
    return replace(own, id_order=roster.id_order, persons=persons)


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
    """Bin the `aligned` rows, and check that all parties with the class agree on it.

    They compare every row's class if `by_record`. Under hidden matching their rows differ, so
    they compare only their lists of classes here, and `require_same_classes` does the rest later.
    """
    table = whole.at(aligned)
    has_floor = options.min_branch > 1
    # Under a floor, no bin may depend on which of this party's records the others have.
    binned = whole if has_floor else table
    features = tuple(coarse_feature(column, options, min_bin_size) for column in binned.features)
    if crowded := [each.name for each in features if each.bins > MAX_CATEGORIES]:
        log.error("Too many categories in %r.", crowded)
        raise DataError(
            f"A column at {link.me} has more than {MAX_CATEGORIES:,} categories, the limit.",
            fix=f"{link.me}'s log names it. Ignore it under table.columns in party.yaml.",
            shareable=True,
        )
    pairs = zip(table.features, features, strict=True)
    bins = [bin_numbers(*pair).astype(np.uint16) for pair in pairs]
    label = table.label
    if label is None:
        return OwnColumns(whole, aligned, Schema(features, "", ()), bins, None)

    if not label.values:
        raise no_class(link.me)
    if has_floor and whole.label:
        label = replace(whole.label, codes=whole.label.codes[aligned])
    names = () if options.is_regression else label.values
    if rare := rare_classes(whole, options):
        log.error("Fewer than %d rows have the classes %r.", options.min_branch, rare[:5])
    targets = target_columns(replace(table, label=label), options)
    # The parties with the class stop together, so that the error does not show whose is rare.
    agreed = [names, targets.weight_exponent, targets.outcome_exponent, bool(rare)]
    digest = hashlib.sha256(json.dumps(agreed).encode())
    if by_record:
        digest.update(np.stack(targets.columns).tobytes())
    if not all_equal(link, roster.class_parties, digest.digest(), catalogue.general.STATUS):
        what = ["on some record"] if by_record else []
        if has_floor or not by_record:
            what.append("on the classes that their whole tables have")
        if has_floor:
            what.append(f"on which of those have {options.min_branch:,} rows, the floor")
        raise _disagreement(roster.class_parties, ", or ".join(what))
    if rare:
        raise rare_class_refusal(options.min_branch)
    if by_record:
        require_varied_label(label_range(table, options), options, "common records")
    return OwnColumns(whole, aligned, Schema(features, label.name, names), bins, targets)


def require_same_classes(engine: Engine, columns: Mapping[str, Sequence[Residues]]) -> None:
    """Every owner calls this under hidden matching, where no party can compare rows by itself.

    Gives: the holders, the [target columns] of each party that has the class.
    Learns: the holders, whether all agree.
    """
    row = catalogue.general.STATUS
    if engine.is_holder and not reveal_whether_equal(engine, row, list(columns.values())):
        raise _disagreement(list(columns), "on some record")


def no_class(me: str) -> DataError:
    return DataError(
        "None of the common records has a class.",
        fix=f"Check table.label and table.missing in {me}'s party.yaml.",
        shareable=True,
    )


def _disagreement(parties: Sequence[str], what: str) -> DataError:
    return DataError(
        f"The class columns of {', '.join(parties)} disagree {what}.",
        fix="Map the classes to one spelling under table.values, or keep the class at one "
        "party: at the others, remove table.label and ignore the column. Parties with the label "
        "must also have the same weights, or none.",
        shareable=True,
    )


def union_of_values(link: Link, roster: Roster, dataset: Dataset, name: str) -> list[str]:
    """The values of one column, at the parties that have it. Each must keep the floor there."""
    own: Sequence[str] = []
    for column in (*dataset.features, dataset.label):
        if column and column_key(column.name) == column_key(name):
            own = common_categories(dataset, name, roster.floor)
            if column.kind in (Kind.NUMERIC, Kind.DATE):
                # MAX_ROWS is past a union's own limit, so the union refuses rather than loses any.
                numbers = dataset.distinct_numbers(name, MAX_ROWS, roster.floor).tolist()
                own = [ordered_text(each, dates=column.kind is Kind.DATE) for each in numbers]
    members = [each.encode() for each in own]
    # A party's size would show whether it has the column.
    union = union_of(link, roster.owners, members, catalogue.sets.UNION, hides_whose_sizes=True)
    if not union:
        common = f" that {roster.floor:,} of its rows share" if roster.floor > 1 else ""
        raise ConfigError(
            f"No party has values in a column {name!r}{common}.",
            fix="Check its spelling with a steward.",
            shareable=True,
        )
    return [each.decode() for each in union]
