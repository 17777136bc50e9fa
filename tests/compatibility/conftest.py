from contextlib import ExitStack
from functools import cache

import pytest

from tests.compatibility.console import Console
from tests.compatibility.restoring import copy_for_daemons
from tests.support.commands import Daemons
from tests.support.forks import fork_server


@pytest.fixture(scope="module")
def today():
    """Today's commands."""
    return Console(fork_server(2))


@pytest.fixture(scope="module")
def serve(today, tmp_path_factory):
    """Starts today's daemons on a copy of a stored federation, once for a module's tests."""

    @cache
    def start(stored, names):
        folder = copy_for_daemons(today, stored, tmp_path_factory.mktemp(stored.name))
        stack.enter_context(Daemons(folder, names))
        return folder

    with ExitStack() as stack:
        yield start
