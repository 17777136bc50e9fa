"""One HTML file about a model: which sections it has, and the figures at its top."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ppdt_core.exports.one_score import tree_warnings
from ppdt_core.exports.wording import weight_text
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.shape import ShapeNode, depth_of, trees_of
from ppdt_core.reports.boosted_sections import boosted_sections
from ppdt_core.reports.evaluation_sections import chart_sections, table_sections
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section, report_page
from ppdt_core.reports.shape_sections import shape_sections
from ppdt_core.reports.tree_sections import tree_sections


@dataclass(frozen=True)
class Facts:
    """What a report says besides the model. An empty field leaves its section out."""

    title: str = "Decision tree"
    shape: Sequence[ShapeNode] = ()  # level by level
    options: Mapping[str, str] = field(default_factory=dict)
    evaluation: Evaluation | None = None
    disclosures: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by audience
    notes: Sequence[str] = ()
    rounds: int = 0  # of boosting; `shape` then has one tree after another
    collusion: Sequence[str] = ()


class _Description(NamedTuple):
    """The part of a report that depends on the kind of model."""

    summary: str
    figures: dict[str, int]
    sections: list[Section]
    warnings: Sequence[str] = ()


def report(model: Forest | None, facts: Facts) -> str:
    """Without a model, the picture is of `facts.shape`, coloured by party."""
    if model is None:
        description = _describe_shape(facts.shape, facts.rounds)
    elif model.is_boosted:
        description = _describe_boosted(model)
    else:
        description = _describe_tree(model, facts.shape)
    found = facts.evaluation
    of_evaluation = [*found.notes, *found.left_out] if found else []
    return report_page(
        title=facts.title,
        summary=description.summary,
        figures={name: weight_text(figure) for name, figure in description.figures.items()},
        notes=[*facts.notes, *description.warnings, *of_evaluation],
        sections=[*description.sections, *_fact_sections(facts)],
    )


def option_texts(options: TrainingOptions) -> dict[str, str]:
    """The options that had an effect."""
    texts = options.as_texts()
    if options.boost:  # such trees are never pruned, and always have a greatest depth
        texts["max_depth"] = str(options.boosted_depth)
        del texts["algorithm"], texts["pruning"], texts["confidence"]
    return texts


def _describe_tree(tree: Forest, shape: Sequence[ShapeNode]) -> _Description:
    root = tree.trees[0][0]
    figures = {"Training rows": round(root.weight), "Classes": len(tree.classes)}
    return _Description(
        summary=f"A decision tree that predicts the column “{tree.label}”.",
        figures=figures | _sizes(tree.trees),
        sections=tree_sections(tree, shape),
        warnings=tree_warnings(tree),
    )


def _describe_boosted(forest: Forest) -> _Description:
    figures = {"Rounds": forest.rounds, "Trees": len(forest.trees)}
    if not forest.is_regression:
        figures = {"Classes": len(forest.classes), **figures}
    subject = "number" if forest.is_regression else "column"
    return _Description(
        summary=f"Boosted trees that together predict the {subject} “{forest.label}”.",
        figures=figures | _sizes(forest.trees),
        sections=boosted_sections(forest),
    )


def _describe_shape(shape: Sequence[ShapeNode], rounds: int) -> _Description:
    trees = trees_of(shape)
    if rounds:
        summary = "The trees were not exported, so their tests, classes and counts are not shown."
        figures = {"Rounds": rounds, "Trees": len(trees)}
    else:
        summary = "The tree was not exported, so its tests, classes and counts are not shown."
        figures = {}
    return _Description(summary, figures | _sizes(trees), shape_sections(shape))


def _sizes(trees: Sequence[Sequence[TreeNode | ShapeNode]]) -> dict[str, int]:
    if not trees:
        return {}
    branches = [[node.branches for node in tree] for tree in trees]
    return {
        "Nodes": sum(len(tree) for tree in branches),
        "Leaves": sum(tree.count(0) for tree in branches),
        "Depth": max(depth_of(tree) for tree in branches),
    }


def _fact_sections(facts: Facts) -> list[Section]:
    sections = []
    if facts.evaluation:
        sections += [*chart_sections(facts.evaluation), *table_sections(facts.evaluation)]
    if facts.options:
        sections.append(Section("Options", View("sections/options.html", options=facts.options)))
    if facts.disclosures:
        body = View("sections/disclosures.html", learned=facts.disclosures)
        sections.append(Section("Who learned what", body))
    if facts.collusion:
        body = View("sections/collusion.html", groups=facts.collusion)
        sections.append(Section("Who must not collude", body))
    return sections
