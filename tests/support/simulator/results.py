"""Each role's result: its part of what a real run left at the parties, and the shapes."""

from collections import defaultdict
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.model.forest import children_in
from ppdt_core.model.joining import joined
from ppdt_core.model.moves import MOVES_SHOWN
from ppdt_core.model.prediction import Router
from ppdt_core.model.shape import trees_of
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import MISSING
from tests.support.simulator.knowledge import GrownNode, Result
from tests.support.simulator.one_tree import kept_nodes
from tests.support.simulator.replies import without_shares


class Real(NamedTuple):
    """One job on the real federation."""

    federation: object
    referee: object
    recording: object
    printed: object
    training: object  # the recording of the latest training before it


def shapes_in(recording):
    """As `Public.shapes` and `Public.unpruned` have them."""
    shapes, unpruned = [], []
    for rpc, reply in recording.replies["p1"]:
        if rpc is Rpc.LOAD_ROWS:
            growing = [[] for _ in range(reply.models or 1)]
        elif rpc is Rpc.COMPARE_GAIN:
            nodes = ((node.branches, node.party) for node in reply.nodes)
            for tree in growing:
                tree += islice(nodes, 1 + sum(branches for branches, _ in tree) - len(tree))
        elif rpc in (Rpc.END_BOOSTING, Rpc.PRUNE):
            trees = [[(n.branches, n.party) for n in t] for t in trees_of(reply.nodes)]
            each = len(trees) // len(growing)
            shapes += [trees[first : first + each] for first in range(0, len(trees), each)]
            unpruned += growing if rpc is Rpc.PRUNE else []
    return {"shapes": tuple(shapes), "unpruned": tuple(unpruned)}


def of_growing(role, real, public):
    """What a role has of each model by the time that its trees are grown."""
    result = Result()
    if role not in public.roles.owners:
        return result
    if not public.roles.is_vertical:
        result.schema = real.referee.schema
        result.forests = list(map(without_shares, real.recording.forests[role]))
    elif public.options.boost and role in public.roles.holders:
        result.tests = boosted_tests(role, real.recording)
    if not public.options.boost:
        result.grown = [_tree(role, real.recording, public, k) for k in range(len(public.shapes))]
    return result


def boosted_tests(holder, recording):
    rounds, count = recording.rounds[holder], recording.job.training.boost
    models = (rounds[first : first + count] for first in range(0, len(rounds), count))
    return [[tree for trees in model for tree in trees] for model in models]


def _tree(role, recording, public, number):
    roles, shape, (pruned,) = public.roles, public.unpruned[number], public.shapes[number]
    class_owner = roles.class_parties[0]
    weights = recording.class_weights[class_owner][number] if public.options.class_weight else 1
    counts = np.rint(np.divide(recording.counts[class_owner][number], weights)).astype(int)
    branches_kept = dict(zip(kept_nodes(shape, pruned), (each for each, _ in pruned), strict=True))
    follows = role in roles.holders or not roles.is_vertical
    tree = []
    for place, (branches, party) in enumerate(shape):
        has_test = follows or (party == role and branches_kept.get(place))
        has_counts = not roles.is_vertical or role == class_owner
        has_counts |= role in roles.class_parties and place in branches_kept
        tree.append(
            GrownNode(
                branches,
                party,
                recording.tests[roles.holders[0]][number][place] if has_test else None,
                int(counts[place].sum()) if follows or role == class_owner else None,
                tuple(counts[place].tolist()) if has_counts else None,
            )
        )
    return tree


class Paths:
    """The nodes that the records asked for go through, in each tree of the whole model."""

    def __init__(self, federation, ids):
        tables = {name: federation.tables[name] for name in federation.run.owners}
        pieces = {party: federation.piece(party).forest for party in tables}
        self.model = joined(list(pieces.values()))
        self.tested_columns = {party: list(piece.features()) for party, piece in pieces.items()}
        if federation.partition == "horizontal":
            self.tested_columns = {"p1": self.tested_columns["p1"]}
        self._routers = {party: Router(pieces[party], tables[party]) for party in tables}
        self._rows = {p: {k: row for row, k in enumerate(row_ids(t))} for p, t in tables.items()}
        self._ids = ids

    def of(self, record, tree):
        path, children, name = [0], children_in(tree), self._ids[record]
        while (test := tree[path[-1]]).branches:
            party = test.party or next(p for p, rows in self._rows.items() if name in rows)
            row = np.array([self._rows[party].get(name, MISSING)])
            path.append(children[path[-1]][self._routers[party].branches(test, row).item()])
        return path

    def reached(self, party, records):
        (tree,), found = self.model.trees, defaultdict(list)
        for record in records:
            for node in self.of(record, tree):
                if tree[node].party == party:
                    found[node].append(record)
        return found

    def reason_nodes(self, record):
        (tree,), first = self.model.trees, {}
        for node in self.of(record, tree)[:-1]:
            first.setdefault(tree[node].column, node)
        return list(first.values())

    def first_moves(self, record, winner, named):
        """(column, move), largest first, but those towards a `named` class before all others.

        A record without a `winner` is not moved.
        """
        sign = -1 if named == 0 and self.model.score_count == 1 else 1
        model, columns = self.model, [c for each in self.tested_columns.values() for c in each]
        moves = [0.0] * len(columns)
        for tree, score in zip(model.trees, model.adds_to, strict=True):
            if winner is not None and (
                model.score_count == 1 or score == (winner if named is None else named)
            ):
                path = [tree[node] for node in self.of(record, tree)]
                for test, child in pairwise(path):
                    moves[columns.index(test.column)] += sign * (child.score - test.score)
        ranked = sorted(
            enumerate(moves),
            key=lambda each: (named is not None and each[1] > 0, abs(each[1]), each[0]),
            reverse=True,
        )
        return ranked[:MOVES_SHOWN]
