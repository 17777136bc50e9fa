"""One set of table flags, applied to each party's table."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ppdt_core.errors import ConfigError
from ppdt_core.learning.options import Partition
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.reader import named_keys
from ppdt_core.tables.reading.sources import open_cells
from ppdt_core.tables.table import column_key


def settings_of_each(
    first: TableSettings, others: Sequence[Path], partition: Partition
) -> list[TableSettings]:
    """A vertical table gets only the settings of the columns that it has."""
    sources = [first, *map(first.at_path, others)]
    if not others or partition is Partition.HORIZONTAL:
        return sources
    keys = list(map(_column_keys, sources))
    for name in (first.label, first.weight, *first.rename, *first.columns, *first.values):
        if name and not any(column_key(name) in each for each in keys):
            raise ConfigError(f"No table has a column {name!r}.", fix="Check its spelling.")
    if not any(set(map(column_key, first.group or ())) <= each for each in keys):
        raise ConfigError("No table has all the columns of --group.", fix="Check their spelling.")
    return list(map(_only_for, sources, keys))


def _column_keys(settings: TableSettings) -> set[str]:
    """Both before and after renaming."""
    with open_cells(settings, named_keys(settings, None)) as cells:
        keys = set(map(column_key, cells.headers))
    return keys | {
        column_key(new) for old, new in settings.rename.items() if column_key(old) in keys
    }


def _only_for(settings: TableSettings, keys: Collection[str]) -> TableSettings:
    changes: dict[str, object] = {}
    for field in ("label", "weight"):
        if column_key(getattr(settings, field) or "") not in keys:
            changes[field] = None
    if any(column_key(name) not in keys for name in settings.group or ()):
        changes["group"] = None
    for field in ("rename", "columns", "values"):
        by_name = getattr(settings, field)
        changes[field] = {name: by_name[name] for name in by_name if column_key(name) in keys}
    return settings.model_copy(update=changes)
