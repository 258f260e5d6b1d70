"""Drives a `morse mcp` process over its pipes, as a harness does."""

import itertools
import json
import queue
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

from tests.support.waiting import PATIENCE


class ToolError(Exception):
    pass


class Pending(Future):
    """A request's response, or `None` if the server ended without one."""

    def __init__(self, request_id):
        super().__init__()
        self.id = request_id
        self.answered_at = None

    def text(self):
        response = self.result(PATIENCE)
        if response is None:
            raise ConnectionError("the server ended")
        if "error" in response:
            raise ToolError(response["error"]["message"])
        (part,) = response["result"]["content"]
        if response["result"].get("isError"):
            raise ToolError(part["text"])
        return part["text"]

    def value(self):
        return json.loads(self.text())


class Server:
    """One `morse mcp` process. Call it with a tool's name, less the prefix."""

    def __init__(self, process):
        self.process = process
        self.unrequested = queue.Queue()
        self._ids = itertools.count(1)
        self._pending = {}
        self._ended, self._last = False, object()
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __call__(self, tool, /, **arguments):
        return self.start(tool, **arguments).value()

    def start(self, tool, /, **arguments):
        return self.request("tools/call", {"name": f"morse_{tool}", "arguments": arguments})

    def greet(self, client="tests"):
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": client, "version": "1"},
        }
        self.greeting = self.request("initialize", hello).result(PATIENCE)
        self.notify("notifications/initialized", {})
        return self

    def request(self, method, params):
        pending = Pending(next(self._ids))
        with self._lock:
            if self._ended:
                pending.set_result(None)
            else:
                self._pending[pending.id] = pending
        self._send({"id": pending.id, "method": method, "params": params})
        return pending

    def notify(self, method, params):
        self._send({"method": method, "params": params})

    def cancel(self, pending):
        with self._lock:
            self._pending.pop(pending.id, None)
        self.notify("notifications/cancelled", {"requestId": pending.id})

    def write(self, data):
        with suppress(BrokenPipeError, ValueError):
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def all_mail(self):
        pages = iter(lambda: self("inbox")["messages"], [])
        return [message for page in pages for message in page]

    def stop_reading(self):
        """Closes the server's output, once everything already in it has been read."""
        self._last = -1
        self._send({"id": self._last, "method": "ping"})
        self._reader.join()

    def hang_up(self):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.hang_up()
        self._reader.join()

    def _send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                now = time.perf_counter()
                if not line.endswith(b"\n"):  # killed in the middle of a write
                    break
                message = json.loads(line)
                if message.get("id") == self._last:
                    break
                with self._lock:
                    pending = self._pending.pop(message.get("id"), None)
                if pending:
                    pending.answered_at = now
                    pending.set_result(message)
                else:
                    self.unrequested.put(message)
        with self._lock:
            self._ended = True
            for pending in self._pending.values():
                pending.set_result(None)
