"""Reading the jobs and models that earlier releases stored. The files are left as they are.

A piece of version 1 had one layout for one tree and another for boosted trees, each mixed in with
the facts of the run. Version 2 added the facts `identity` and `miner`. Version 3 has a `forest`
instead.
"""

from typing import Any

from ppdt_core.learning.options import Match, Partition, TrainingOptions
from ppdt_core.model.forest import Forest, Missing, TreeNode
from ppdt_core.model.links import LinkFunction, log_odds_link
from ppdt_core.settings import Settings


class _OldNode(Settings):
    branches: int = 0
    party: str | None = None
    column: str | None = None
    threshold: float | None = None


class _OldTreeNode(_OldNode):
    weights: tuple[float, ...] | None = None
    counts: tuple[float, ...] | None = None

    def upgraded(self) -> TreeNode:
        missing = None if self.column is None else Missing.EVERY_BRANCH
        return TreeNode(**dict(self), missing=missing)


class _OldBoostedNode(_OldNode):
    category: str | None = None
    missing_left: bool | None = None
    counts: tuple[int, int] | None = None
    score: float | None = None

    def upgraded(self) -> TreeNode:
        fields = self.model_dump(exclude={"missing_left", "score"})
        if self.column is not None:
            fields["missing"] = Missing.LEFT if self.missing_left else Missing.RIGHT
        if self.score is not None:
            fields["value"] = (self.score,)
        return TreeNode(**fields)


class _OldColumns(Settings):
    label: str = ""
    classes: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]]
    dates: tuple[str, ...] = ()


class _OldTree(_OldColumns):
    nodes: tuple[_OldTreeNode, ...]

    def upgraded(self) -> Forest:
        return Forest(
            **self.model_dump(exclude={"nodes"}),
            link=LinkFunction.PROPORTIONS,
            trees=(tuple(node.upgraded() for node in self.nodes),),
        )


class _OldBoostedTrees(_OldColumns):
    baselines: tuple[float, ...] = ()
    trees: tuple[tuple[_OldBoostedNode, ...], ...]

    def upgraded(self, rounds: int | None) -> Forest:
        if self.classes and not self.baselines:
            raise ValueError("the baselines do not fit the classes")
        # A party without the class has no baselines, but knows how many trees a round has.
        scores = len(self.baselines) or len(self.trees) // (rounds or 1)
        if not scores:
            raise ValueError("there are fewer trees than rounds")
        classes = len(self.classes) or (2 if scores == 1 else scores)
        return Forest(
            **self.model_dump(exclude={"trees"}),
            link=log_odds_link(classes),
            trees=tuple(tuple(node.upgraded() for node in tree) for tree in self.trees),
            adds_to=tuple(number % scores for number in range(len(self.trees))),
        )


class _OldTotals(Settings):
    rows: int
    correct: int
    loss: float
    members: tuple[int, ...]
    double_ranks: tuple[int, ...]


def with_match_stated(content: Any) -> Any:
    """The JSON of a stored job or model. Up to 745a494, one that matched openly did not say so."""
    if not isinstance(content, dict) or content.get("partition") != Partition.VERTICAL:
        return content
    options = content.get("training")
    if not isinstance(options, dict) or options.get("match"):
        return content
    return content | {"training": options | {"match": Match.OPEN}}


def with_aucs(scores: Any) -> Any:
    """The JSON of an evaluation's scores. Up to 745a494 it had twice each class's sum of ranks."""
    totals = scores.get("totals") if isinstance(scores, dict) else None
    if not isinstance(totals, dict) or "double_ranks" not in totals:
        return scores
    old = _OldTotals.model_validate(totals)
    aucs = [
        (ranks - own * (own + 1)) / (2 * own * (old.rows - own)) if 0 < own < old.rows else None
        for own, ranks in zip(old.members, old.double_ranks, strict=True)
    ]
    return scores | {"totals": old.model_dump(exclude={"double_ranks"}) | {"aucs": aucs}}


def upgraded_piece(content: Any) -> Any:
    """A stored piece's JSON, laid out as version 3. Raises ValueError if an old one is damaged.

    Anything that is not of an earlier version is returned as it is, for `Piece` to judge.
    """
    if not isinstance(content, dict) or "forest" in content:
        return content
    if content.get("version", 1) not in (1, 2):
        return content
    layout = _OldBoostedTrees if "trees" in content else _OldTree
    model = {key: value for key, value in content.items() if key in layout.model_fields}
    facts = {key: value for key, value in content.items() if key not in layout.model_fields}
    if layout is _OldTree:
        forest = _OldTree.model_validate(model).upgraded()
    else:
        rounds = TrainingOptions.model_validate(content.get("training")).boost
        forest = _OldBoostedTrees.model_validate(model).upgraded(rounds)
        facts["by_sampling"] = True
    return facts | {"version": 3, "forest": forest}
