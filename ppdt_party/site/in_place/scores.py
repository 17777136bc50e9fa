"""A model's scores as SQL, and the tally of rows that the engine has grouped by score."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import SCORE_BITS
from ppdt_core.learning.rules import EPSILON
from ppdt_core.metrics.tally import Tally, rounds_shown
from ppdt_core.model.ensemble import Ensemble, EnsembleNode
from ppdt_core.model.schema import NominalFeature
from ppdt_core.model.shape import children_of
from ppdt_core.model.tree import Node, Tree
from ppdt_party.site.in_place.routing import Multiway
from ppdt_party.site.in_place.sql import choice, double, total
from ppdt_party.site.in_place.view import View

Trees = Sequence[Sequence[EnsembleNode]]


def tally_in_place(view: View, tallies: Sequence[Tally], model: Tree | Ensemble) -> None:
    """As `tally_rows`. The view's features are the model's."""
    if isinstance(model, Tree):
        _tally_tree(view, tallies[0], model.root)
        return
    width = len(model.baselines)
    for tally, rounds in zip(tallies, rounds_shown(model.rounds)[-len(tallies) :], strict=True):
        trees = model.trees[: rounds * width]
        terms = [score_of(view, trees[k::width]) for k in range(width)]
        for scores, is_class in _grouped(view, terms, tested(view, trees), tally.classes):
            tally.add_part(model.probabilities_from(scores.T / 2**SCORE_BITS), is_class)


def _tally_tree(view: View, tally: Tally, root: Node) -> None:
    """Most rows reach one leaf. Only the others need the sum over branches, which is slow."""
    leaves: list[NDArray[np.float64]] = []

    def leaf_of(node: Node, parent: Node) -> str:
        if node.split is None:
            leaves.append(_probabilities(node, parent))
            return str(len(leaves) - 1)
        branches = [leaf_of(child, node) for child in node.children]
        return Multiway.of(view, node.split, has_gaps=True).sql(branches, -1)

    used = {node.split.column for node in root.walk() if node.split}
    leaf, some_divide = leaf_of(root, root), False
    for found, is_class in _grouped(view, [leaf], used, tally.classes):
        places = found[:, 0].astype(np.intp)
        tally.add_part(np.array(leaves)[places[places >= 0]], is_class[places >= 0])
        some_divide |= bool((places < 0).any())
    if some_divide:
        divided = replace(view, condition=f"{view.condition} AND {leaf} < 0")
        terms = [_probability(view, root, root, k) for k in range(tally.classes)]
        for probabilities, is_class in _grouped(divided, terms, used, tally.classes):
            tally.add_part(probabilities, is_class)


def _probabilities(leaf: Node, parent: Node) -> NDArray[np.float64]:
    source = parent if leaf.is_empty else leaf
    return source.counts / source.weight


def score_of(view: View, trees: Trees) -> str:
    """What the trees' leaves add up to, as a whole number."""

    def below(tree: Sequence[EnsembleNode], children: Sequence[range], n: int) -> str:
        if not tree[n].branches:
            return str(round((tree[n].score or 0) * 2**SCORE_BITS))
        return choice(goes_left(view, tree[n]), *(below(tree, children, k) for k in children[n]))

    return total([below(tree, children_of([n.branches for n in tree]), 0) for tree in trees])


def tested(view: View, trees: Trees) -> frozenset[int]:
    return frozenset(_place(view, node) for tree in trees for node in tree if node.branches)


def goes_left(view: View, node: EnsembleNode) -> str:
    feature, subject = view.features[n := _place(view, node)], f"x{n}"
    conditions = [f"{subject} IS NULL"] if node.missing_left else []
    if node.category is not None and isinstance(feature, NominalFeature):
        conditions.append(f"{subject} = {feature.values.index(node.category)}")
    elif node.threshold is not None:
        conditions.append(_at_most(subject, node.threshold))
    return " OR ".join(conditions) or "FALSE"


def _place(view: View, node: EnsembleNode) -> int:
    return [feature.name for feature in view.features].index(node.column or "")


def _at_most(subject: str, edge: float) -> str:
    return f"{subject} <= {double(edge)}" if np.isfinite(edge) else f"{subject} IS NOT NULL"


def _probability(view: View, node: Node, parent: Node, label: int) -> str:
    """As `descend`, for one class. It mentions each branch once, to stay as small as the tree."""
    if node.split is None:
        return view.db.sql("CAST(_p AS DOUBLE)", p=double(_probabilities(node, parent)[label]))
    feature, subject = view.features[node.split.column], f"x{node.split.column}"
    if isinstance(feature, NominalFeature):
        conditions = [f"{subject} = {n}" for n in range(len(node.children))]
    else:
        left = _at_most(subject, float(feature.edges[node.split.cut]))
        conditions = [left, f"NOT {left}"]
    weight, terms = sum(child.weight for child in node.children), []
    for child, taken in zip(node.children, conditions, strict=True):
        term = _probability(view, child, node, label)
        if child.weight >= EPSILON:
            taken = f"{taken} OR {subject} IS NULL"
            term = f"{choice(f'{subject} IS NULL', double(child.weight / weight), 1)} * {term}"
        terms.append(choice(taken, term, 0))
    return total(terms)


def _grouped(
    view: View, terms: Sequence[str], features: set[int] | frozenset[int], classes: int
) -> Iterator[tuple[NDArray[np.float64], NDArray[np.uint64]]]:
    """Batches of (groups, terms) values, and of (groups, classes + 1) numbers of rows."""
    named = {f"s{n}": term for n, term in enumerate(terms)}
    query = view.db.sql(
        "SELECT _scores, y, COUNT(*) FROM _rows GROUP BY _scores, y",
        scores=", ".join(named),
        rows=view.select(features, **named),
    )
    for batch in view.db.batches(query):
        found = np.array(batch, np.float64)
        is_class = found[:, -2:-1] == np.arange(classes + 1)
        yield found[:, :-2], (is_class * found[:, -1:]).astype(np.uint64)
