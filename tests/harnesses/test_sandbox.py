import asyncio
import socket

from morse_core import Mailbox
from morse_tui.cli import event_loop


def test_the_store_answers_where_sending_on_a_socket_is_forbidden(workspace, monkeypatch):
    def forbidden(*_):
        raise PermissionError

    async def send():
        async with asyncio.timeout(30), Mailbox(environ=workspace.settings.environ) as mailbox:
            return await mailbox.acting_as("backend").send("operator", "hello")

    monkeypatch.setattr(socket.socket, "send", forbidden)
    assert event_loop.run(send()).to == ("operator",)
