"""The catalogue against the source, so that one search really does list every disclosure."""

import ast
import hashlib
import re
from functools import cache

import pytest

from ppdt_core.disclosure import catalogue, past_editions
from tests.support.commands import ROOT

MPC = "ppdt_party/mpc/"
# What each released edition said. A ledger of that edition must be explained in the same words.
EDITIONS = {1: "7bd41f773a72cfeb", 2: "a20e39f7551c9c40"}


@cache
def sources():
    paths = ROOT.glob("ppdt_*/**/*.py")
    return {path.relative_to(ROOT).as_posix(): path.read_text() for path in paths}


def files_with(word, is_wanted):
    """Only the files that have the `word`, a pattern, are parsed."""
    likely = {name: text for name, text in sources().items() if re.search(word, text)}
    return {name for name, text in likely.items() if any(map(is_wanted, ast.walk(ast.parse(text))))}


def files_with_attribute(*names):
    return files_with(
        "|".join(names), lambda node: isinstance(node, ast.Attribute) and node.attr in names
    )


def files_that_call(name):
    return files_with(
        re.escape(name), lambda node: isinstance(node, ast.Call) and ast.unparse(node.func) == name
    )


def outside(folder, files):
    assert files, "the search finds nothing at all"
    return {name for name in files if not name.startswith(folder)}


def test_only_the_cryptography_looks_inside_a_share():
    assert not outside(MPC, files_with_attribute("local", "with_local", "redrawn"))


def test_only_reveal_puts_two_shares_together():
    # In shares.py it is the addition of residues, which are both one holder's.
    expected = {MPC + "sharing/reveal.py", MPC + "sharing/shares.py"}
    assert files_with_attribute("combined_with") == expected


def test_only_the_cryptography_can_send_without_a_row():
    """A message needs a row or a `Hidden` kind, and only a link hands one to the transport."""
    naming = files_with(
        "Hidden",
        lambda node: isinstance(node, ast.Attribute) and ast.unparse(node.value) == "Hidden",
    )
    # These two only look at the kind of a message that is on its way.
    carriers = {"ppdt_party/server/transport.py", "ppdt_party/server/mailbox.py"}
    assert outside(MPC, naming) <= carriers
    assert outside(MPC + "link.py", files_that_call("Message")) <= carriers
    assert not outside(MPC, files_with_attribute("receive_like", "exchange"))


def test_rows_are_made_only_in_the_catalogue():
    assert not outside("ppdt_core/disclosure/catalogue/", files_that_call("Disclosure"))


def test_the_search_finds_every_row_and_no_other():
    party = "\n".join(text for name, text in sources().items() if name.startswith("ppdt_party/"))
    found = set(re.findall(r"catalogue\.([a-z]+\.[A-Z_]+)", party))

    assert found == set(catalogue.NAMES.values())
    assert "disclosure.catalogue." not in party  # or a row could be imported past the search
    assert not re.search(r"disclosure\.catalogue import (?!(EDITION|rows_for|, )+$)", party, re.M)


def test_every_earlier_edition_is_kept():
    assert list(EDITIONS) == list(range(1, catalogue.EDITION))


@pytest.mark.parametrize("edition", EDITIONS)
def test_a_released_edition_is_never_changed(edition):
    said = []
    for topic, audience, meaning, (when, *others) in past_editions.rows_of(edition):
        said.append(f"{topic} {audience} {meaning} {when} {' '.join(map(str, others)) or None}")

    # These were all the kinds of job then, which a condition put as "any".
    every_kind = "train, validate, union, overlap, predict, evaluate, importance, export, check"
    text = "\n".join(said).replace(every_kind, "any")
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == EDITIONS[edition]
