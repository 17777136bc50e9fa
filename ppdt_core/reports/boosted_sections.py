"""The sections of a report about exported boosted trees: their columns and their first trees."""

from collections.abc import Sequence

from ppdt_core.exports.colours import colour
from ppdt_core.exports.importance import Importance
from ppdt_core.exports.render import baseline_lines, tree_lines, tree_title
from ppdt_core.model.forest import Forest
from ppdt_core.model.links import LinkFunction
from ppdt_core.reports.effect_charts import effect_figure
from ppdt_core.reports.effects import effect_of
from ppdt_core.reports.importance import importance_section
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section

_MOST_CHARTS, _LISTED_TREES = 24, 3
_BY_GAIN = "Each column's share of the gain: how much the tests lowered the loss in training."
_BY_ENTROPY = "Each column's share of the entropy that the tests remove from their trees' samples."


def boosted_sections(forest: Forest) -> list[Section]:
    sections = []
    if (importance := Importance.of(forest)).columns:
        meaning = _BY_ENTROPY if forest.has_samples else _BY_GAIN
        sections.append(importance_section(importance, meaning))
        sections.append(_effects_section(forest, [each.column for each in importance.columns]))
    sections.append(_first_trees_section(forest))
    return sections


def _effects_section(forest: Forest, columns: Sequence[str]) -> Section:
    """`columns` are the tested columns, the most important first."""
    features = forest.features()
    named = forest.classes or forest.score_names
    colours = {name: colour(named.index(name)) for name in forest.score_names}
    figures = [
        effect_figure(effect_of(forest, features[name]), colours, is_amount=forest.is_regression)
        for name in columns[:_MOST_CHARTS]
    ]
    body = View(
        "sections/effects.html",
        meaning=_meaning_of_effects(forest),
        figures=figures,
        has_more_columns=len(columns) > len(figures),
    )
    return Section("Column effects", body)


def _meaning_of_effects(forest: Forest) -> str:
    if forest.is_regression:
        return (
            f"What a value adds to the predicted “{forest.label}”, averaged over the other columns."
        )
    if forest.link is LinkFunction.SOFTMAX:
        return (
            "What a value adds to the score of a class, averaged over the other columns. If it "
            "adds 0.7 more to one class than to another, it doubles the odds between the two."
        )
    names = forest.score_names
    target = f"“{names[0]}”" if len(names) == 1 else "a class, against the rest"
    return (
        f"What a value adds to the log odds of {target}, averaged over the other columns. "
        "Above 0 it makes the class likelier, and +0.7 doubles the odds."
    )


def _first_trees_section(forest: Forest) -> Section:
    trees = {
        tree_title(forest, number): list(tree_lines(forest, tree))
        for number, tree in enumerate(forest.trees[:_LISTED_TREES])
    }
    body = View(
        "sections/first_trees.html",
        starts=list(baseline_lines(forest)),
        trees=trees,
        has_samples=forest.has_samples,
    )
    return Section("First trees", body)
