"""Sends each method call to the server, as the operation of the same name."""

import math
import time
from collections.abc import AsyncGenerator, Callable
from typing import Any

from morse_core.service import codec
from morse_core.service.interfaces import Maintenance, Operator, Queries, Tasks, Tokens, Turns
from morse_core.service.operations import Duration, Interface, Operation
from morse_core.service.remote.link import Frame, Link


class Proxy(Interface):
    """Mixed into an interface, it implements all of that interface's operations.

    `target` tells the server on whom an operation is done, and `on_answer` sees each answer.
    """

    def __init__(
        self,
        link: Link,
        target: Callable[[], object] = lambda: None,
        on_answer: Callable[[Frame], None] = lambda answer: None,
    ) -> None:
        self._link, self._target, self._on_answer = link, target, on_answer

    async def _forward(self, operation: Operation, args: list[Any], kwargs: dict[str, Any]) -> Any:
        began, is_park = time.monotonic(), operation.lasts is Duration.PARK
        waits = (
            kwargs["seconds"] if is_park else 0 if operation.lasts is Duration.BRIEF else math.inf
        )

        def frame() -> Frame:
            if is_park:  # a park that is begun again has only its remaining time
                kwargs["seconds"] = max(0.0, waits - (time.monotonic() - began))
            return {"op": operation.name, "on": self._target(), "args": args, "kwargs": kwargs}

        return self._result(await self._link.call(frame, waits=waits, writes=operation.writes))

    async def _forward_stream(
        self, operation: Operation, args: list[Any]
    ) -> AsyncGenerator[Any, None]:
        """Asks for one item at a time, so none piles up. After a reconnection it starts afresh."""
        number = self._link.new_number()
        frame = {"op": codec.NEXT_ITEM, "on": [number, operation.name, args]}
        try:
            while items := self._result(
                await self._link.call(lambda: frame, waits=math.inf, writes=operation.writes)
            ):
                yield items[0]
        finally:
            self._link.tell({"forget": number})

    def _result(self, answer: Frame) -> Any:
        self._on_answer(answer)
        if "error" in answer:
            raise codec.error_of(answer["error"])
        return answer["result"]


class RemoteQueries(Proxy, Queries):
    pass


class RemoteOperator(Proxy, Operator):
    pass


class RemoteTasks(Proxy, Tasks):
    pass


class RemoteTurns(Proxy, Turns):
    pass


class RemoteMaintenance(Proxy, Maintenance):
    pass


class RemoteTokens(Proxy, Tokens):
    pass
