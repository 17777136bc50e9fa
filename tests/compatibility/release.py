"""A released version, unpacked from git's history and run in processes of its own."""

import io
import subprocess
import tarfile
from pathlib import Path

from tests.compatibility.console import Console
from tests.support.commands import ROOT, Daemons
from tests.support.forks import ForkServer

RELEASES = ("f63da1c", "745a494")
STORED = Path(__file__).parent / "stored"
PACKAGES = ("ppdt_core", "ppdt_miner", "ppdt_party")


class NoHistoryError(Exception):
    pass


class Release(Console):
    """The commands of the release with this commit, whose code is put in `source`."""

    def __init__(self, source, commit):
        unpack(commit, source)
        super().__init__(ForkServer(source))
        # If today's installed packages won, the tests would pass and prove nothing.
        files = map(Path, self.run(source, "sources").stdout.splitlines())
        assert {file.relative_to(source).parts[0] for file in files} == set(PACKAGES)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.close()


class ReleasedDaemons(Daemons):
    def __init__(self, release, folder, names):
        super().__init__(folder, names)
        self.release = release

    def server(self, name):
        return self.release.server


def unpack(commit, source):
    command = ["git", "-C", ROOT, "archive", commit, *PACKAGES]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise NoHistoryError("git is not installed") from None
    except subprocess.CalledProcessError as error:
        reason = error.stderr.decode().strip()
        raise NoHistoryError(f"git has no commit {commit} here: {reason}") from None
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(source, filter="data")
