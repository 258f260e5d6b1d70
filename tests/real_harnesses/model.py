"""A scripted model on loopback. It records every request, and the tests assert on those."""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from tests.real_harnesses import dialects
from tests.real_harnesses.dialects import RateLimit, Reply, Tokens

PATIENCE_SECONDS = 240  # on a busy machine, Kilo takes two minutes to start


class Request(NamedTuple):
    at: float
    body: dict[str, Any]
    tokens: Tokens
    """What its reply reported."""

    @property
    def text(self) -> str:
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def tools(self) -> dict[str, str | None]:
        return dialects.tools(self.body)


class Model:
    """Follows its script, and ends the turn whenever the script is empty."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        """Everything, including side requests such as those for a title."""
        self.is_failing = False
        """Answers every request with an API error."""
        self.rate_limit: RateLimit | None = None
        """Answers every request with a 429. Such a request is counted only in `refusals`."""
        self.refusals = 0
        self.tokens = Tokens()
        """What each reply reports from now on."""
        self._script: deque[tuple[Reply, threading.Event | None]] = deque()
        self._changed = threading.Condition()
        self._gates: list[threading.Event] = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    @property
    def steps(self) -> list[Request]:
        """The requests of the agent's own loop."""
        return [request for request in self.requests if len(request.tools) > 1]

    def will_call(self, tool: str, **arguments: object) -> None:
        self._script.append((Reply(tool, arguments), None))

    def will_say(self, text: str) -> None:
        self._script.append((Reply(text=text), None))

    def will_hold(self, then: str | None = None, **arguments: object) -> threading.Event:
        """Keeps a turn running until the event is set."""
        self._gates.append(threading.Event())
        self._script.append((Reply(then, arguments), self._gates[-1]))
        return self._gates[-1]

    def step(self, number: int) -> Request:
        self._wait(lambda: len(self.steps) > number, f"step {number}")
        return self.steps[number]

    def hears(self, words: str) -> Request:
        """The first step that holds the words."""
        return self._wait(lambda: next((s for s in self.steps if words in s.text), None), words)

    def close(self) -> None:
        for gate in self._gates:
            gate.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, body: dict[str, Any]) -> Reply:
        request = Request(time.monotonic(), body, self.tokens)
        with self._changed:
            is_scripted = len(request.tools) > 1 and self._script
            reply, gate = self._script.popleft() if is_scripted else (Reply(), None)
            self.requests.append(request)
            self._changed.notify_all()
        reply = reply._replace(tokens=request.tokens)
        if gate:
            gate.wait()
        # The shortest name first, so that `write` is not taken for `todowrite`.
        for name, namespace in sorted(request.tools.items(), key=lambda tool: len(tool[0])):
            if reply.tool and name.endswith(reply.tool):
                return reply._replace(tool=name, namespace=namespace)
        return reply

    def _wait(self, found, what: str):
        with self._changed:
            result = self._changed.wait_for(found, PATIENCE_SECONDS)
        assert result, f"the model never received: {what}"
        return result


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count_tokens" in self.path or "countTokens" in self.path:
            self._send("application/json", json.dumps({"input_tokens": 1, "totalTokens": 1}))
            return
        if self.server.model.is_failing:
            error = {"type": "invalid_request_error", "code": 400, "message": "scripted failure"}
            self._send("application/json", json.dumps({"type": "error", "error": error}), 400)
            return
        if limit := self.server.model.rate_limit:
            self.server.model.refusals += 1
            refusal, headers = dialects.refusal(self.path, limit)
            self._send("application/json", json.dumps(refusal), 429, **headers)
            return
        events = dialects.stream(self.path, self.server.model.answer(body))
        if ":generateContent" in self.path:
            self._send("application/json", json.dumps(events[0]))
            return
        names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        lines = (f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(names, events, strict=True))
        self._send("text/event-stream", "".join(lines))

    def log_message(self, *_: object) -> None:
        pass

    def _send(self, kind: str, text: str, status: int = 200, **headers: str) -> None:
        with suppress(ConnectionError):  # Esc hangs up
            self.send_response(status)
            self.send_header("Content-Type", kind)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())
