"""A TCP proxy on loopback, through which a test can harm or slow the link to a server."""

import asyncio
import threading
from contextlib import contextmanager, suppress


class Proxy:
    def __init__(self, port, *, delay=0.0, bytes_a_second=None):
        self._bytes_a_second = bytes_a_second
        self._delay, self.port = delay, port
        """Set it to 0 to have no server to reach."""
        self.links, self._tasks = [], set()
        self.lose_answer_with = None
        """Every link is cut in place of passing on the next answer that holds these bytes."""
        self.lost = 0
        self.on_answer = lambda data: None

    async def __aenter__(self):
        self.loop = asyncio.get_running_loop()
        self._listener = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *error):
        self._listener.close()
        self.cut()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def cut(self):
        for link in list(self.links):
            link.cut()

    async def _connect(self, reader, writer):
        self._tasks.add(task := asyncio.current_task())
        task.add_done_callback(self._tasks.discard)
        try:
            their_reader, their_writer = await asyncio.open_connection("127.0.0.1", self.port)
        except OSError:
            writer.transport.abort()
            return
        self.links.append(link := Link(writer, their_writer))
        await asyncio.gather(
            self._pass(link, reader, their_writer), self._pass(link, their_reader, writer)
        )
        self.links.remove(link)

    async def _pass(self, link, reader, writer):
        with suppress(OSError, RuntimeError):  # the latter, after a half-close
            while data := await reader.read(65536):
                await link.flowing.wait()
                if self._bytes_a_second:
                    await asyncio.sleep(len(data) / self._bytes_a_second)
                if writer is link.to_client:
                    self.on_answer(data)
                sought = writer is link.to_client and self.lose_answer_with
                if sought and sought in data:
                    self.lose_answer_with, self.lost = None, self.lost + 1
                    self.cut()
                    break
                if self._delay:
                    self.loop.call_later(self._delay, _write_if_open, writer, data)
                else:
                    writer.write(data)
                    await writer.drain()
        await link.flowing.wait()
        await asyncio.sleep(self._delay)
        link.cut()


class Link:
    def __init__(self, to_client, to_server):
        self.to_client, self.to_server, self.flowing = to_client, to_server, asyncio.Event()
        self.flowing.set()

    def cut(self):
        self.flowing.set()
        for writer in (self.to_client, self.to_server):
            writer.transport.abort()

    def stall(self, seconds):
        """Nothing passes, not even a close."""
        self.flowing.clear()
        asyncio.get_running_loop().call_later(seconds, self.flowing.set)

    def half_close(self, *, towards_client):
        with suppress(OSError, RuntimeError):
            (self.to_client if towards_client else self.to_server).write_eof()


@contextmanager
def in_a_thread(port, **options):
    loop = asyncio.new_event_loop()
    proxy = loop.run_until_complete(Proxy(port, **options).__aenter__())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield proxy
    finally:
        asyncio.run_coroutine_threadsafe(proxy.__aexit__(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _write_if_open(writer, data):
    if not writer.is_closing():
        writer.write(data)
