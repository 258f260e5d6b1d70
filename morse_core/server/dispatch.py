"""Does one client's operations on its room, as its token allows."""

from collections.abc import Awaitable, Callable
from types import AsyncGeneratorType
from typing import Any

from morse_core import limits, names
from morse_core.errors import InputError, RefusedError
from morse_core.server import admission, arguments, permissions
from morse_core.service.direct.member import DirectMember
from morse_core.service.direct.requester import current_request
from morse_core.service.direct.room import DirectRoom
from morse_core.text import one_line
from morse_core.types.sessions import MemberSpec
from morse_core.types.tokens import Token

Frame = dict[str, Any]
Name = tuple[str, str]
"""The keys of a room and of an agent."""
_STREAMS = ("room.changes", "maintenance.carry_out")


class Dispatcher:
    def __init__(
        self, room: DirectRoom, token: Token, before_holding: Callable[[Name], Awaitable[None]]
    ) -> None:
        self._room, self._token, self._before_holding = room, token, before_holding
        self._members: dict[int, DirectMember] = {}
        self._streams: dict[int, AsyncGeneratorType[object, None]] = {}
        self._wakers: dict[str, Any] = {}

    async def perform(self, frame: Frame, answer: Frame) -> object:
        """Adds to `answer` how the caller stands, whether or not the operation succeeds."""
        operation, target = arguments.typed(str, frame.get("op")), frame.get("on")
        if operation == "stream.next":
            return await self._next(*arguments.typed(tuple[int, str, list[Any]], target))
        permissions.check(self._token, operation)
        interface, _, name = operation.partition(".")
        if operation in _STREAMS or interface == "http":
            raise InputError(f"{operation} is not a call.")
        given = arguments.checked(operation, frame.get("args", []), frame.get("kwargs", {}))
        if operation == "room.close":
            await self.end("went offline" if given.get("vanished") else "left")
            return None
        if operation == "room.check_name":
            given["last_launch"] = None  # a process id of the client's means nothing here
        if interface not in ("participant", "operator", "tasks"):
            return await getattr(self._interface(interface, target), name)(**given)
        member = self._member(arguments.typed(MemberSpec, target))
        if member.standing.room is None and (
            member.session.kind == "holder" or "handover" in given
        ):
            await self._before_holding(self._name_of(member))
        try:
            own = member if interface == "participant" else getattr(member, interface)
            return await getattr(own, name)(**given)
        finally:
            # The client keeps the roster, or each of a thousand would have a copy here.
            roster, member.session.roster = list(member.roster.values()), {}
            news = {"roster": roster, "loop": member.take_loop()}
            answer |= {"standing": member.standing} | {k: v for k, v in news.items() if v}

    def settle(self, number: int, handover: int, arrived: bool) -> None:
        if member := self._members.get(number):
            member.settle(handover, arrived)

    async def forget(self, number: int) -> None:
        if member := self._members.pop(number, None):
            await member.session.close()
        if (stream := self._streams.pop(number, None)) and not stream.ag_running:
            await stream.aclose()

    async def close_streams(self) -> None:
        for number in list(self._streams):
            await self.forget(number)

    async def end(self, how: str) -> None:
        await self._room.connection.end(self._room.requester.sessions, how=how)

    @property
    def has_sessions(self) -> bool:
        return any(session.is_recorded for session in self._room.requester.sessions)

    def detach(self) -> None:
        """The client may be back on another link, whose sessions these must not take over again."""
        for member in self._members.values():
            member.session.detach()

    def holds(self, name: Name) -> bool:
        holders = (member for member in self._members.values() if member.session.is_recorded)
        return name in map(self._name_of, holders)

    def _name_of(self, member: DirectMember) -> Name:
        return names.key(self._room.given_name), names.key(member.standing.name)

    def _interface(self, interface: str, target: object) -> object:
        if interface != "turns":
            return self._room if interface == "room" else getattr(self._room, interface)
        name, subagent = arguments.typed(tuple[str, str | None], target)
        name = self._name(name)
        if subagent is not None:
            return self._room.turns(name, one_line(subagent, limits.LINE_CHARS))
        if name not in self._wakers:  # it remembers its waker across a failure of the store
            self._check_count()
            self._wakers[name] = self._room.turns(name)
        return self._wakers[name]

    def _member(self, spec: MemberSpec) -> DirectMember:
        if spec.number not in self._members:
            self._members = {n: m for n, m in self._members.items() if not m.is_closed}
            self._check_count()
            if spec.kind == "dashboard" and not self._token.is_person:
                raise RefusedError("The dashboard needs a person's token. Log in with yours.")
            name = spec.name if self._token.is_person else self._token.name
            spec = spec._replace(name=name, profile=arguments.checked_profile(spec.profile))
            self._members[spec.number] = self._room.member(spec)
        return self._members[spec.number]

    async def _next(self, number: int, operation: str, args: list[Any]) -> list[object]:
        """The stream's next item, in a list that is empty at its end."""
        permissions.check(self._token, operation)
        if operation not in _STREAMS:
            raise InputError(f"{operation} is not a stream.")
        if number not in self._streams:
            self._check_count()
            interface, _, name = operation.partition(".")
            start = getattr(self._interface(interface, None), name)
            self._streams[number] = start(**arguments.checked(operation, args, {}))
        if self._streams[number].ag_running:
            raise InputError("The stream's next item has been asked for already.")
        if request := current_request.get():  # a stream that starts afresh is the same request
            client = request.key.rpartition(" ")[0]
            current_request.set(request._replace(key=f"{client} stream {number}"))
        try:
            return [await anext(self._streams[number])]
        except StopAsyncIteration:
            return []

    def _name(self, asked: str) -> str:
        return asked if self._token.is_person else self._token.name

    def _check_count(self) -> None:
        if len(self._members) + len(self._streams) + len(self._wakers) >= admission.MEMBERS:
            raise RefusedError(f"The limit is {admission.MEMBERS:,} members on one connection.")
