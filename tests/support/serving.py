"""A real server on loopback."""

import asyncio
from contextlib import asynccontextmanager, contextmanager

from morse_core import Mailbox, service
from morse_core.config.settings import Settings
from morse_core.server import app
from morse_core.service import procedures
from morse_core.system.clock import system_clock


class _InProcess(app.Server):
    @contextmanager
    def capture_signals(self):
        yield  # they are the test runner's


class Served:
    """In the test's own process, so that it can have the test's clock."""

    def __init__(self, env, clock=system_clock):
        self.env, self.clock, self.port = env, clock, 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    async def start(self):
        listener = app.listen("127.0.0.1", self.port, is_protected=False)
        self.port, ready = listener.getsockname()[1], asyncio.Event()
        self.server = _InProcess(Settings(self.env), clock=self.clock)
        self._task = asyncio.create_task(self.server.run_on(listener, ready.set))
        await ready.wait()

    async def stop(self):
        self.server.should_exit = True
        await self._task

    async def token(self, name="operator", room=None, **options):
        async with service.connect(room, environ=self.env, clock=self.clock) as local:
            return (await procedures.issue_token(local, name, **options))[0]

    def mailbox(self, token, room=None, url=None, **env):
        environ = self.env | {"MORSE_HOME": f"{self.env['MORSE_HOME']}-client"} | env
        return Mailbox(room, url=url or self.url, token=token, environ=environ)


@asynccontextmanager
async def serving(env, clock=system_clock):
    served = Served(env, clock)
    await served.start()
    try:
        yield served
    finally:
        await served.stop()
