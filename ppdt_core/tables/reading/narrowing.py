"""Narrows a query to the rows that may have some IDs, which go to the engine as bound parameters.

The engine must never miss a row that the reader would give one of those IDs, or a second copy of a
record would go unnoticed. So it compares only plainly written IDs, and returns all the others.

An index serves for integer IDs and for PostgreSQL's UUIDs. The engine has to scan text IDs.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ppdt_core.tables.row_ids import as_integers, in_one_spelling
from ppdt_core.tables.table import IdFormat

# The characters of a plainly written ID, as both GLOB and regular expressions list them.
_PLAIN = {
    IdFormat.EXACT: "!-~",
    IdFormat.CASELESS: "!-~",
    IdFormat.EMAIL: "a-zA-Z0-9.+@_-",
    IdFormat.NUMBER: "0-9",
    IdFormat.DIGITS: "0-9",
}
_WHOLE = re.compile(r"-?[0-9]{1,19}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Wanted(NamedTuple):
    header: str  # of the ID's one column, as the query names it
    form: IdFormat
    ids: Sequence[str]

    def in_sqlite(self, query: str) -> tuple[str, dict[str, str]]:
        """A column may hold any type. An index on it serves for whole numbers."""
        cell, keys = self._cell, self._keys()
        key = self._key(cell, "substr({0}, 1, instr(replace({0}, '+', '@') || '@', '@') - 1)")
        among = "IN (SELECT value FROM json_each(:{}))"
        is_odd = f"typeof({cell}) = 'blob' OR {cell} GLOB '*[^{_PLAIN[self.form]}]*'"
        test = f"{is_odd} OR {key} {among.format('keys')}"
        if self.form is IdFormat.EXACT and all(map(_WHOLE.fullmatch, keys)):
            # Every text and blob sorts above every number.
            test = f"{cell} {among.format('numbers')} OR ({cell} >= '' AND ({test}))"
        else:
            key = key.replace(cell, f"CAST({cell} AS TEXT)")
            test = f"typeof({cell}) = 'real' OR {is_odd} OR {key} {among.format('keys')}"
        bound = {"keys": json.dumps(keys), "numbers": json.dumps(_whole_numbers(keys))}
        return _where(query, test), bound

    def in_postgres(self, query: str, type_name: str) -> tuple[str, list[Any]] | None:
        """An index serves for integers and UUIDs. None for a type with its own spelling."""
        cell, keys, query = self._cell.replace("%", "%%"), self._keys(), query.replace("%", "%%")
        is_whole = type_name in ("int2", "int4", "int8")
        if is_whole and self.form in (IdFormat.EXACT, IdFormat.CASELESS, IdFormat.NUMBER):
            return _where(query, f"{cell} = ANY(%s::int8[])"), [_whole_numbers(keys)]
        if type_name == "uuid" and self.form in (IdFormat.EXACT, IdFormat.CASELESS):
            return _where(query, f"{cell} = ANY(%s::uuid[])"), [[*filter(_UUID.fullmatch, keys)]]
        if not is_whole and type_name not in ("text", "varchar", "bpchar"):
            return None
        text = f'({cell}::text COLLATE "C")'
        key = self._key(text, "split_part(replace({0}, '+', '@'), '@', 1)")
        test = f"{key} = ANY(%s::text[]) OR {text} ~ '[^{_PLAIN[self.form]}]'"
        return _where(query, test), [keys]

    @property
    def _cell(self) -> str:
        return 'asked."' + self.header.replace('"', '""') + '"'

    def _keys(self) -> list[str]:
        """What `_key` gives for any plainly written spelling of the IDs."""
        ids = in_one_spelling([*self.ids, *as_integers(self.ids)], self.form)
        if self.form is IdFormat.EMAIL:
            ids = [re.split("[+@]", each)[0].replace(".", "") for each in ids]
        if self.form is IdFormat.NUMBER:
            ids += [each.lstrip("0") for each in ids]
        return sorted({each for each in ids if each.isascii() and each.isprintable()})

    def _key(self, text: str, before_tag: str) -> str:
        return {
            IdFormat.CASELESS: f"lower({text})",
            IdFormat.EMAIL: f"replace(lower({before_tag.format(text)}), '.', '')",
            IdFormat.NUMBER: f"ltrim({text}, '0')",
        }.get(self.form, text)


def _whole_numbers(keys: Sequence[str]) -> list[int]:
    numbers = map(int, filter(_WHOLE.fullmatch, keys))
    return [number for number in numbers if -(2**63) <= number < 2**63]


def _where(query: str, test: str) -> str:
    inner = query.rstrip("; \t\r\n")
    return f"SELECT * FROM (\n{inner}\n) AS asked WHERE {test}"  # It may end with a comment.
