"""`--version`. This imports nothing heavy, so that the answer comes at once."""

import sys
from importlib.metadata import version


def print_version(program: str) -> None:
    print(program, version("ppdt"))


def asks_only_for_version() -> bool:
    return sys.argv[1:] == ["--version"]
