"""Frozen records, read from YAML with errors that say where and how to mend it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, TypeAdapter, ValidationError

from ppdt_core.errors import ConfigError
from ppdt_core.setting_faults import faults_in_words

Loaded = TypeVar("Loaded", bound=BaseModel)

_FAULTS_SHOWN = 50

adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Settings(BaseModel):
    """Base of everything parsed from a user's file: immutable, and no unknown keys.

    A field's description is its text in the manual (`make docs`) and the help of its flag.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def significant_fields(self, always: Collection[str]) -> dict[str, Any]:
        """The fields named in `always`, and any other that differs from its default, as JSON.

        Approvals and checkpoints are bound to this. A field that a later release adds is therefore
        left out until somebody sets it, and what was stored before stays valid. For that to be
        safe, a new field's default must mean what the product did without the field.
        """
        unset = {
            name
            for name, field in type(self).model_fields.items()
            if name not in always
            and getattr(self, name)
            == field.get_default(call_default_factory=True, validated_data=dict(self))
        }
        return self.model_dump(mode="json", exclude=unset)


def readable_up_to(latest: int) -> AfterValidator:
    """For the `version` of a stored format. Each format counts its own."""

    def check(version: int) -> int:
        if not 1 <= version <= latest:
            versions = "version 1" if latest == 1 else f"versions 1 to {latest}"
            raise ValueError(f"this release reads {versions}; upgrade ppdt")
        return version

    return AfterValidator(check)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, so that `no` and `007` survive, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def load_settings(kind: type[Loaded], path: Path) -> Loaded:
    """Relative paths in the result start from the file's folder."""
    return settings_at(kind, load_yaml(path), path)


def settings_at(kind: type[Loaded], content: object, path: Path) -> Loaded:
    """What `load_settings` would give if the file had this content."""
    anchored: Loaded = _anchored(validated(kind, content, str(path)), path.parent)
    return anchored


def load_yaml(path: Path) -> Any:
    with reading_yaml(path) as file:
        return parsed_yaml(file)


def parsed_yaml(source: BinaryIO | bytes | str) -> Any:
    return yaml.load(source, _TextLoader)


@contextmanager
def reading_yaml(path: Path, fix: str = "Mend the file at that place.") -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.", fix="Check the path.") from None
    except yaml.YAMLError as error:
        problem = " ".join(str(error).split())
        raise ConfigError(f"{path} is not valid YAML: {problem}.", fix=fix) from None


class _ReadableDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_pem = data.startswith("-----BEGIN ")
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if is_pem else None)

    def represent_list(self, data: Iterable[Any]) -> yaml.SequenceNode:
        is_flat = not any(isinstance(each, dict) for each in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=is_flat)


_ReadableDumper.add_representer(str, _ReadableDumper.represent_str)
_ReadableDumper.add_representer(list, _ReadableDumper.represent_list)


def yaml_text(content: object, *, width: int = 100) -> str:
    """In ASCII, with escapes for the rest, so that no text in it can act on a terminal."""
    return yaml.dump(content, Dumper=_ReadableDumper, sort_keys=False, width=width)


def validated(
    kind: type[Loaded],
    content: object,
    source: str,
    fix: str = "docs/reference/settings.md lists the settings.",
) -> Loaded:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        faults = faults_in_words(kind, error)
        problems = "; ".join(faults[:_FAULTS_SHOWN])
        if len(faults) > _FAULTS_SHOWN:
            problems += f"; and {len(faults) - _FAULTS_SHOWN:,} more"
        raise ConfigError(f"{source}: {problems}.", fix=fix) from None


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        return folder / value.expanduser()
    if isinstance(value, BaseModel):
        # An update counts as stated, so fields without a path must stay out of it.
        fields = {name: new for name, old in value if (new := _anchored(old, folder)) != old}
        return value.model_copy(update=fields)
    if isinstance(value, tuple):
        return tuple(_anchored(each, folder) for each in value)
    return value
