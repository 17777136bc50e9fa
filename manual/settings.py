"""The lists of docs/reference/settings.md."""

from collections.abc import Iterable
from functools import cache

from pydantic.fields import FieldInfo

from manual.flags import all_commands
from ppdt_core.jobs.conditions import Range
from ppdt_core.jobs.job import Declared
from ppdt_core.jobs.study import Allows, Study
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.net.config import Credentials, PartyConfig, Peer, Topology
from ppdt_core.settings import Settings, yaml_text
from ppdt_core.tables.reading.settings import Postgres, Spark, TableSettings

Key = tuple[str, FieldInfo]  # a name in a YAML file, with its field


def keys_of(*owners: type[Settings]) -> list[Key]:
    return [
        (field.alias or name, field)
        for owner in owners
        for name, field in owner.model_fields.items()
    ]


@cache
def _sections() -> dict[str, list[Key]]:
    """A key with the same name and text in several sections is listed only in the first."""
    party = [(name, field.description) for name, field in keys_of(PartyConfig)]
    sections = {
        "identity": keys_of(Peer, Credentials),
        "both": [
            (name, each) for name, each in keys_of(Topology) if (name, each.description) in party
        ],
        "party": keys_of(PartyConfig),
        "topology": keys_of(Topology),
        "declared": keys_of(Declared),
        "study": keys_of(Study, Range),
        "allows": keys_of(Allows),
        "table": keys_of(TableSettings),
        "postgres": keys_of(Postgres),
        "spark": keys_of(Spark),
        "training": keys_of(TrainingOptions),
    }
    seen = set()
    unrepeated: dict[str, list[Key]] = {section: [] for section in sections}
    for section, keys in sections.items():
        for name, field in keys:
            if (name, field.description) not in seen:
                seen.add((name, field.description))
                unrepeated[section].append((name, field))
    return unrepeated


@cache
def setting_texts() -> set[str | None]:
    """A flag whose help is one of these sets that setting, and is listed beside it."""
    return {field.description for keys in _sections().values() for _, field in keys}


def lists() -> dict[str, str]:
    return {section: listed(keys) for section, keys in _sections().items()}


def listed(keys: Iterable[Key]) -> str:
    """Keys that have one description share an entry."""
    headings: dict[str | None, list[str]] = {}
    for name, field in keys:
        headings.setdefault(field.description, []).append(_heading(name, field))
    return "\n".join(f"- {', '.join(names)}: {text}" for text, names in headings.items())


def _heading(name: str, field: FieldInfo) -> str:
    flags = (flag for command in all_commands() for flag in command.flags)
    flag = next((each for each in flags if each.text == field.description), None)
    heading = f"`{name}`"
    if flag:
        # The description names any choices.
        heading += f", `{flag.name if '|' in flag.value else flag.usage}`"
    if field.is_required():
        return f"{heading} (required)"
    default = None if field.default_factory else field.default
    if not default or isinstance(default, Settings):
        return heading
    return f"{heading} (`{as_yaml(default)}`)"


def as_yaml(value: object) -> str:
    if isinstance(value, tuple | list):
        return yaml_text(list(map(str, value))).strip()
    return str(value).lower() if isinstance(value, bool) else str(value)
