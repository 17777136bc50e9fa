"""Making a stand-in's bins and trees come out with the real sizes and shapes.

Each function gives (owner, name, wrapper) for `recorded`. A wrapper only changes what a party makes
of an opened value or of its own rows, so the messages are still the product's own.
"""

from collections import Counter
from functools import partial

import numpy as np

from ppdt_core.learning.nodes import Split
from ppdt_core.model.schema import NumericFeature
from ppdt_core.tables.table import NumericColumn, distinct_numbers
from ppdt_party.inference.shared_moves import SharedMoves
from ppdt_party.matching import pooled_values, vertical_schema
from ppdt_party.mpc.sharing import votes
from ppdt_party.mpc.sharing.shares import MAX_GROUP
from ppdt_party.splitting import whole_rows
from ppdt_party.training import booster, growth
from ppdt_party.training.horizontal import trainer
from ppdt_party.training.vertical import dividing, pruning, shuffling
from tests.support.simulator import one_tree
from tests.support.simulator.boosting import made_up_winners
from tests.support.simulator.knowledge import GrownNode
from tests.support.simulator.schema_steps import quantile_votes
from tests.support.simulator.views import model_at_work


def of_training(public, counts):
    """`counts` is None, or what a role knows of each node's rows, as `counts_in` gives it."""
    yield from _bins(public)
    if public.options.boost:
        yield _opening(booster, *made_up_winners(public))
    else:
        yield from _single_trees(public, counts or [None] * len(public.unpruned))


def counts_in(known):
    """The part of a role's result on which its traffic for one tree may depend, or None.

    Uniform work depends on none of it, except that vertical holders add up rows in groups.
    """
    public, result = known.public, known.result
    has_groups = public.roles.is_vertical and known.is_holder and public.sizes.rows > MAX_GROUP
    if not result.grown or (public.has_uniform_work and not has_groups):
        return None
    if any(node.rows is None for tree in result.grown for node in tree):
        return None
    if public.roles.is_vertical:
        return tuple(tuple((node.rows,) for node in tree) for tree in result.grown)
    return tuple(tuple(node.class_rows for node in tree) for tree in result.grown)


def of_reasons(public):
    def with_tested_columns(original, moves, *arguments):
        original(moves, *arguments)
        moves._columns = np.arange(len(moves._columns)) % public.surplus.tested_columns

    yield SharedMoves, "__init__", with_tested_columns


def _opening(module, *by_model):
    """Give each party a model's values in turn, in place of those of their shapes in a module."""
    by_model, taken = list(map(list, by_model)), Counter()

    def replaced(reveal, engine, row, to, *secrets):
        opened, me, model = reveal(engine, row, to, *secrets), engine.link.me, model_at_work()
        waiting = by_model[model][taken[me, model] :] if model < len(by_model) else []
        if me in to and waiting and list(map(np.shape, waiting[0])) == list(map(np.shape, opened)):
            taken[me, model] += 1
            return list(map(np.array, waiting[0], [each.dtype for each in opened]))
        return opened

    return module, "reveal", replaced


def _bins(public):
    if not public.options.has_floor:
        yield _opening(votes, quantile_votes(_made_up_passes(public)))
    elif public.roles.is_vertical:
        yield vertical_schema, "coarse_feature", _a_bin_for_each_value
    else:
        yield pooled_values, "run_searches", partial(_made_up_search, public)


def _made_up_passes(public):
    """Quantiles with as many new cuts in each pass as the real ones."""
    passes, spare = [], [public.options.max_bins] * sum(public.surplus.binned)
    for new_cuts in public.surplus.new_cuts:
        passes.append([])
        for column, new in enumerate(new_cuts):
            ranks = range(spare[column])
            passes[-1].append([spare[column] - min(k, new - 1) if new else None for k in ranks])
            spare[column] -= new
    return passes


def _a_bin_for_each_value(feature_for, column, *arguments):
    if not isinstance(column, NumericColumn):
        return feature_for(column, *arguments)
    return NumericFeature(column.name, np.append(distinct_numbers(column)[:-1], np.inf), True)


def _made_up_search(public, _, searches, __):
    """It takes no step, which leaves all the steps to the padding."""
    columns = zip(public.sizes.columns, public.surplus.numeric, strict=True)
    for search, bins in zip(searches, (n for (_, n), numeric in columns if numeric), strict=True):
        search.cuts = list(map(float, range(bins - 1)))
    return 0


def _single_trees(public, counts):
    by_model = list(map(public.of_model, range(len(counts))))
    trees = list(map(_made_up_tree, by_model, public.unpruned, counts))

    def winners(own, tree):
        for level in one_tree.levels_of(tree):
            yield from one_tree.winners(own, tree, level)

    def routes(tree):
        for level in one_tree.levels_of(tree):
            if tests := one_tree.branch_rows(tree, level):
                yield [[np.repeat(range(len(rows)), rows)] for rows in tests]

    def pooled_counts(tree):
        return [one_tree.pooled_counts(public, tree, level) for level in one_tree.levels_of(tree)]

    yield _opening(whole_rows, *map(winners, by_model, trees))
    if public.roles.is_vertical:
        yield _opening(shuffling, *([[np.arange(public.sizes.rows) < t[0].rows]] for t in trees))
        yield _opening(dividing, *map(routes, trees))
    else:
        yield _opening(trainer, *map(pooled_counts, trees))

    def prune(_, root, *__):
        nodes, (pruned,) = list(root.walk()), public.shapes[model_at_work()]
        kept = one_tree.kept_nodes(public.unpruned[model_at_work()], pruned)
        for node, (branches, _) in zip(kept, pruned, strict=True):
            if not branches:
                nodes[node].make_leaf()

    yield growth, "prune", prune
    yield pruning, "prune", prune


def _made_up_tree(public, shape, counts):
    """Each test is of the first column that fits. Without `counts`, each leaf has fewest rows."""
    tree = [GrownNode(branches, party) for branches, party in shape]
    least = max(public.options.min_branch, public.options.min_leaf)
    leaf = np.full(1 if public.roles.is_vertical else public.sizes.classes, least)
    for number, node in reversed(list(enumerate(tree))):
        below = [tree[child].class_rows for child in one_tree.children_at(tree, [number])]
        own = counts[number] if counts else tuple(np.sum(below or [leaf], axis=0).tolist())
        test = next(_tests_for(public, node)) if node.branches else None
        tree[number] = node._replace(test=test, rows=sum(own), class_rows=own)
    return tree


def _tests_for(public, node):
    for column, (party, bins) in enumerate(public.sizes.columns):
        if party != node.party or bins < node.branches:
            continue
        if not public.surplus.numeric[column]:
            yield Split(column, categories=tuple(range(node.branches)), largest=0)
        elif node.branches == 2:
            yield Split(column, 0, largest=0)
