"""Starting and stopping a rehearsal's daemons, each a process of its own."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, Self

from ppdt_core.errors import ConfigError

_STOP_SECONDS = 10


class Daemons:
    """Each daemon stops when its standard input closes, so none outlives this process."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.folder, self.names = folder, names
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            self.start(*self.names)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*self.processes)

    def start(self, *names: str) -> None:
        """Returns once they all listen."""
        for name in names:
            arguments = ["serve", "--supervised", str(self.folder / name / "party.yaml")]
            with self.log(name).open("ab") as log:
                self.processes[name] = self.launch(name, arguments, log)
        for name in names:
            output = self.processes[name].stdout
            if output and not output.readline():
                last_words = " ".join(self.log(name).read_text("utf-8").splitlines()[-2:])
                raise ConfigError(
                    f"{name} did not start. {last_words}", fix=f"See {self.log(name)}."
                )

    def stop(self, *names: str) -> None:
        for name in names:
            self.processes[name].terminate()
        for name in names:
            with self.processes.pop(name) as process:
                try:
                    process.wait(_STOP_SECONDS)
                except subprocess.TimeoutExpired:
                    process.kill()

    def launch(self, name: str, arguments: list[str], log: BinaryIO) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [*self.program(name), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )

    def program(self, name: str) -> list[str]:
        # -P keeps a folder named like a module, in the working directory, off the path.
        return [sys.executable, "-P", "-m", "ppdt_party"]

    def log(self, name: str) -> Path:
        return self.folder / name / "daemon.log"
