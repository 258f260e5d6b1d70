"""What the tests and the benchmark share. `serving` and `proxy` are imported by their own names."""

from morse_tui.cli import MORSE
from tests.support.clock import Clock
from tests.support.inspection import bodies, database_of, service_of, session_of
from tests.support.mcp_client import Server, ToolError
from tests.support.room import Room
from tests.support.waiting import PATIENCE, eventually, parked

__all__ = [
    "MORSE",
    "PATIENCE",
    "Clock",
    "Room",
    "Server",
    "ToolError",
    "bodies",
    "database_of",
    "eventually",
    "parked",
    "service_of",
    "session_of",
]
