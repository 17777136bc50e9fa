"""The party.yaml that `init` writes, for `join` to replace or a steward to fill in."""

import json
from datetime import date, timedelta
from importlib import resources
from string import Template

from ppdt_core.jobs.policy import Policy


def first_config(name: str, today: date) -> str:
    template = resources.files(__package__).joinpath("party.template.yaml").read_text("utf-8")
    defaults = Policy().model_dump(mode="json", by_alias=True)
    rules = {rule: json.dumps(value).replace('"', "") for rule, value in defaults.items()}
    expires = today + timedelta(days=365)
    return Template(template).substitute(rules, name=name, expires=expires)
