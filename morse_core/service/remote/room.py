"""A room behind a server."""

import asyncio
import itertools
import os
from collections import ChainMap
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, cast

from morse_core import names
from morse_core.config.location import Location, locate
from morse_core.config.settings import SHARED_WITH_A_SERVER, Settings
from morse_core.errors import MorseError, StoreError
from morse_core.service import credentials, procedures
from morse_core.service.credentials import Login
from morse_core.service.remote.link import Frame, Link
from morse_core.service.remote.member import RemoteMember
from morse_core.service.remote.proxy import Proxy
from morse_core.system import clock
from morse_core.types.agents import Profile
from morse_core.types.sessions import MemberSpec, Process
from morse_core.types.upkeep import Deleted, Plan

if TYPE_CHECKING:
    from morse_core.service.interfaces import Maintenance, MemberOperations, Queries, Tokens, Turns

_RETRY_SECONDS = 1.0
_CLOSE_SECONDS = 1.0


class RemoteRoom:
    def __init__(self, settings: Settings, location: Location, login: Login) -> None:
        self._given, self._location, self._login = settings, location, login
        self._token = login.token
        self._by_token: dict[str, str] = {}
        self.settings = Settings(ChainMap(self._by_token, cast(dict[str, str], settings.environ)))
        """Once the link is up, it has the name that the token fixes."""
        self.url, self.given_name = login.url, location.name
        self._link = Link(login.url, self, settings.get("MORSE_CA_FILE"))
        self.queries = cast("Queries", Proxy(self._link, "queries"))
        self.tokens = cast("Tokens", Proxy(self._link, "tokens"))
        self.maintenance = cast("Maintenance", _Maintenance(self._link, self))
        self._room = Proxy(self._link, "room")
        self._numbers = itertools.count(1)
        self._members: list[RemoteMember] = []
        self._acting: dict[tuple[str, bool], RemoteMember] = {}
        self._rejoining: asyncio.Task[None] | None = None

    @property
    def path(self) -> Path:
        return self.settings.home / "servers" / credentials.digest(self.url)[:16]

    def turns(self, name: str, subagent: str | None = None) -> "Turns":
        target = [names.agent_name(name), subagent]
        return cast("Turns", Proxy(self._link, "turns", lambda: target))

    async def join(
        self, name: str, profile: Profile, *, follow_roster: bool = False
    ) -> "MemberOperations":
        name = self.settings.checked_agent(name)
        joined = self._member(MemberSpec(0, "holder", name, profile, follow_roster))
        try:
            await joined.open()
        except BaseException:
            joined.is_closed = True
            self._link.tell({"forget": joined.spec.number})
            raise
        return cast("MemberOperations", joined)

    def act_as(self, name: str | None, *, typed: bool = False) -> "MemberOperations":
        resolved = self.settings.resolved(name)
        found = self._acting.get((names.key(resolved), typed))
        if found is None or found.is_closed:
            given = None if self.settings.is_operator(resolved) else resolved
            spec = MemberSpec(0, "command", given, self.settings.profile_of(resolved), typed=typed)
            found = self._acting[names.key(resolved), typed] = self._member(spec)
        return cast("MemberOperations", found)

    def watch(self) -> "MemberOperations":
        spec = MemberSpec(0, "dashboard", None, Profile(), typed=True)
        return cast("MemberOperations", self._member(spec))

    def marker(self, room: str, name: str) -> Path:
        """Only the server knows whether a hook has work, so this is a path that always exists."""
        return Path(os.devnull)

    async def sign_in(self) -> None:
        if not self._link.is_up:
            await self._link.call(None, waits=0, writes=False)

    async def name(self) -> str:
        return str(await self._room.name())

    def own_token(self, name: str) -> str | None:
        is_theirs = names.key(self._by_token.get("MORSE_AGENT", "")) == names.key(name)
        return self._token if is_theirs else None

    async def check_name(self, name: str, last_launch: Process | None, *, make_room: bool) -> str:
        from morse_core.system.processes import is_running

        is_other = last_launch and last_launch.pid != os.getpid() and is_running(*last_launch)
        if last_launch and is_other:
            raise names.with_remedy(names.taken(name, f"pid {last_launch.pid}"), is_fixed=False)
        return str(await self._room.check_name(name, None, make_room=make_room))

    async def changes(self) -> AsyncGenerator[None, None]:
        """While the server is away it goes on giving hints, so that a query can say so."""
        while True:
            yield
            with suppress(MorseError):
                async for _ in self.stream("room.changes"):
                    yield
            await asyncio.sleep(_RETRY_SECONDS)

    async def stream(self, operation: str, *args: object) -> AsyncGenerator[Any, None]:
        """Each item is asked for, so none piles up. After a reconnection it starts afresh."""
        number = next(self._numbers)
        items = Proxy(self._link, "stream", lambda: [number, operation, [*args]])
        try:
            while found := await items.next():
                yield found[0]
        finally:
            self._link.tell({"forget": number})

    def other(self, room: str) -> "RemoteRoom":
        return RemoteRoom(self._given, locate(room), self._login)

    def prepare_to_exit(self, seconds: float) -> None:
        self._link.hurry(seconds)

    async def close(self, *, patience: float | None = None, vanished: bool = False) -> None:
        if self._rejoining:
            self._rejoining.cancel()
        try:
            if self._link.is_up and any(member.holds_a_session for member in self._members):
                with suppress(MorseError, TimeoutError):
                    closing = self._room.close(vanished=vanished)
                    await asyncio.wait_for(closing, (patience or 0) + _CLOSE_SECONDS)
        finally:
            for member in self._members:
                member.is_closed = True
            await self._link.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        await self.close()

    # What the link asks of its owner

    async def token(self, *, renew: bool) -> str:
        folder, agent = self._login.saved_in, self._given.agent
        if folder is None or agent is None:
            return self._login.token
        file = folder / credentials.digest(f"{names.key(self.given_name)}/{names.key(agent)}")[:32]
        if renew or not file.exists():
            login = self._login._replace(saved_in=None)
            anonymous = Settings({"MORSE_CA_FILE": self._given.get("MORSE_CA_FILE") or ""})
            async with RemoteRoom(anonymous, self._location, login) as as_person:
                await as_person.sign_in()
                if as_person.settings.agent:  # the login is an agent's already
                    return self._login.token
                purpose = f"login {credentials.digest(f'{os.uname().nodename} {folder}')[:16]}"
                secret, _ = await procedures.issue_token(as_person, agent, purpose=purpose)
            credentials.write_secret(file, secret)
        self._token = file.read_text(encoding="utf-8")
        return self._token

    def hello(self) -> Frame:
        shared = {name: self._given.get(name) for name in SHARED_WITH_A_SERVER}
        return {"room": self.given_name, "environ": {k: v for k, v in shared.items() if v}}

    def welcomed(self, welcome: Frame) -> None:
        clock.follow_server(welcome["now"])
        self._by_token["MORSE_OPERATOR" if welcome["is_person"] else "MORSE_AGENT"] = welcome[
            "name"
        ]

    def dropped(self) -> None:
        if self._rejoining:
            self._rejoining.cancel()
        self._rejoining = asyncio.create_task(self._rejoin())

    async def _rejoin(self) -> None:
        """A member between calls takes its name back, as a call of its own would."""
        for member in self._members:
            while member.holds_a_session and not await _has_answered(member):
                await asyncio.sleep(_RETRY_SECONDS)

    def _member(self, spec: MemberSpec) -> RemoteMember:
        made = RemoteMember(self._link, self.settings, spec._replace(number=next(self._numbers)))
        self._members = [*(member for member in self._members if not member.is_closed), made]
        return made


class _Maintenance(Proxy):
    def __init__(self, link: Link, room: RemoteRoom) -> None:
        super().__init__(link, "maintenance")
        self._room = room

    def carry_out(self, plan: Plan) -> AsyncGenerator[Deleted, None]:
        return self._room.stream("maintenance.carry_out", plan)


async def _has_answered(member: RemoteMember) -> bool:
    """A refusal is an answer too, and the member's next call is told of it."""
    try:
        await member.open()
    except MorseError as error:
        return not isinstance(error, StoreError)
    return True
