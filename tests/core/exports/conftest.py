import os
import shutil
from importlib.util import find_spec

import pytest

from tests.support import sql_engines


@pytest.fixture(scope="session")
def jpmml():
    """Makes JPMML's evaluator of a document."""
    if not (find_spec("jpmml_evaluator") and shutil.which("java")):
        absent = pytest.fail if os.environ.get("PPDT_REQUIRE_JPMML") else pytest.skip
        absent("no JPMML: install Java, and the extra test-slow")
    import jpmml_evaluator

    # In a process of its own: a JVM in this one would stay for all later tests.
    backend = jpmml_evaluator.make_backend("py4j")
    yield lambda document: jpmml_evaluator.make_evaluator(document.encode(), backend).verify()
    backend.gateway.shutdown()


@pytest.fixture(scope="module")
def engine(request):
    with sql_engines.opened(request.param, request) as opened:
        opened.dialect = request.param
        yield opened
