"""How one column was read, so that a model can treat a raw cell as training did."""

from typing import Annotated, Literal

from pydantic import Field

from ppdt_core.settings import Settings

# A model takes these for missing, unless they are among its categories.
USUAL_MISSING = ("", "?", "NA")
_DateForm = Annotated[str, Field(min_length=1, max_length=200)]


class ColumnReading(Settings):
    """With every field at its default, the table has the model's own name and values.

    It holds settings, what the file declares and the forms of the cells, but no cell of the table.
    """

    header: str | None = None  # the table's name for the column
    # The same with the spaces that a text file has around it, which only some loaders remove.
    padded_header: str | None = None
    missing: tuple[str, ...] = ()  # further cells that mean unknown
    # What other cells stand for: a category, a number with a decimal point, or an ISO date. This
    # includes value labels. It is applied once, and comes before `missing`.
    values: dict[str, str] = Field(default_factory=dict)
    case_sensitive: bool = False  # whether another spelling of a category is another value
    # These two marks are of numbers that are written as text.
    decimal: Literal[".", ","] = "."
    thousands: Literal[",", ".", " ", "'"] | None = None
    # Whether the numbers had four bytes. Each then stands for its shortest decimal, such as 0.6.
    single: bool = False
    date_forms: tuple[_DateForm, ...] = ()  # as strptime has them. ISO needs none.
    first_year: int | None = Field(default=None, ge=1000, le=9900)  # for two-digit years


AS_NAMED = ColumnReading()
