"""What a data steward allows. docs/policy.md describes each rule."""

from pydantic import Field

from ppdt_core.options import Settings


class Policy(Settings):
    min_bin_size: int = Field(default=5, ge=1)
