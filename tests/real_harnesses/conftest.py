import socket

import pytest

from morse_core.config.settings import Settings
from morse_core.harnesses.hooks import error_log
from tests.real_harnesses.testbed import LINK, Testbed


@pytest.fixture
def testbed(tmp_path_factory):
    # A test beside this one may have linked a namespace of its own, which leads nowhere either.
    if {name for _, name in socket.if_nameindex()} - {LINK} != {"lo"}:
        pytest.fail("These run only with no network. Use `make test-harnesses`.")
    made = Testbed(tmp_path_factory.mktemp("testbed"))
    yield made
    troubles = error_log.recent(Settings(made.environment))
    made.close()
    assert troubles == []
