"""Whether horizontal parties write the same categories in different ways.

The sign of another coding is that groups of parties share no value, although every party has two
or more and some repeat. A recoding that keeps one value, or swaps two, therefore goes unnoticed.
Under a floor the checks see only the pooled values, so each party logs the rare ones left out.
"""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import DataError
from ppdt_core.jobs.job import Declared
from ppdt_core.limits import MAX_PARTIES
from ppdt_core.model.schema import NominalFeature, Schema
from ppdt_core.tables.table import column_key, has_two_spellings
from ppdt_core.tables.warnings import some_of
from ppdt_party.matching.pooled_values import Union
from ppdt_party.mpc.cipher.ring import in_ring_order
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.votes import anyone_objects, sums_are_positive
from ppdt_party.site.bins import common_categories
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Leniency

log = logging.getLogger(__name__)

# `partial_codings` looks only at columns with so few values that a party should have met them all.
_MOST_VALUES = 20
_ROWS_PER_VALUE = 5


def require_one_coding(
    engine: Engine, dataset: Dataset, unions: Mapping[str, Union], leniency: Leniency, floor: int
) -> None:
    """Stop the run if the parties seem to spell or code the categories of a column differently."""
    pooled = {column: [item.decode() for item in union.items] for column, union in unions.items()}
    for column, values in pooled.items():
        _log_left_out(dataset, column, values)
    _require_one_spelling(engine, dataset, pooled, leniency)
    suspect = _suspect_columns(engine, dataset, unions, leniency, floor)
    for column in suspect:
        own = dataset.categories(column)
        log.error("Column %r has %r here, of %r.", column, own[:50], pooled[column][:50])
    if suspect:
        raise DataError(
            "A column seems to be coded differently: some parties share no value with the others.",
            fix="Every party's log names the column and its values. Map them to one coding under "
            "table.values in party.yaml, or list the column under table.local_values.",
            shareable=True,
        )


def _log_left_out(dataset: Dataset, column: str, pooled: Sequence[str]) -> None:
    """A rare value may be a common one, misspelled. Only this party's steward may hear of it."""
    if left_out := sorted(set(dataset.categories(column)) - set(pooled)):
        log.warning(
            "Column %r has %s here, too rare at every party to be pooled. If that is another "
            "spelling or coding of %s, map it under table.values.",
            column,
            some_of(left_out),
            some_of(pooled) if pooled else "the others' values",
        )


def _require_one_spelling(
    engine: Engine, dataset: Dataset, pooled: Mapping[str, Sequence[str]], leniency: Leniency
) -> None:
    """Values that differ only in letter case are an error, unless every party allows them.

    A party does so with `case_sensitive`, or if its file declares those values apart.
    """
    respelled = [column for column, values in pooled.items() if has_two_spellings(values)]
    doubted = [c for c in respelled if has_two_spellings(pooled[c], dataset.declared(c))]
    if respelled and anyone_objects(engine, bool(doubted) and not leniency.case_sensitive):
        column = (doubted or respelled)[0]
        log.error("Column %r has the values %r.", column, pooled[column][:50])
        raise DataError(
            "The parties have categories or classes that differ only in letter case or the like.",
            fix="Every party's log names the column and its values. Map them to one spelling "
            "under table.values in party.yaml, or set table.case_sensitive at every party.",
            shareable=True,
        )


def _suspect_columns(
    engine: Engine, dataset: Dataset, unions: Mapping[str, Union], leniency: Leniency, floor: int
) -> list[str]:
    """The columns in which groups of parties share no value, though each has several that repeat.

    Gives: each owner, for each column, whether it has grounds for suspicion. Only the first owner
    knows whether the parties fall into such groups, so that goes into its vote.
    Learns: each owner, only the columns that all of them suspect.
    """
    is_first = engine.link.me == in_ring_order(engine.owners)[0]
    exempt = set(map(column_key, leniency.local_values))
    suspicions = [
        _may_have_its_own_coding(dataset, column, union, floor)
        and column_key(column) not in exempt
        and (union.divided or not is_first)
        for column, union in unions.items()
    ]
    votes = np.array(suspicions, np.int64)
    if is_first:
        votes -= len(engine.owners) - 1  # A sum is now positive only if every owner has voted.
    unanimous = sums_are_positive(engine, catalogue.general.STATUS, votes, MAX_PARTIES.bit_length())
    return [column for column, is_suspect in zip(unions, unanimous, strict=True) if is_suspect]


def _may_have_its_own_coding(dataset: Dataset, column: str, union: Union, floor: int) -> bool:
    """The union shows only which common values the parties share, and rare ones might join them.

    So a party has no grounds if another has named one of its rare values, or if those are many.
    """
    common = common_categories(dataset, column, floor)
    rare = set(dataset.categories(column)) - set(common)
    if rare:
        rows = dataset.rows_by_category(column)
        is_named = any(item.decode() in rare for item in union.items)
        if is_named or rows[rows < floor].sum() >= floor:
            return False
    return 2 <= len(common) < dataset.rows


def partial_codings(
    dataset: Dataset, schema: Schema, declared: Declared, leniency: Leniency, floor: int
) -> list[str]:
    """Log and return warnings of codings that overlap, as 0/1 and -1/1 do. Nothing is sent.

    A party is warned if it has rows enough to have met all of a column's few values, and yet lacks
    a third of them or more. The miner hears of a warning, so a value below the `floor` counts as
    lacking: otherwise it could tell whether the party has one row of it or none.
    """
    pooled = {f.name: f.values for f in schema.features if isinstance(f, NominalFeature)}
    if schema.classes and not declared.classes:
        pooled[schema.label] = schema.classes
    settled = set(map(column_key, [*leniency.local_values, *declared.categories]))
    most_values = min(_MOST_VALUES, dataset.rows // (_ROWS_PER_VALUE * floor))
    warnings = []
    for name, values in pooled.items():
        if column_key(name) in settled or len(values) > most_values:
            continue
        own = sorted(set(common_categories(dataset, name, floor)) & set(values))
        lacking = sorted(set(values) - set(own))
        if 1 < len(own) < len(values) and 3 * len(lacking) >= len(values):
            warnings.append(
                f"Column {name!r} has {some_of(own)} here, and also {some_of(lacking)} elsewhere. "
                "If these mean the same, map them to one coding under table.values. If not, list "
                "the column under table.local_values."
            )
            log.warning("%s", warnings[-1])
    return warnings
