"""The file that `xgboost.Booster(model_file=...)` loads. `encoding.py` makes its input."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from ppdt_core.errors import ConfigError
from ppdt_core.exports.xgboost.encoding import Encoding, Split
from ppdt_core.model.forest import Forest, Nodes, TreeNode, children_in
from ppdt_core.model.importance import gains_in
from ppdt_core.model.links import LinkFunction

_VERSION = [2, 0, 0]  # of XGBoost, whose layout this is
_NO_CHILD, _NO_PARENT = -1, 2**31 - 1
_NO_SPLIT = Split(feature=0, cut=0.0, missing_left=False)
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_LEAST_COVER = 1e-12  # SHAP divides by covers


def require_xgboost_form(forest: Forest) -> None:
    """Refuses boosted trees whose answers or explanations XGBoost would get wrong."""
    if forest.link is LinkFunction.ONE_AGAINST_REST:
        raise ConfigError(
            "An earlier release boosted this model with each class against the rest, which "
            "XGBoost cannot turn into the same probabilities.",
            fix="Train it again, or use sql or pmml.",
        )
    if not forest.has_statistics:
        raise ConfigError(
            "A party's own copy of a model lacks the nodes' covers, which XGBoost's format needs.",
            fix="Use `ppdt-miner export --format xgboost`.",
        )
    if max(forest.score_bounds()) > _LARGEST_FLOAT:
        raise ConfigError(
            "The model's predictions can be too large for XGBoost's 4-byte numbers.",
            fix="Train it on the outcome in a larger unit, or use sql or pmml.",
        )


def as_xgboost(forest: Forest) -> str:
    require_xgboost_form(forest)
    encoding, scores = Encoding(forest), forest.score_count
    trees = [_tree(tree, encoding) for tree in _trees_to_write(forest)]
    if not forest.is_regression:
        _leave_a_fraction_in_covers(trees)
    objective, base_score = _objective(forest)
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(0, len(trees) + 1, scores)),
        "tree_info": [number % scores for number in range(len(trees))],
        "trees": [{"id": number, **tree} for number, tree in enumerate(trees)],
    }
    learner = {
        "attributes": {
            "ppdt_classes": json.dumps(forest.classes),
            "ppdt_encoded_names": json.dumps(encoding.names),
        },
        # onnxmltools takes no names but XGBoost's own f0, f1 and so on.
        "feature_names": [],
        "feature_types": [],
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {
            "base_score": str(np.float32(base_score)),
            "boost_from_average": "0",
            "num_class": str(scores if forest.link is LinkFunction.SOFTMAX else 0),
            "num_feature": str(len(encoding.names)),
            "num_target": "1",
        },
        "objective": objective,
    }
    return json.dumps({"learner": learner, "version": _VERSION}, allow_nan=False)


def _objective(forest: Forest) -> tuple[dict[str, Any], float]:
    """XGBoost's objective, and its `base_score`. A classifier's adds nothing to any score."""
    if forest.link is LinkFunction.SOFTMAX:
        classes = {"num_class": str(forest.score_count)}
        return {"name": "multi:softprob", "softmax_multiclass_param": classes}, 0
    unweighted = {"reg_loss_param": {"scale_pos_weight": "1"}}
    if forest.is_regression:
        return {"name": "reg:squarederror", **unweighted}, forest.baselines[0]
    return {"name": "binary:logistic", **unweighted}, 0.5


def _trees_to_write(forest: Forest) -> list[Nodes]:
    """Round by round. A classifier's baselines are added to the values of its first round.

    They cannot be the `base_score`: SHAP reads only one for all classes, and for two classes it is
    a probability, which float32 holds too coarsely when the first class is rare.
    """
    by_score = [forest.trees_of(score) for score in range(forest.score_count)]
    if not forest.is_regression:
        for own, baseline in zip(by_score, forest.baselines, strict=True):
            own[0] = _shifted(own[0], baseline)
    trees = [tree for one_round in zip(*by_score, strict=True) for tree in one_round]
    if forest.link is LinkFunction.LOGISTIC and _misleads_onnx(trees):
        # One more round takes away what is added to the first.
        cancelling = TreeNode(value=(-1.0,), cover=trees[0][0].weight)
        return [_shifted(trees[0], 1.0), *trees[1:], [cancelling]]
    return trees


def _misleads_onnx(trees: list[Nodes]) -> bool:
    """Whether a model of two classes has one of the two forms that come out wrong in ONNX.

    If the first tree is a lone leaf of 0, onnxmltools takes `base_score` for log odds. If no leaf
    is negative, ONNX Runtime takes the leaves for probabilities.
    """
    leaves = (np.float32(node.score or 0) for tree in trees for node in tree if not node.branches)
    return (len(trees[0]) == 1 and not trees[0][0].score) or all(leaf >= 0 for leaf in leaves)


def _shifted(tree: Nodes, amount: float) -> Nodes:
    return [node.model_copy(update={"value": ((node.score or 0.0) + amount,)}) for node in tree]


def _tree(tree: Nodes, encoding: Encoding) -> dict[str, Any]:
    """XGBoost takes a right child to follow the left one, so swapped sides are numbered anew."""
    children, gains = children_in(tree), gains_in(tree)
    splits = [encoding.split(node) if node.branches else _NO_SPLIT for node in tree]
    order, parents, lefts = [0], [_NO_PARENT], []
    # The list grows as it is read: each node's children are appended in their turn.
    for place, number in enumerate(order):
        lefts.append(len(order) if children[number] else _NO_CHILD)
        order += reversed(children[number]) if splits[number].swaps_sides else children[number]
        parents += [place] * len(children[number])

    covers = [max(node.weight, _LEAST_COVER) for node in tree]
    for number in reversed(range(len(tree))):
        if children[number]:  # Rounding in training may have left a sum slightly off.
            covers[number] = sum(covers[child] for child in children[number])
    values = [node.score or 0.0 for node in tree]
    return {
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(len(encoding.names)),
            "num_nodes": str(len(tree)),
            "size_leaf_vector": "1",
        },
        "parents": parents,
        "left_children": lefts,
        "right_children": [_NO_CHILD if left == _NO_CHILD else left + 1 for left in lefts],
        "split_indices": [splits[k].feature for k in order],
        "split_conditions": _floats(splits[k].cut if children[k] else values[k] for k in order),
        "default_left": [int(splits[k].missing_left) for k in order],
        "split_type": [0] * len(tree),
        "base_weights": _floats(values[k] for k in order),
        "loss_changes": _floats(gains[k] for k in order),
        "sum_hessian": _floats(covers[k] for k in order),
        "categories": [],
        "categories_nodes": [],
        "categories_segments": [],
        "categories_sizes": [],
    }


def _leave_a_fraction_in_covers(trees: list[dict[str, Any]]) -> None:
    """onnxmltools takes a model whose covers are all whole for a regression.

    Halving them all changes no prediction and no SHAP value.
    """
    while all(cover.is_integer() for tree in trees for cover in tree["sum_hessian"]):
        for tree in trees:
            tree["sum_hessian"] = _floats(cover / 2 for cover in tree["sum_hessian"])


def _floats(numbers: Iterable[float]) -> list[float]:
    """Each with the fewest digits that give the same float32. A larger gain or cover is capped."""
    return [float(str(np.float32(min(number, _LARGEST_FLOAT)))) for number in numbers]
