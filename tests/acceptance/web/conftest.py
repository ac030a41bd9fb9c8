import sys

import pytest

from tests.support.sites.cases import run_cases


def pytest_generate_tests(metafunc):
    if "verdicts" in metafunc.fixturenames:
        engines = getattr(metafunc.module, "ENGINES", ["requests", "curl"])
        metafunc.parametrize("verdicts", engines, indirect=True, scope="module")


@pytest.fixture(scope="module")
def verdicts(request, reused_schema, tmp_path_factory):
    """Runs the selected cases of a module together. See tests/support/sites/cases.py."""
    if sys.platform != "linux":
        pytest.skip("needs all of 127.0.0.0/8 to be loopback")
    module, engine = request.module, request.param
    chosen = [
        (item.function, item.callspec.params["variant"])
        for item in request.session.items
        if item.module is module and hasattr(item.function, "steps")
        if item.callspec.params["verdicts"] == engine
    ]
    try:
        directory, timeout = tmp_path_factory.mktemp("cases"), getattr(module, "TIMEOUT", 150)
        return run_cases(chosen, reused_schema.database, directory, engine, module.FLAGS, timeout)
    finally:
        reused_schema.reset()
