"""The databases that SQL is written for, and what SQLGlot does not know of them."""

from dataclasses import dataclass, replace

from ppdt_core.errors import ConfigError


@dataclass(frozen=True)
class Subqueries:
    """Each step of a formula is a subquery of one row. See `steps.py`."""

    # It ends each of them. Otherwise the planner would copy a step into every use of its results.
    fence: str


@dataclass(frozen=True)
class Joins:
    """Each step is a row that is joined to the earlier ones."""


@dataclass(frozen=True)
class Lambdas:
    """Each step is a function from one record to the next, applied to an array of one record."""

    field: str  # of {name} and {value}
    record: str  # of its {fields}
    array: str  # of a record
    first: str  # the element of the array {rows}, which is of some {kind}
    call: str = "TRANSFORM({rows}, ppdt ->\n{result})"
    lookup: str = "ppdt.{name}"  # a field, which also has a {place} from 1 and a {kind}


@dataclass(frozen=True)
class Spread:
    """How one item of a select list, which is a record, gives a column for each of its fields."""

    field: str  # of {value}, and its name as an {identifier}
    record: str  # of its {fields}
    item: str  # of the {formula} that gives the record, and the fields' {names}


@dataclass(frozen=True)
class Dialect:
    name: str  # also SQLGlot's
    steps: Subqueries | Joins | Lambdas
    number_types: str  # the first three letters of each type of number, as `type_name` gives it
    spread: Spread | None = None
    type_name: str = "TYPEOF({})"
    # A cell's number is read from its text, where a 4-byte 0.6 is 0.6. In this type it is not,
    # since its text lacks digits.
    rounded_type: str = ""
    lenient_casts: bool = False  # whether text that is no number is cast to one all the same
    failure: str = "{}"  # what, if cast to a number, stops the query with this message
    nesting: int = 24  # how many CASEs may enclose each other
    longest_query: int | None = None  # in bytes
    most_columns: int | None = None  # of a subquery
    exponent_is_double: bool = True  # whether 1e0 is a double, rather than a decimal
    backslash_escapes: bool = False  # whether a string may hold \u001b
    substitutes: bool = False  # whether ${name} is replaced in a query, even between quotes
    trims_by_keyword: bool = False  # TRIM(LEADING 'a' FROM x), rather than LTRIM(x, 'a')
    long_in_is_slow: bool = False


_DUCKDB = Dialect(
    "duckdb",
    Lambdas(
        "{name}: {value}",
        "{{{fields}}}",
        "[{}]",
        "{rows}[1]",
        call="LIST_TRANSFORM({rows}, lambda ppdt:\n{result})",
    ),
    "big dec dou flo hug int sma tin ubi uhu uin usm uti",
    # Without the list around the record, it would copy the formula for each field.
    Spread("{identifier}: {value}", "{{{fields}}}", "UNNEST([{formula}], max_depth := 2)"),
    long_in_is_slow=True,
)
_SQLITE = Dialect(
    "sqlite",
    Subqueries("LIMIT 1 OFFSET 0"),
    "int",
    rounded_type="rea",
    lenient_casts=True,
    failure="JSON_EXTRACT('{{}}', {})",  # only a trigger may raise an error, but a bad path does
    nesting=8,  # its parser's stack has 100 places, and the user's query needs some
    most_columns=2_000,
)
_SPARK = Dialect(
    "spark",
    Lambdas("{value} AS {name}", "STRUCT({fields})", "ARRAY({})", "{rows}[0]"),
    "big dec dou flo int sma tin",
    Spread("{value} AS {identifier}", "STRUCT({fields})", "INLINE(ARRAY({formula}))"),
    failure="RAISE_ERROR({})",
    backslash_escapes=True,
    substitutes=True,
    trims_by_keyword=True,
)
_DIALECTS = (
    _DUCKDB,
    _SQLITE,
    Dialect(
        "postgres",
        Subqueries("OFFSET 0"),
        "big dou int num rea sma",
        type_name="CAST(PG_TYPEOF({}) AS TEXT)",
        most_columns=1_664,
        exponent_is_double=False,
    ),
    _SPARK,
    replace(_SPARK, name="databricks"),
    Dialect(
        "snowflake",
        Lambdas(
            "'{name}', {value}",
            "OBJECT_CONSTRUCT({fields})",
            "ARRAY_CONSTRUCT({})",
            "CAST(GET({rows}, 0) AS {kind})",
            lookup="CAST(GET(ppdt, '{name}') AS {kind})",
        ),
        "dec int",
        type_name="TYPEOF(TO_VARIANT({}))",
        rounded_type="dou",
        exponent_is_double=False,
        backslash_escapes=True,
    ),
    Dialect(
        "bigquery",
        Joins(),
        "big dou flo int num",
        Spread("{value} AS {identifier}", "STRUCT({fields})", "{formula}.*"),
        failure="ERROR({})",
        longest_query=1_000_000,
        backslash_escapes=True,
    ),
    Dialect(
        "trino",
        Lambdas("{value}", "ROW({fields})", "ARRAY[{}]", "{rows}[1]", lookup="ppdt[{place}]"),
        "big dec dou int rea sma tin",
        Spread("{value}", "ROW({fields})", "({formula}).* AS ({names})"),
        longest_query=1_000_000,
    ),
)
DIALECTS = {each.name: each for each in _DIALECTS}
DEFAULT_DIALECT = "duckdb"
_OTHER_NAMES = {"postgresql": "postgres", "sqlite3": "sqlite"}

# What both databases run. DuckDB gives NULL for the bad path, and fails at the cast.
DUCKDB_AND_SQLITE = replace(
    _SQLITE,
    number_types=_DUCKDB.number_types,
    long_in_is_slow=True,
    failure="COALESCE(JSON_EXTRACT('{{}}', {0}) || '', {0})",
)


def dialect_named(dialect: str | None) -> Dialect:
    name = DEFAULT_DIALECT if dialect is None else dialect.lower()
    if found := DIALECTS.get(_OTHER_NAMES.get(name, name)):
        return found
    raise ConfigError(
        f"There is no SQL dialect named {dialect!r}.", fix=f"Use one of {', '.join(DIALECTS)}."
    )
