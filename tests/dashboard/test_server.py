"""The dashboard on a room behind a server."""

import pytest

from tests.support import PATIENCE, bodies

pytestmark = pytest.mark.anyio


async def test_all_is_not_well_while_the_server_is_away(watch, served, api):
    token = await served.token(person=True, all_rooms=True)
    async with watch(MORSE_URL=served.url, MORSE_TOKEN=token) as person:
        await person.sees("all is well", "RoomHeader")
        await served.stop()
        await person.sees(f"The server at {served.url} does not answer", "#status-line")
        await person.loses("all is well", "RoomHeader")
        await api.send("later", "Meanwhile", queue=True)

        await served.start()
        await person.sees("Meanwhile")
        await person.sees("all is well", "RoomHeader")
        await person.send("@api Back again")
        assert bodies(await api.wait(timeout=PATIENCE)) == ["Back again"]
