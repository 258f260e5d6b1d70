"""Reading from connections in small pieces, which keeps the heap from growing."""

import asyncio
import random
import socket

import pytest

from morse_core.server.deadlines import HttpWithDeadline, WebSocketWithDeadline
from morse_core.service.remote.dialing import _Connection
from morse_core.system.small_reads import ReadsSmallPieces


class Collector(ReadsSmallPieces):
    def __init__(self):
        self.pieces, self.ended = [], asyncio.Event()

    def data_received(self, data):
        self.pieces.append(data)

    def connection_lost(self, exc):
        self.ended.set()


@pytest.mark.anyio
async def test_a_large_message_arrives_whole_in_pieces_of_at_most_64_kib():
    loop, sent = asyncio.get_running_loop(), random.Random(1).randbytes(1 << 20)
    near, far = socket.socketpair()
    _, collector = await loop.create_connection(Collector, sock=near)
    with far:
        await asyncio.to_thread(far.sendall, sent)
    await collector.ended.wait()
    assert b"".join(collector.pieces) == sent
    assert max(map(len, collector.pieces)) <= 64 * 1024


@pytest.mark.parametrize("protocol", [HttpWithDeadline, WebSocketWithDeadline, _Connection])
def test_each_end_of_a_link_reads_that_way(protocol):
    assert protocol.buffer_updated is ReadsSmallPieces.buffer_updated
