"""A federation that is made from `Public` alone. Its cells, classes and IDs are all made up."""

from dataclasses import replace

import numpy as np

from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.boosting.targets import WEIGHT_HEADROOM
from ppdt_core.tables.table import NominalColumn, NumericColumn, Table
from tests.support.federation import Federation, with_ids
from tests.support.simulator.schema_steps import columns_of


def stand_in_for(public):
    roles = public.roles
    tables = _by_columns(public) if public.sizes.ids else _by_rows(public)
    floor = public.options.min_branch
    has_dealer = roles.dealer is not None
    return federation_of(
        list(tables), roles.partition, floor, dealer=has_dealer, study=public.study
    )


class _InStudy(Federation):
    """Its tables stand for what each party's cohort leaves. Every job names the study, if any."""

    study = None

    def open(self, purpose, **fields):
        super().open(purpose, study=self.study.digest() if self.study else "", **fields)


def federation_of(tables, partition, floor, *, dealer, leniency=None, study=None):
    """Its policies set the floor, and a job that does not say how to match gets the default."""
    policy = Policy.allowing_everything("miner")
    policy = policy.model_copy(update={"min_branch": floor, "min_bin_size": floor})
    federation = _InStudy(
        tables, partition, dealer=dealer, policy=policy, leniency=leniency, seed=0
    )
    federation.match, federation.study = None, study
    federation.sites = {name: replace(site, study=study) for name, site in federation.sites.items()}
    return federation


def common_id(number):
    return f"common {number}"


def _by_columns(public):
    sizes, surplus, options = public.sizes, public.surplus, public.options
    # Nobody knows whose each name is. But a monotone column must be a numeric one.
    monotone_first = sorted(sizes.names, key=lambda name: name not in (options.monotone or {}))
    numeric_first = sorted(range(len(sizes.names)), key=lambda k: not surplus.numeric[k])
    names = dict(zip(numeric_first, monotone_first, strict=True))
    for party, padded in sizes.ids.items():
        count = sizes.rows if sizes.same_ids else padded
        rows, features = np.arange(count), []
        for k in columns_of(public, party):
            is_crowded = surplus.binned[k] and not options.has_floor
            values = rows if is_crowded else rows % sizes.columns[k][1]
            features.append(_column(names[k], values, numeric=surplus.numeric[k]))
        others = zip(sizes.other_names, sizes.other_owners, strict=True)
        own_others = frozenset(name for name, owner in others if owner == party)
        table = Table(count, tuple(features), None, study_keys=own_others)
        if party in public.roles.class_parties:
            table = _labelled(public, table, rows % (sizes.classes or 2))
        table = with_ids(table, [common_id(k) if k < sizes.rows else f"{party} {k}" for k in rows])
        yield replace(table, groups=table.ids) if party in public.roles.group_parties else table


def _by_rows(public):
    """The rows are dealt out evenly, since no party's own number of them is public."""
    sizes, surplus = public.sizes, public.surplus
    blocks = np.array_split(np.arange(sizes.rows), len(public.roles.owners))
    for place, rows in enumerate(blocks):

        def values(column, pooled, place=place, rows=rows):
            """As many as the padding allows, and together with the other parties' all `pooled`."""
            own = min(surplus.padded_unions[column][0], pooled)
            return (place * own + rows % own) % pooled

        features = []
        for k, (name, (_, bins)) in enumerate(zip(sizes.names, sizes.columns, strict=True)):
            pooled = 2 * public.options.max_bins if surplus.binned[k] else bins
            features.append(_column(name, values(k, pooled), numeric=surplus.numeric[k]))
        classes = values(-1, sizes.classes) if sizes.classes else rows % 2
        table = _labelled(public, Table(len(rows), tuple(features), None), classes)
        if public.study:
            table = replace(table, study_keys=frozenset(public.study.named_columns))
        yield with_ids(table, list(map(common_id, rows)))


def _labelled(public, table, classes):
    name, exponent = public.sizes.label, public.surplus.weight_exponent
    table = replace(table, label=_column(name, classes, numeric=False))
    if public.options.is_regression:
        table = replace(table, outcome=_column(name, classes, numeric=True))
    if exponent is not None:
        weight = 2.0**exponent / (WEIGHT_HEADROOM if public.options.min_branch > 1 else 1)
        table = replace(table, weights=NumericColumn("weight", np.full(table.rows, weight)))
    return table


def _column(name, values, *, numeric):
    if numeric:
        return NumericColumn(name, values.astype(np.float64))
    occurring, codes = np.unique(values, return_inverse=True)
    return NominalColumn(name, tuple(f"v{each:03}" for each in occurring), codes.astype(np.int32))
