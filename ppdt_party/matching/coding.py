"""Whether horizontal parties write the same categories in different ways."""

import logging
from collections.abc import Mapping

import numpy as np

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.errors import DataError
from ppdt_core.jobs.job import Declared
from ppdt_core.limits import MAX_PARTIES
from ppdt_core.model.schema import NominalFeature, Schema
from ppdt_core.tables.table import column_key, has_two_spellings
from ppdt_core.tables.warnings import some_of
from ppdt_party.matching.pooled_values import Union
from ppdt_party.mpc.cipher.ring import in_ring_order
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.votes import anyone, sums_are_positive
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Leniency

log = logging.getLogger(__name__)

_FEW, _ROWS_PER_VALUE = 20, 5


def require_one_coding(
    engine: Engine, dataset: Dataset, unions: Mapping[str, Union], leniency: Leniency
) -> None:
    """Gives: each owner, for each column, whether it has grounds for suspicion.

    Learns: each owner, only the columns that all of them suspect, which stops the run.
    A column is suspect if groups of parties share no value, though each has several that repeat.
    """
    pooled = {c: [item.decode() for item in union.items] for c, union in unions.items()}
    respelled = [column for column, values in pooled.items() if has_two_spellings(values)]
    if respelled and anyone(engine, not leniency.case_sensitive):
        log.error("Column %r has the values %r.", respelled[0], pooled[respelled[0]][:50])
        raise DataError(
            "The parties have categories or classes that differ only in letter case or the like.",
            fix="Every party's log names the column and its values. Map them to one spelling "
            "under table.values in party.yaml, or set table.case_sensitive at every party.",
            shareable=True,
        )
    owners, local = engine.owners, set(map(column_key, leniency.local_values))
    is_first = engine.link.me == in_ring_order(owners)[0]
    suspicions = [
        2 <= len(dataset.categories(column)) < dataset.rows
        and column_key(column) not in local
        and (union.divided or not is_first)
        for column, union in unions.items()
    ]
    votes = np.array(suspicions, np.int64) - is_first * (len(owners) - 1)
    unanimous = sums_are_positive(engine, Disclosure.STATUS, votes, MAX_PARTIES.bit_length())
    for column, is_suspect in zip(unions, unanimous, strict=True):
        if is_suspect:
            log.error(
                "Column %r has %r here, of %r.",
                column,
                dataset.categories(column)[:50],
                pooled[column][:50],
            )
    if unanimous.any():
        raise DataError(
            "A column seems to be coded differently: some parties share no value with the others.",
            fix="Every party's log names the column and its values. Map them to one coding under "
            "table.values in party.yaml, or list the column under table.local_values.",
            shareable=True,
        )


def partial_codings(
    dataset: Dataset, schema: Schema, declared: Declared, leniency: Leniency
) -> list[str]:
    """Logs the warnings of codings that share a value, as 0/1 and -1/1 do. It sends nothing.

    A party with rows enough to have met a column's few values has grounds if it lacks a third.
    """
    pooled = {f.name: f.values for f in schema.features if isinstance(f, NominalFeature)}
    pooled |= {} if declared.classes else {schema.label: schema.classes}
    settled, warnings = set(map(column_key, [*leniency.local_values, *declared.categories])), []
    for name, values in pooled.items():
        own = dataset.categories(name)
        lacking, few = sorted(set(values) - set(own)), min(_FEW, dataset.rows // _ROWS_PER_VALUE)
        if column_key(name) not in settled and 1 < len(own) < len(values) <= min(
            few, 3 * len(lacking)
        ):
            warnings.append(
                f"Column {name!r} has {some_of(own)} here, and also {some_of(lacking)} elsewhere. "
                "If these mean the same, map them to one coding under table.values. If not, list "
                "the column under table.local_values."
            )
            log.warning("%s", warnings[-1])
    return warnings
