"""A tree as one rule for each leaf.

    IF outlook = sunny AND humidity > 75 THEN play = no  [3 rows, support 21.4%, confidence 100%]

Support is the share of the training rows that meet the conditions. Confidence is the share of those
rows that have the rule's class, so it overstates the accuracy on new rows. A rule that is marked
"no training rows" has the class of the node above its leaf.

A rule is read without its neighbours, so it names the categories that do not meet it, as in
"dx = flu (or missing, or anything but cold, mumps)". A bound has "(or missing)" only if every test
of that column on the path sends missing values that way.
"""

from dataclasses import dataclass

from ppdt_core.exports.wording import counted, percent
from ppdt_core.model.forest import Forest
from ppdt_core.model.paths import Condition, condition_text, places, tightest
from ppdt_core.text import printable


@dataclass(frozen=True)
class Rule:
    leaf: int  # the node's number
    conditions: tuple[Condition, ...]
    predicted: str
    rows: float  # the weight of the training rows that meet the conditions
    support: float  # `rows` as a share of all training rows
    confidence: float | None  # the predicted class's share of `rows`; None without rows


def rules_of(tree: Forest) -> list[Rule]:
    """Largest support first. No row meets two rules, so the order changes no prediction."""
    nodes = places(tree)
    all_rows = nodes[0].node.weight
    rules = [
        Rule(
            leaf=place.number,
            conditions=tuple(tightest(place.path)),
            predicted=tree.classes[place.predicted],
            rows=place.node.weight,
            support=place.node.weight / all_rows,
            confidence=place.confidence,
        )
        for place in nodes
        if not place.children
    ]
    # Rounded, so that the noise of summing weights does not reorder equal rules.
    return sorted(rules, key=lambda rule: -round(rule.rows, 4))


def as_rules(tree: Forest) -> str:
    """A line for each rule, without a final newline."""
    return "\n".join(printable(_line(rule, tree.label)) for rule in rules_of(tree))


def _line(rule: Rule, label: str) -> str:
    conditions = " AND ".join(condition_text(each, in_full=True) for each in rule.conditions)
    start = f"IF {conditions} THEN" if conditions else "ALWAYS"
    if rule.confidence is None:
        figures = "no training rows"
    else:
        figures = (
            f"{counted(rule.rows, 'row')}, support {percent(rule.support)}, "
            f"confidence {percent(rule.confidence)}"
        )
    return f"{start} {label} = {rule.predicted}  [{figures}]"
