import gc

import pytest

from morse_core import service
from tests.dashboard.driver import SIZE, watching


@pytest.fixture(scope="package", autouse=True)
def _rare_collections():
    """Collects garbage less often.

    A frame makes thousands of objects. At Python's default threshold, the collector took a
    quarter of these tests' CPU time.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    yield
    gc.set_threshold(*thresholds)


@pytest.fixture
def watch(room, clock):
    def open_dashboard(size=SIZE, **env):
        return watching(service.connect(environ=room.env | env, clock=clock), size)

    return open_dashboard
