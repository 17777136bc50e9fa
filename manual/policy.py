"""The lists of docs/reference/policy.md."""

from datetime import date

from manual.settings import as_yaml, keys_of, listed
from ppdt_core.jobs.policy import MINER_RULES, Policy
from ppdt_core.jobs.study import Study
from ppdt_core.jobs.study_policy import narrowest_policy
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.settings import parsed_yaml
from ppdt_party.joining.first_config import first_config

_TODAY = date(2030, 1, 1)  # Any fixed day keeps the page the same from one day to the next.


def lists() -> dict[str, str]:
    rules = keys_of(Policy)
    by_init = Policy.model_validate(parsed_yaml(first_config("north", _TODAY))["policy"])
    study = Study(purpose="An example", until=date(2030, 12, 31))
    by_join = narrowest_policy(
        study, "miner", Partition.HORIZONTAL, TrainingOptions(), ["age", "outcome"]
    )
    return {
        "miners": listed((name, field) for name, field in rules if name in MINER_RULES),
        "others": listed((name, field) for name, field in rules if name not in MINER_RULES),
        "today": str(_TODAY),
        "init": _departures(by_init),
        "join": _departures(by_join),
    }


def _departures(policy: Policy) -> str:
    """The rules that differ from their defaults."""
    defaults, rules = (each.model_dump(by_alias=True) for each in (Policy(), policy))
    return "\n".join(
        f"{rule}: {as_yaml(value)}" for rule, value in rules.items() if value != defaults[rule]
    )
