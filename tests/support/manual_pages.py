"""The manual's pages, as a Markdown parser reads them."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt

_NOT_COMMANDS = {"yaml", "json", "text", "csv", "mermaid"}


def _blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def _spans(page):
    return [span for block in _blocks(page) for span in block.children or ()]


def links(page):
    """The targets of the page's links and images."""
    targets = (span.attrs.get("href") or span.attrs.get("src") for span in _spans(page))
    return list(filter(None, targets))


def in_backticks(page):
    return [span.content for span in _spans(page) if span.type == "code_inline"]


def anchors(page):
    """The names that GitHub gives the page's headings."""
    blocks, found = _blocks(page), []
    for opening, heading in pairwise(blocks):
        if opening.type == "heading_open":
            text = "".join(span.content for span in heading.children)
            name = unique = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while unique in found:
                repeats += 1
                unique = f"{name}-{repeats}"
            found.append(unique)
    return found


def session(page):
    """The page's commands as one script, and each output that the page shows for them.

    Commands are in `sh` blocks, and after the `$ ` of `console` blocks. Any other block that may
    have a command is an error, since no test would run it.
    """
    script, outputs = "", []
    for block in _blocks(page):
        if block.type not in ("fence", "code_block"):
            continue
        if block.info == "sh":
            script += block.content
        elif block.info == "console":
            for command, output in re.findall(
                r"(?ms)^\$ (.*?(?<!\\)\n)(.*?)(?=^\$ |\Z)", block.content
            ):
                script += command
                outputs.append(output)
        else:
            never_run = f"Never run:\n{block.content}"
            assert block.info in _NOT_COMMANDS, never_run
            assert not re.search(r"(?m)^\W*ppdt-(miner|party) ", block.content), never_run
    return script, outputs
