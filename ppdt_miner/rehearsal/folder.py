"""Writing a rehearsal's folder: tables, keys and configurations."""

import secrets
import shutil
import socket
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations, starmap
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import Partition, Protocol, TrainingOptions
from ppdt_core.learning.scales import are_apart, span_in_memory
from ppdt_core.net.identity import create_identity
from ppdt_core.tables.reading import write_table
from ppdt_core.tables.reading.settings import DEFAULT_GROUP
from ppdt_core.tables.table import NominalColumn, NumericColumn, has_two_spellings, kind_of
from ppdt_miner.rehearsal.cutting import Part

MINER, DEALER = "miner", "dealer"
_MARKER = ".rehearsal"  # lists what was written, so that only that is ever replaced
_RESULTS = ("topology.yaml", "tree.json", "report.json", "models")


def lay_out(
    parts: Sequence[Part],
    partition: Partition,
    options: TrainingOptions,
    folder: Path,
    held_out: Sequence[Part] = (),
    seed: int | None = None,
    *,
    dealer: bool = True,
) -> Path:
    """Returns the topology's path. An earlier rehearsal in the folder is replaced."""
    tables = {f"party{number}": part for number, part in enumerate(parts, start=1)}
    leniency = _leniency(parts, partition, options)
    if uneven := _unevenly_cut_numbers([*parts, *held_out], options):
        leniency["local_values"] = [*leniency.get("local_values", ()), *uneven]
    held = dict(zip(tables, held_out, strict=False))
    names = [
        *tables,
        *([DEALER] if dealer and len(parts) == 2 and options.protocol is Protocol.SHARES else []),
    ]
    _make_room(folder, [*names, MINER, *_RESULTS])
    addresses = dict(zip(names, free_addresses(len(names)), strict=True))
    for name in (*names, MINER):
        create_identity(name, folder / name)

    def peer(name: str, up: str) -> dict[str, str]:
        certificate = f"{up}{name}/{name}.crt"
        return {"name": name, "address": addresses[name], "certificate": certificate}

    for name in names:
        config: dict[str, Any] = {
            "version": 1,
            "name": name,
            "key": f"{name}.key",
            "certificate": f"{name}.crt",
            "listen": addresses[name],
            "peers": [peer(other, "../") for other in names if other != name],
            "miners": [{"name": MINER, "certificate": f"../{MINER}/{MINER}.crt"}],
            "policy": Policy.allowing_everything(MINER).model_dump(
                mode="json", exclude_none=True, by_alias=True
            ),
        }
        if seed is not None:
            config["seed"] = seed
        config["holders"] = names[:2]
        if dealer and len(names) > 2:
            config["dealer"] = names[2]
        if name in tables:
            config["table"] = (
                _write_part(tables[name], folder / name / "data.csv", options) | leniency
            )
        if name in held:
            _write_part(held[name], folder / name / "holdout.csv", options)
            config["holdout_table"] = "holdout.csv"
        _write_yaml(folder / name / "party.yaml", config)
    own = f"{MINER}/{MINER}"
    topology = {
        "version": 1,
        "partition": partition.value,
        "miner": {"name": MINER, "key": f"{own}.key", "certificate": f"{own}.crt"},
        "parties": [peer(name, "") for name in names],
        "training": options.model_dump(mode="json", exclude_none=True, exclude_unset=True),
    }
    _write_yaml(folder / "topology.yaml", topology)
    return folder / "topology.yaml"


def _write_part(part: Part, path: Path, options: TrainingOptions) -> dict[str, Any]:
    """Write a party's table, and give the settings that read it back exactly."""
    # Classes keep their spelling, such as 007, and outcomes lose their thousands marks.
    label = part.outcome if options.is_regression else part.label
    group = [column.name for column in part.groups]
    naming = dict.fromkeys([*part.ids, *part.groups])
    write_table(path, [*naming, *part.features, *filter(None, [label, part.weights])], part.rows)
    # A label of numbers is left unstated, so that the folder serves either objective.
    typed = [*part.features, *([label] if label and not part.outcome else [])]
    return {
        "path": path.name,
        "id": [column.name for column in part.ids],
        **({} if group in ([], [DEFAULT_GROUP]) else {"group": group}),
        **({"label": part.label.name} if part.label else {}),
        **({"weight": part.weights.name} if part.weights else {}),
        "columns": {column.name: str(kind_of(column)) for column in typed},
        "id_format": part.id_format.value,
        "missing": [""],
        "delimiter": ",",
        "skip": 0,
    }


def _leniency(
    parts: Sequence[Part], partition: Partition, options: TrainingOptions
) -> dict[str, Any]:
    """One table cannot be coded in two ways, however it may look once it is cut."""
    columns = [
        c for part in parts for c in (*part.features, part.label) if isinstance(c, NominalColumn)
    ]
    columns = list(dict.fromkeys(columns))
    if options.is_regression:
        columns = [column for column in columns if column is not parts[-1].label]
    settings: dict[str, Any] = {"case_sensitive": any(has_two_spellings(c.values) for c in columns)}
    if partition is Partition.HORIZONTAL:
        settings["local_values"] = [
            column.name
            for column in columns
            if len({column.at(part.rows).values for part in parts}) > 1
        ]
    return settings


def _unevenly_cut_numbers(parts: Sequence[Part], options: TrainingOptions) -> list[str]:
    """The columns that only seem to be on two scales, as one does by which the table is sorted."""
    rows_of: dict[NumericColumn, list[NDArray[np.intp]]] = {}
    for part in parts:
        for column in (*part.features, part.outcome if options.is_regression else None):
            if isinstance(column, NumericColumn) and not column.dates:
                rows_of.setdefault(column, []).append(part.rows)

    def is_uneven(column: NumericColumn, floor: int) -> bool:
        spans = [span_in_memory(column.at(rows), floor) for rows in rows_of[column]]
        return any(starmap(are_apart, combinations(spans, 2)))

    floors = {options.min_branch, Policy().min_branch}  # The folder may be used under either.
    return [
        column.name
        for column, cut_into in rows_of.items()
        if len(cut_into) > 1 and any(is_uneven(column, floor) for floor in floors)
    ]


def _make_room(folder: Path, names: Sequence[str]) -> None:
    marker = folder / _MARKER
    earlier = marker.read_text().split() if marker.exists() else []
    if clashes := [name for name in names if (folder / name).exists() and name not in earlier]:
        raise ConfigError(
            f"{folder / clashes[0]} exists, and is not from a rehearsal.",
            fix="Choose another folder with --out.",
        )
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        if path.name in earlier:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    marker.write_text("\n".join(names))


def free_addresses(count: int) -> list[str]:
    """Below the ports that the system hands to clients, which could take one in the meantime."""
    found: set[str] = set()
    while len(found) < count:
        port = 10_000 + secrets.randbelow(22_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(address := ("127.0.0.1", port))
            # A closed connection keeps the port from other rehearsals' probes for a minute, but
            # not from a server, which asks to reuse it.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.listen()
            with socket.create_connection(address):
                probe.accept()[0].close()
            found.add(f"127.0.0.1:{port}")
    return sorted(found)


def _write_yaml(path: Path, content: dict[str, Any]) -> None:
    path.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True), "utf-8")
