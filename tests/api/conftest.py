import pytest

from tests.support import service_of


@pytest.fixture
def idling():
    return "wake"


@pytest.fixture
def launched(room, idling):
    """Makes the room's agents idle as `idling` says. It must come before `box`."""
    room.env["MORSE_IDLE"] = idling


@pytest.fixture
async def turns(box, api, web):
    """The hooks of `api`, which is between turns."""
    hooks = service_of(box).turns("api")
    await hooks.set_idle(True)
    return hooks
