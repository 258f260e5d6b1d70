"""Implements `interfaces.MemberOperations` through a server."""

import asyncio
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from morse_core.config.settings import Settings
from morse_core.errors import UnreachableError
from morse_core.names import left
from morse_core.service.interfaces import MemberOperations
from morse_core.service.operations import Operation
from morse_core.service.remote.link import Frame, Link
from morse_core.service.remote.proxy import Proxy, RemoteOperator, RemoteTasks
from morse_core.types.agents import Agent, Profile
from morse_core.types.mail import has_mail
from morse_core.types.sessions import MemberSpec, Standing

_KEPT_REMEMBERED = 8


class RemoteMember(Proxy, MemberOperations):
    """Each call describes the member in full, so that any server can carry on from it."""

    def __init__(self, link: Link, settings: Settings, spec: MemberSpec) -> None:
        super().__init__(link, self._describe, self._take_news)
        self._settings, self.spec = settings, spec
        self.operator = RemoteOperator(link, self._describe, self._take_news)
        self.tasks = RemoteTasks(link, self._describe, self._take_news)
        self._roster: dict[str, Agent] = {}
        self._is_closed = self._has_taken_mail = False
        self._standing: Standing | None = None
        self._loop_with: str | None = None
        self._kept: deque[int] = deque(maxlen=_KEPT_REMEMBERED)
        self._undecided: set[int] = set()

    @property
    def standing(self) -> Standing:
        return self._standing or Standing(None, self._settings.resolved(self.spec.name), 0)

    @property
    def roster(self) -> Mapping[str, Agent]:
        return self._roster

    @property
    def is_closed(self) -> bool:
        return self._is_closed

    @property
    def holds_a_session(self) -> bool:
        """Whether the server has a session for the member, which a reconnection must take back."""
        is_resident = self.spec.kind != "command" and self._standing is not None
        return (is_resident or self._has_taken_mail) and not self._is_closed

    def mark_closed(self) -> None:
        self._is_closed = True

    async def register(self, profile: Profile) -> None:
        await super().register(profile)
        self.spec = self.spec._replace(profile=profile.over(self.spec.profile))

    async def leave(self) -> None:
        if self.spec.kind == "command":
            await super().leave()
        elif not self._is_closed:
            with suppress(UnreachableError):  # the server ends a session whose client has gone
                await super().leave()
            self.mark_closed()

    def take_loop(self) -> str | None:
        other, self._loop_with = self._loop_with, None
        return other

    def settle(self, handover: int, arrived: bool) -> None:
        def tell() -> None:
            self._undecided.discard(handover)
            self._kept += [handover] if arrived else []
            self._link.tell({"settle": [self.spec.number, handover, arrived]})

        loop = self._link.loop
        if loop is None or loop.is_closed():
            return
        if _running_loop() is loop:  # at once, so that it goes ahead of the next call
            tell()
        else:
            loop.call_soon_threadsafe(tell)

    async def _forward(self, operation: Operation, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if self._is_closed:
            raise left(self.standing.name)
        self._has_taken_mail |= operation.takes_mail
        result = await super()._forward(operation, args, kwargs)
        if operation.takes_mail and has_mail(result):
            self._undecided.add(kwargs["handover"])
        return result

    def _describe(self) -> MemberSpec:
        return self.spec._replace(kept=tuple(self._kept), undecided=tuple(self._undecided))

    def _take_news(self, answer: Frame) -> None:
        if (standing := answer.get("standing")) and standing.room:
            self._standing = standing
        self._roster.update((agent.name, agent) for agent in answer.get("roster", ()))
        self._loop_with = answer.get("loop") or self._loop_with


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
