"""The rules that a steward has tightened by hand, which no invitation may loosen."""

from collections.abc import Mapping
from typing import Any

from ppdt_core.jobs.policy import MINER_RULES
from ppdt_core.tables.table import column_key

Rules = Mapping[str, Any]  # as JSON, under the names that party.yaml uses

_NO_LIMIT = (None, "unlimited", "all")
_STRICT_VALUES = {
    "values": "declared",
    "common_ids": "hidden",
    "if_unknown": "skip",
    "approve_jobs": True,
    "release_models": True,
}


def narrowed(study_rules: Rules, own_rules: Rules) -> dict[str, Any]:
    return {
        rule: _narrower(rule, value, own_rules[rule]) if rule in own_rules else value
        for rule, value in study_rules.items()
    }


def tightened_since(written: Rules, current: Rules, earlier_own_rules: Rules) -> dict[str, Any]:
    """The steward's own rules. An edit that tightens a rule adds it, and any other drops it."""
    edited = {rule: value for rule, value in current.items() if value != written.get(rule, value)}
    kept = {rule: value for rule, value in earlier_own_rules.items() if rule not in edited}
    return kept | {
        rule: value
        for rule, value in edited.items()
        if _narrower(rule, written[rule], value) != written[rule]
    }


def _narrower(rule: str, offered: Any, own: Any) -> Any:
    if rule == "partition" or own in _NO_LIMIT:
        return offered
    if offered in _NO_LIMIT:
        return own
    if rule in MINER_RULES:  # A new miner's name must not open a rule that the steward closed.
        return offered if own else []
    if isinstance(offered, list):
        allowed = set(map(column_key, own))
        return [each for each in offered if column_key(each) in allowed]
    if rule in _STRICT_VALUES:
        return own if own == _STRICT_VALUES[rule] else offered
    # What is left is a floor, a ceiling, the last day, or a permission that False withholds.
    return max(offered, own) if rule.startswith("min_") else min(offered, own)
