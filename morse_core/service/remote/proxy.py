"""Stands for one of the service's interfaces, and sends each call on it to the server."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from morse_core.service import codec
from morse_core.service.remote.link import Frame, Link

_WITHOUT_A_TIMEOUT = ("turns.wake", "stream.next", "maintenance.")


class Proxy:
    """So adding an operation needs no code here."""

    def __init__(
        self,
        link: Link,
        interface: str,
        target: Callable[[], object] = lambda: None,
        on_answer: Callable[[Frame], None] = lambda answer: None,
    ) -> None:
        self._link, self._interface = link, interface
        self._target, self._on_answer = target, on_answer

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: self._call(f"{self._interface}.{name}", [*args], kwargs)

    async def _call(self, operation: str, args: list[object], kwargs: dict[str, Any]) -> Any:
        began, seconds = time.monotonic(), kwargs.get("seconds", 0.0)

        def frame() -> Frame:
            if seconds:  # a park that is begun again has only its remaining time
                kwargs["seconds"] = max(0.0, seconds - (time.monotonic() - began))
            return {"op": operation, "on": self._target(), "args": args, "kwargs": kwargs}

        answer = await self._link.call(
            frame,
            waits=math.inf if operation.startswith(_WITHOUT_A_TIMEOUT) else seconds,
            writes=self._interface != "queries",
        )
        self._on_answer(answer)
        if "error" in answer:
            raise codec.error_of(answer["error"])
        return answer["result"]
