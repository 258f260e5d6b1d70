import gc

import pytest

from morse_core import service
from morse_tui.dashboard.app import Dashboard
from tests.dashboard.driver import SIZE, watching
from tests.support import PATIENCE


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


@pytest.fixture(autouse=True)
def _lasting_toasts(monkeypatch):
    """Keeps each toast up, or on a busy machine it could go before the test has looked."""
    notify = Dashboard.notify

    def notify_for_long(app, message, **options):
        notify(app, message, **options | {"timeout": PATIENCE})

    monkeypatch.setattr(Dashboard, "notify", notify_for_long)


@pytest.fixture
def watch(room, clock):
    def open_dashboard(size=SIZE, **env):
        return watching(service.connect(environ=room.env | env, clock=clock), size)

    return open_dashboard
