"""What holds for the whole manual. The tests that run its commands are in tests/daemons."""

import re
import tomllib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.support import manual_pages
from tests.support.commands import ROOT, miner, party

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", ROOT / "configs/README.md"]
PAGES_THAT_RUN = ["README.md", "docs/tutorial.md", "docs/analyst.md", "docs/steward.md"]
FOLDERS = "ppdt_core ppdt_party ppdt_miner benchmarks configs docker proto tests .ci"


def source_files():
    inside = [path for folder in FOLDERS.split() for path in (ROOT / folder).rglob("*")]
    files = [path for path in (*ROOT.iterdir(), *inside) if path.is_file()]
    return [path for path in files if "__pycache__" not in path.parts]


def leads_somewhere(folder, link):
    parts = urlsplit(link)
    target = folder / unquote(parts.path)
    return target.exists() and (
        not parts.fragment or parts.fragment in manual_pages.anchors(target)
    )


def broken_links(page):
    relative = [link for link in manual_pages.links(page) if not urlsplit(link).scheme]
    named = {link: page.name + link if link.startswith("#") else link for link in relative}
    return [link for link in relative if not leads_somewhere(page.parent, named[link])]


def test_every_link_image_and_anchor_leads_somewhere():
    assert [(page.name, link) for page in PAGES for link in broken_links(page)] == []


def test_broken_links_are_found(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# The `floor`, again\n# The floor again\n\n| A |\n| - |\n| [x](b.md) |\n\n![x](c.svg) "
        "[x](#the-floor-again) [x](a.md#the-floor-again-1) [x](#the-floor) `[x](d.md)`"
    )
    assert broken_links(page) == ["b.md", "c.svg", "#the-floor"]


def test_every_page_is_linked_from_the_readme():
    linked = {ROOT / urlsplit(link).path for link in manual_pages.links(ROOT / "README.md")}
    assert set(MANUAL[1:]) - linked == set()


def test_every_page_that_the_source_points_to_exists():
    stored = ROOT / "tests/compatibility"  # What earlier releases wrote may name their pages.
    pointers = [
        (str(path.relative_to(ROOT)), pointer)
        for path in source_files()
        if not path.is_relative_to(stored) or path.suffix == ".py"
        for pointer in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text("latin-1"))
    ]
    assert pointers
    assert [each for each in pointers if not leads_somewhere(ROOT, each[1])] == []


def test_every_source_path_that_a_page_names_exists():
    """A page may give only the end of a path, such as runs/train.py."""
    paths = {path for file in source_files() for path in (file, *file.parents)}
    known = [f"/{path.relative_to(ROOT)}" for path in paths if path.is_relative_to(ROOT)]
    packages = [path.parent.name for path in paths if path.name == "__init__.py"]
    folders = "|".join(map(re.escape, {*FOLDERS.split(), *packages}))
    source_path = re.compile(rf"({folders})/[\w./-]*|[\w/-]+\.(py|proto)")
    named = [
        (page.name, text)
        for page in (*MANUAL, ROOT / "configs/README.md")
        for text in manual_pages.in_backticks(page)
        if source_path.fullmatch(text)
    ]
    assert named
    assert [e for e in named if not any(k.endswith(f"/{Path(e[1])}") for k in known)] == []


def test_the_manual_is_under_25000_words():
    assert sum(len(page.read_text().split()) for page in MANUAL) < 25_000


@pytest.mark.parametrize("name", PAGES_THAT_RUN)
def test_no_command_is_only_in_a_pages_prose(name):
    """A sentence may name a command. It may give arguments only if the page also runs them."""
    script, _ = manual_pages.session(ROOT / name)
    commands = [line.split() for line in script.replace("\\\n", " ").splitlines()]
    for text in manual_pages.in_backticks(ROOT / name):
        if re.match(r"(ppdt-(miner|party) \S+|make|pip|python|docker) ", text):
            assert any(set(text.split()) <= set(command) for command in commands), text


@pytest.mark.parametrize(
    "block", ["```bash\nls\n```", "```\nls\n```", "    ls", "```text\n$ ppdt-miner demo\n```"]
)
def test_a_block_that_would_not_be_run_is_refused(tmp_path, block):
    (page := tmp_path / "a.md").write_text(block)
    with pytest.raises(AssertionError, match="Never run"):
        manual_pages.session(page)


def test_the_package_and_both_programs_say_what_the_readme_says():
    opening = (ROOT / "README.md").read_text().split("\n\n")[1]
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["description"] == opening
    for program in (miner, party):
        assert opening in " ".join(program("--help").stdout.split())
