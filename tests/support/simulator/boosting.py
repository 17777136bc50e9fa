"""What a boosted training opens, from one role's `Knowledge`."""

import hashlib

import numpy as np

from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.boosting.candidates import TwoWay, candidates_for
from ppdt_core.learning.boosting.setup import arithmetic_for
from ppdt_core.learning.boosting.trees import scales_of
from ppdt_core.learning.pooled_schema import feature_for
from ppdt_core.model.schema import NominalFeature
from ppdt_core.tables.row_ids import row_ids
from tests.support.simulator.schema_steps import columns_of

_EXPONENTS = range(-200, 201, 2)


def growing(known):
    """From `LoadRows` to the end of the last model."""
    if not known.public.roles.is_vertical:
        if known.is_owner:
            yield from _scale(known)
            for number in range(len(known.result.forests)):
                yield from _horizontal_model(known, number)
    elif known.is_holder:
        for number, trees in enumerate(known.result.tests):
            yield [[True]]  # There are rows to train on.
            for each in _rounds(known.public, trees):
                yield from _winners(known.public.of_model(number), each)


def handing_out(known):
    """A vertical owner that is no holder is told its piece at the end."""
    if not (known.public.roles.is_vertical and known.is_owner) or known.is_holder:
        return
    table = known.table
    if known.surplus.common_ids is not None and not known.public.options.has_floor:
        table = table.at(np.flatnonzero(np.isin(row_ids(table), known.surplus.common_ids)))
    features = [feature_for(each, known.public.options) for each in table.features]

    def told(node):
        test = _numbered(features, node)
        return [node.branches, node.party, test and list(test)]

    (piece,) = known.result.forests
    yield [list(map(told, tree)) for tree in piece.trees]


def made_up_winners(public):
    """For each model, winners that give its shapes. Each only asks whether a column is missing."""

    def test(own, branches, party):
        return TwoWay(columns_of(own, party)[-1], 0, 0, True) if branches else None

    for number, model in enumerate(public.shapes):
        own = public.of_model(number)
        trees = [[test(own, *node) for node in tree] for tree in model]
        yield [level for each in _rounds(public, trees) for level in _winners(own, each)]


def _scale(known):
    weight_exponent = known.public.surplus.weight_exponent
    yield [[weight_exponent is not None]]
    if weight_exponent is not None:
        yield [[False]]  # No party lacks weights.
        yield [[weight_exponent >= each for each in _EXPONENTS]]
    if known.public.options.is_regression:
        yield [[known.surplus.outcome_exponent >= each for each in _EXPONENTS]]
    if weight_exponent is not None:
        yield [[False]]  # The weights are not too unequal.


def _horizontal_model(known, number):
    public, forest = known.public, known.result.forests[number]
    unit = scales_of(arithmetic_of(public), known.surplus.outcome_exponent).value
    yield [[True]]  # There are enough rows to train on.
    if public.options.min_branch > 1:
        yield [[False]]  # No class is too rare.
    if public.options.class_weight:
        yield [known.surplus.class_weights[number]]
    yield [[each * unit for each in forest.baselines]]
    features = known.result.schema.features
    for trees in _rounds(public, forest.trees):
        yield from _winners(public, [[_numbered(features, n) for n in tree] for tree in trees])
        leaves = [node.score * unit for tree in trees for node in tree if not node.branches]
        yield [leaves]

    unscaled = forest.model_copy(update={"scales": None})
    yield from digests(
        known, Piece.of(known.job, public.roles.owners, unscaled, public.roles.holders)
    )


def digests(known, piece):
    """Horizontal owners check that they have built one model."""
    for _ in known.others(known.public.roles.owners):
        yield hashlib.sha256(piece.model_dump_json().encode()).hexdigest()


def _winners(public, trees):
    """One opening for each level that is searched, across the trees of a round."""
    bins = tuple(bins for _, bins in public.sizes.columns)
    candidates = candidates_for(bins, public.surplus.numeric).tests
    levels = [[] for _ in range(public.options.boosted_depth + 1)]
    for tests in trees:
        depths = [0]
        for node, test in enumerate(tests):
            levels[depths[node]].append(candidates.index(test))
            if test:
                depths += [depths[node] + 1] * 2
    for level in filter(None, levels[:-1]):
        yield [level]


def _numbered(features, node):
    """A node's test by the positions of its column and bins, or None if it names no column."""
    if node.column is None:
        return None
    column = [each.name for each in features].index(node.column)
    feature, start, stop = features[column], 0, 0
    if isinstance(feature, NominalFeature) and node.category is not None:
        start = feature.values.index(node.category)
        stop = start + 1
    elif node.threshold is not None:
        stop = feature.edges.tolist().index(node.threshold) + 1
    return TwoWay(column, start, stop, node.missing == "left")


def _rounds(public, trees):
    scores = arithmetic_of(public).scores
    return [trees[first : first + scores] for first in range(0, len(trees), scores)]


def arithmetic_of(public):
    sizes = public.sizes
    return arithmetic_for(public.options, sizes.rows, sizes.classes, public.surplus.weight_exponent)
