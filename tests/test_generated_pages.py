"""The pages that `make docs` writes are current, and leave nothing unexplained."""

from typing import get_args

import pytest
from pydantic import BaseModel

from manual.flags import all_commands
from manual.pages import DOCS, pages
from ppdt_core.net.config import PartyConfig, Topology


@pytest.fixture(scope="module")
def written():
    return pages()


def fields_under(kind):
    """Follows the types, and so finds a section that the generator was never told of."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield field.alias or name, field
            yield from fields_under(field.annotation)
    for part in get_args(kind):
        yield from fields_under(part)


def is_explained(name, text, written):
    lines = (line for page in written.values() for line in page.splitlines())
    return bool(text) and any(f"`{name}" in line and text in line for line in lines)


def test_every_generated_page_is_up_to_date(written):
    stale = [name for name, text in written.items() if (DOCS / name).read_text("utf-8") != text]
    assert stale == [], "run make docs"


def test_every_setting_and_rule_is_explained(written):
    texts = {(name, each.description) for name, each in fields_under(PartyConfig | Topology)}
    assert {"password_env", "at_least", "validate"} <= {name for name, _ in texts}
    assert [name for name, text in texts if not is_explained(name, text, written)] == []


def test_every_command_and_flag_is_explained(written):
    texts = {(e.name, e.text) for command in all_commands() for e in (command, *command.flags)}
    assert {"approve", "--min-leaf", "--token-file"} <= {name for name, _ in texts}
    assert [name for name, text in texts if not is_explained(name, text, written)] == []
