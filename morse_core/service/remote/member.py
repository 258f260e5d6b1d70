"""`interfaces.MemberOperations` on a server: what must be remembered here to carry on elsewhere."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from morse_core.config.settings import Settings
from morse_core.errors import UnreachableError
from morse_core.names import left
from morse_core.service.remote.link import Frame, Link
from morse_core.service.remote.proxy import Proxy
from morse_core.types.agents import Agent, Profile
from morse_core.types.mail import has_mail
from morse_core.types.sessions import MemberSpec, Standing

_KEPT_REMEMBERED = 8


class RemoteMember:
    def __init__(self, link: Link, settings: Settings, spec: MemberSpec) -> None:
        self._link, self._settings, self.spec = link, settings, spec
        self._own, self.operator, self.tasks = (
            Proxy(link, interface, self._target, self._update)
            for interface in ("participant", "operator", "tasks")
        )
        self.roster: dict[str, Agent] = {}
        self.is_closed = self.has_taken_mail = False
        self._standing: Standing | None = None
        self._loop_with: str | None = None
        self._kept: deque[int] = deque(maxlen=_KEPT_REMEMBERED)
        self._undecided: set[int] = set()

    @property
    def standing(self) -> Standing:
        return self._standing or Standing(None, self._settings.resolved(self.spec.name), 0)

    @property
    def holds_a_session(self) -> bool:
        is_resident = self.spec.kind != "command" and self._standing is not None
        return (is_resident or self.has_taken_mail) and not self.is_closed

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        operation = getattr(self._own, name)

        async def call(*args: object, **kwargs: Any) -> Any:
            if self.is_closed:
                raise left(self.standing.name)
            self.has_taken_mail |= "handover" in kwargs
            result = await operation(*args, **kwargs)
            if "handover" in kwargs and has_mail(result):
                self._undecided.add(kwargs["handover"])
            return result

        return call

    async def register(self, profile: Profile) -> None:
        await self.__getattr__("register")(profile)
        self.spec = self.spec._replace(profile=profile.over(self.spec.profile))

    async def leave(self) -> None:
        if self.spec.kind == "command":
            await self._own.leave()
        elif not self.is_closed:
            with suppress(UnreachableError):  # the server ends a session whose client has gone
                await self._own.leave()
            self.is_closed = True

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

    def _target(self) -> MemberSpec:
        return self.spec._replace(kept=tuple(self._kept), undecided=tuple(self._undecided))

    def _update(self, answer: Frame) -> None:
        if (standing := answer.get("standing")) and standing.room:
            self._standing = standing
        self.roster.update((agent.name, agent) for agent in answer.get("roster", ()))
        self._loop_with = answer.get("loop") or self._loop_with


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
