"""The sections of a report about one exported tree: its picture, its rules and its columns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ppdt_core.exports.importance import Importance
from ppdt_core.exports.rules import rules_of
from ppdt_core.exports.wording import percent, weight_text
from ppdt_core.model.forest import Forest
from ppdt_core.model.paths import condition_text
from ppdt_core.model.shape import ShapeNode
from ppdt_core.reports.cards import class_colours, tree_cards
from ppdt_core.reports.importance import importance_section
from ppdt_core.reports.paged_tree import PagedTree
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section

_IMPORTANCE = "Each column's share of the entropy that the tree's tests remove in training."


class _RuleRow(NamedTuple):
    rank: int
    link: str  # to the page of the picture that has the rule's leaf
    conditions: list[str]
    predicted: str
    colour: str
    rows: str
    support: str
    confidence: str


def tree_sections(tree: Forest, shape: Sequence[ShapeNode]) -> list[Section]:
    paged = PagedTree(tree_cards(tree, shape))
    colours = class_colours(tree)
    sections = [
        Section("Tree", paged.view("sections/tree.html", colours)),
        Section("Rules", View("sections/rules.html", rules=_rule_rows(tree, paged, colours))),
    ]
    if (importance := Importance.of(tree)).columns:
        sections.append(importance_section(importance, _IMPORTANCE))
    return sections


def _rule_rows(tree: Forest, paged: PagedTree, colours: Mapping[str, str]) -> list[_RuleRow]:
    return [
        _RuleRow(
            rank=rank,
            link=paged.link(rule.leaf),
            conditions=[
                condition_text(each, at_most="≤", in_full=True) for each in rule.conditions
            ],
            predicted=rule.predicted,
            colour=colours[rule.predicted],
            rows=weight_text(rule.rows),
            support=percent(rule.support),
            confidence="–" if rule.confidence is None else percent(rule.confidence),
        )
        for rank, rule in enumerate(rules_of(tree), start=1)
    ]
