"""Does the operations that one client asks for, on its room and as its token allows."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from types import AsyncGeneratorType
from typing import Any

from morse_core import limits, names
from morse_core.errors import InputError, NameTakenError, RefusedError
from morse_core.server import admission, arguments, permissions
from morse_core.service import codec
from morse_core.service.direct.member import DirectMember
from morse_core.service.direct.retries import Request, current_request
from morse_core.service.direct.room import DirectRoom
from morse_core.service.interfaces import MemberOperations, Operator, Tasks, Turns
from morse_core.service.operations import OPERATIONS, Duration, Interface, Operation
from morse_core.text import one_line
from morse_core.types.agents import Profile
from morse_core.types.sessions import MemberSpec
from morse_core.types.tokens import Token

Frame = dict[str, Any]
Name = tuple[str, str]
"""The keys of a room and of an agent."""

SECOND_TRY_SECONDS = 0.1
"""How long a call for a name that is held waits, before it is tried for the last time."""
_REMEMBERED_SECONDS = 120
"""How long a write's result is kept: well past the time for which a client repeats a call."""
_LONGEST_PARK_SECONDS = 10**6
_OF_A_MEMBER = (MemberOperations.wire_name, Operator.wire_name, Tasks.wire_name)


class Dispatcher:
    """Holds one client's members, streams and wakers, and routes each call to the right one.

    `before_holding` is awaited before a member first takes a name or its mail.
    """

    def __init__(
        self,
        room: DirectRoom,
        client_id: str,
        token: Token,
        before_holding: Callable[[Name], Awaitable[None]],
    ) -> None:
        self._room, self._client_id, self._token = room, client_id, token
        self._before_holding = before_holding
        self._members: dict[int, DirectMember] = {}
        self._streams: dict[int, AsyncGeneratorType[object, None]] = {}
        self._wakers: dict[str, Turns] = {}

    async def perform(self, frame: Frame, answer: Frame) -> object:
        """Does a frame's operation, and returns its result.

        For a member's operation it also adds the member's news to `answer`, even on a failure.
        """
        name, target = arguments.typed(str, frame.get("op")), frame.get("on")
        if name == codec.NEXT_ITEM:
            return await self._next_item(*arguments.typed(tuple[int, str, list[Any]], target))
        operation = self._allowed(name)
        if operation.streams:
            raise InputError(f"{name} is not a call.")
        given = arguments.checked(operation, frame.get("args", []), frame.get("kwargs", {}))
        given |= {k: self._truthful(v) for k, v in given.items() if isinstance(v, Profile)}
        parks_for = given["seconds"] if operation.lasts is Duration.PARK else 0
        self._begin_request(str(frame["id"]), parks_for)
        if operation.interface in _OF_A_MEMBER:
            return await self._as_member(
                operation, arguments.typed(MemberSpec, target), given, answer
            )
        return await _method(self._interface(operation, target), operation)(**given)

    def settle(self, number: int, handover: int, arrived: bool) -> None:
        """Passes on a client's word on whether a member's mail arrived."""
        if member := self._members.get(number):
            member.settle(handover, arrived)

    async def forget(self, number: int) -> None:
        """Closes the member or the stream that has this number."""
        if member := self._members.pop(number, None):
            await member.session.close()
        if (stream := self._streams.pop(number, None)) and not stream.ag_running:
            await stream.aclose()

    async def close_streams(self) -> None:
        for number in list(self._streams):
            await self.forget(number)

    async def end_sessions(self, *, vanished: bool) -> None:
        await self._room.close(vanished=vanished)

    @property
    def room_name(self) -> str:
        return self._room.given_name

    @property
    def has_sessions(self) -> bool:
        return any(session.is_recorded for session in self._room.requester.sessions)

    def detach(self) -> None:
        """Stops the members from writing by themselves, since the client may be on a new link."""
        for member in self._members.values():
            member.session.detach()

    def holds(self, name: Name) -> bool:
        """Returns whether one of the client's members has a session under that name."""
        holders = (member for member in self._members.values() if member.session.is_recorded)
        return name in map(self._name_of, holders)

    def _allowed(self, name: str) -> Operation:
        if name not in OPERATIONS:
            raise RefusedError("The server has no such operation. Upgrade the server.")
        permissions.check(self._token, OPERATIONS[name].access)
        return OPERATIONS[name]

    def _begin_request(self, label: str, parks_for: float = 0) -> None:
        """Names the work that follows, so that it takes effect once however often it is sent."""
        extra = parks_for if 0 <= parks_for < _LONGEST_PARK_SECONDS else 0
        key = f"{self._client_id} {label}"
        current_request.set(Request(key, self._room.given_name, _REMEMBERED_SECONDS + extra))

    async def _as_member(
        self, operation: Operation, spec: MemberSpec, given: dict[str, Any], answer: Frame
    ) -> object:
        member = self._member(spec)
        own = _among((member, member.operator, member.tasks), operation)
        call = partial(_method(own, operation), **given)
        is_first_call = member.standing.room is None
        try:
            if is_first_call and (member.session.kind == "holder" or operation.takes_mail):
                return await self._take_name(member, call)
            return await call()
        finally:
            # The client keeps the roster, or each of a thousand would have a copy here.
            roster, member.session.roster = list(member.roster.values()), {}
            news = {"roster": roster, "loop": member.take_loop()}
            answer |= {"standing": member.standing} | {k: v for k, v in news.items() if v}

    async def _take_name(
        self, member: DirectMember, call: Callable[[], Awaitable[object]]
    ) -> object:
        """Makes a member's first call, and tries once more if another client holds the name.

        The holder may have just died: its closed link can be noticed later than this call.
        """
        await self._before_holding(self._name_of(member))
        try:
            return await call()
        except NameTakenError:
            if member.standing.room is not None:  # it did join, so part of the call took effect
                raise
        await asyncio.sleep(SECOND_TRY_SECONDS)
        await self._before_holding(self._name_of(member))
        return await call()

    def _interface(self, operation: Operation, target: object) -> Interface:
        if operation.interface == Turns.wire_name:
            return self._turns(*arguments.typed(tuple[str, str | None], target))
        room = self._room
        return _among((room, room.queries, room.maintenance, room.tokens), operation)

    def _turns(self, asked_for: str, subagent: str | None) -> Turns:
        name = asked_for if self._token.is_person else self._token.name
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
            profile = self._truthful(arguments.checked_profile(spec.profile))
            spec = spec._replace(name=name, profile=profile)
            self._members[spec.number] = self._room.member(spec)
        return self._members[spec.number]

    def _truthful(self, profile: Profile) -> Profile:
        """Returns the profile with an agent's `started_by` taken from its token, not its word."""
        if self._token.is_person or not (profile.started_by or self._token.helper_of):
            return profile
        return profile._replace(started_by=self._token.helper_of or self._token.issued_by or "")

    async def _next_item(self, number: int, name: str, args: list[Any]) -> list[object]:
        """Returns a stream's next item, in a list that is empty at the stream's end."""
        operation = self._allowed(name)
        if not operation.streams:
            raise InputError(f"{name} is not a stream.")
        if number not in self._streams:
            self._check_count()
            start = _method(self._interface(operation, None), operation)
            self._streams[number] = start(**arguments.checked(operation, args, {}))
        if self._streams[number].ag_running:
            raise InputError("The stream's next item has been asked for already.")
        self._begin_request(f"stream {number}")  # a stream that starts afresh is the same request
        try:
            return [await anext(self._streams[number])]
        except StopAsyncIteration:
            return []

    def _name_of(self, member: DirectMember) -> Name:
        return names.key(self._room.given_name), names.key(member.standing.name)

    def _check_count(self) -> None:
        if len(self._members) + len(self._streams) + len(self._wakers) >= admission.MEMBERS:
            raise RefusedError(f"The limit is {admission.MEMBERS:,} members on one connection.")


def _among(interfaces: tuple[Interface, ...], operation: Operation) -> Interface:
    return next(one for one in interfaces if one.wire_name == operation.interface)


def _method(implementation: Interface, operation: Operation) -> Any:
    return getattr(implementation, operation.method.__name__)
