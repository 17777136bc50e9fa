import os

import pytest

from ppdt_core.starting import lasting_imports
from tests.support.engines import Engines, SparkServer


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Otherwise every full garbage collection would walk all the libraries and all the tests."""
    with lasting_imports():
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """Only a power cut could tell. The daemons and commands that tests start still wait for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        yield


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    server = SparkServer(tmp_path_factory.mktemp("spark"))
    yield server
    server.stop()


@pytest.fixture
def engines(request, tmp_path):
    return Engines(tmp_path, lambda: request.getfixturevalue("spark").remote)
