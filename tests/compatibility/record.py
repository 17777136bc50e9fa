"""Has a release write its files under stored/: `python -m tests.compatibility.record COMMIT`.

They stand for what users have on disk. If today's code cannot open them, mend the code.

Each release has a recipe, a module that says which federations there are and what they do. Under
a federation's printed/ is what the release's commands said about its files.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.compatibility import customers, weather
from tests.compatibility.release import STORED, Release

RECIPES = {"f63da1c": weather, "745a494": customers}
PRIVATE = shutil.ignore_patterns("*.key", "*.log", ".*")


def main(commit):
    recipe = RECIPES[commit]
    with (
        tempfile.TemporaryDirectory() as scratch,
        Release(Path(scratch, "source"), commit) as release,
    ):
        for federation in recipe.PARTIES:
            folder, target = Path(scratch, federation), STORED / commit / federation
            folder.mkdir()
            recipe.record(release, folder, federation)
            shutil.copytree(folder, target, ignore=PRIVATE)  # fails rather than replace them
            for path in target.rglob("*"):
                if path.is_file():
                    assert scratch not in path.read_text(), path
                    assert "PRIVATE KEY" not in path.read_text(), path


if __name__ == "__main__":
    main(*sys.argv[1:])
