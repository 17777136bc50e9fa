"""The databases that SQL with scores is written for, and what SQLGlot does not know of them."""

from dataclasses import dataclass

from ppdt_core.errors import ConfigError


@dataclass(frozen=True)
class Dialect:
    name: str  # also SQLGlot's
    nesting: int = 24  # how many CASEs may enclose each other
    exponent_is_double: bool = True  # whether 1e0 is a double, rather than a decimal
    nan_is_greatest: bool = False  # whether NaN equals itself and is above every number
    backslash_escapes: bool = False  # whether a string may hold \u001b
    substitutes: bool = False  # whether ${name} is replaced in a query, even between quotes
    long_in_is_slow: bool = False
    greatest: str = "GREATEST"
    least: str = "LEAST"


_DIALECTS = (
    Dialect("duckdb", nan_is_greatest=True, long_in_is_slow=True),
    # Its parser's stack has 100 places, and the user's query needs some.
    Dialect("sqlite", nesting=8, greatest="MAX", least="MIN"),
    Dialect("postgres", exponent_is_double=False, nan_is_greatest=True),
    Dialect("spark", nan_is_greatest=True, backslash_escapes=True, substitutes=True),
    Dialect("databricks", nan_is_greatest=True, backslash_escapes=True, substitutes=True),
    Dialect("snowflake", exponent_is_double=False, nan_is_greatest=True, backslash_escapes=True),
    Dialect("bigquery", backslash_escapes=True),
    Dialect("trino"),
)
DIALECTS = {each.name: each for each in _DIALECTS}
DEFAULT_DIALECT = "duckdb"
_OTHER_NAMES = {"postgresql": "postgres", "sqlite3": "sqlite"}


def dialect_named(dialect: str | None) -> Dialect:
    name = DEFAULT_DIALECT if dialect is None else dialect.lower()
    if found := DIALECTS.get(_OTHER_NAMES.get(name, name)):
        return found
    raise ConfigError(
        f"There is no SQL dialect named {dialect!r}.", fix=f"Use one of {', '.join(DIALECTS)}."
    )
