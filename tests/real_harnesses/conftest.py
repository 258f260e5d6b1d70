import socket

import pytest

from morse_core.harnesses import hook_errors
from morse_core.settings import Settings
from tests.real_harnesses.lab import Lab


@pytest.fixture
def lab(tmp_path_factory):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("These run only with no network. Use `make test-harnesses`.")
    made = Lab(tmp_path_factory.mktemp("lab"))
    yield made
    troubles = hook_errors.recent(Settings(made.environment))
    made.close()
    assert troubles == []
