"""Implements `interfaces.Room` through a server."""

import asyncio
import os
from collections import ChainMap
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import cast

from morse_core import names
from morse_core.config.location import Location, locate
from morse_core.config.settings import SHARED_WITH_A_SERVER, Settings
from morse_core.errors import MorseError, StoreError
from morse_core.service import credentials, procedures
from morse_core.service.credentials import Login
from morse_core.service.interfaces import (
    MemberOperations,
    Room,
    Turns,
)
from morse_core.service.remote import addresses
from morse_core.service.remote.link import Frame, Link
from morse_core.service.remote.member import RemoteMember
from morse_core.service.remote.proxy import (
    Proxy,
    RemoteMaintenance,
    RemoteQueries,
    RemoteTokens,
    RemoteTurns,
)
from morse_core.system import clock
from morse_core.types.agents import Profile
from morse_core.types.sessions import MemberSpec, Process

_RETRY_SECONDS = 1.0
_CLOSE_SECONDS = 1.0


class RemoteRoom(Proxy, Room):
    def __init__(self, settings: Settings, location: Location, login: Login) -> None:
        super().__init__(Link(login.url, self, settings.get("MORSE_CA_FILE")))
        self._given, self._location, self._login = settings, location, login
        self._token = login.token
        self._by_token: dict[str, str] = {}
        # Once the link is up, these settings have the name that the token fixes.
        self.settings = Settings(ChainMap(self._by_token, cast(dict[str, str], settings.environ)))
        self.url, self.given_name = login.url, location.name
        self._members: list[RemoteMember] = []
        self._acting: dict[tuple[str, bool], RemoteMember] = {}
        self._rejoining: asyncio.Task[None] | None = None

    @property
    def queries(self) -> RemoteQueries:
        return RemoteQueries(self._link)

    @property
    def maintenance(self) -> RemoteMaintenance:
        return RemoteMaintenance(self._link)

    @property
    def tokens(self) -> RemoteTokens:
        return RemoteTokens(self._link)

    @property
    def path(self) -> Path:
        return addresses.place(self.settings.home, self._login.url)

    def turns(self, name: str, subagent: str | None = None) -> Turns:
        target = [names.agent_name(name), subagent]
        return RemoteTurns(self._link, lambda: target)

    async def join(
        self, name: str, profile: Profile, *, follow_roster: bool = False
    ) -> MemberOperations:
        name = self.settings.checked_agent(name)
        joined = self._member(MemberSpec(0, "holder", name, profile, follow_roster))
        try:
            await joined.open()
        except BaseException:
            joined.mark_closed()
            self._link.tell({"forget": joined.spec.number})
            raise
        return joined

    def act_as(self, name: str | None, *, typed: bool = False) -> MemberOperations:
        resolved = self.settings.resolved(name)
        found = self._acting.get((names.key(resolved), typed))
        if found is None or found.is_closed:
            given = None if self.settings.is_operator(resolved) else resolved
            spec = MemberSpec(0, "command", given, self.settings.profile_of(resolved), typed=typed)
            found = self._acting[names.key(resolved), typed] = self._member(spec)
        return found

    def watch(self) -> MemberOperations:
        spec = MemberSpec(0, "dashboard", None, Profile(), typed=True)
        return self._member(spec)

    def marker(self, room: str, name: str) -> Path:
        """Returns a path that always exists, since only the server knows if a hook has work."""
        return Path(os.devnull)

    async def sign_in(self) -> None:
        if not self._link.is_up:
            await self._link.call(None, waits=0, writes=False)

    def own_token(self, name: str) -> str | None:
        is_theirs = names.key(self._by_token.get("MORSE_AGENT", "")) == names.key(name)
        return self._token if is_theirs else None

    async def check_name(self, name: str, last_launch: Process | None, *, make_room: bool) -> str:
        if launch := procedures.still_running(last_launch):
            raise names.with_remedy(names.taken(name, f"pid {launch.pid}"), is_fixed=False)
        return await super().check_name(name, None, make_room=make_room)

    async def changes(self) -> AsyncGenerator[None, None]:
        """Goes on yielding while the server is away, so that a query can fail and say so."""
        while True:
            yield
            with suppress(MorseError):
                async for _ in super().changes():
                    yield
            await asyncio.sleep(_RETRY_SECONDS)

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
                    closing = super().close(vanished=vanished)
                    await asyncio.wait_for(closing, (patience or 0) + _CLOSE_SECONDS)
        finally:
            for member in self._members:
                member.mark_closed()
            await self._link.close()

    # What the link asks of its owner

    async def token(self, *, renew: bool) -> str:
        """Returns the login's token or, for a named agent, its own token got with a saved login."""
        folder, agent = self._login.saved_in, self._given.agent
        if folder is None or agent is None:
            return self._login.token
        file = folder / credentials.digest(f"{names.key(self.given_name)}/{names.key(agent)}")[:32]
        if renew or not file.exists():
            login = self._login._replace(saved_in=None)
            kept = {"MORSE_CA_FILE": self._given.get("MORSE_CA_FILE") or ""}
            anonymous = Settings(kept | {"MORSE_HOME": str(self._given.home)})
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
        if store_id := welcome.get("store"):
            addresses.remember(self.settings.home, self._login.url, store_id)
        self._by_token["MORSE_OPERATOR" if welcome["is_person"] else "MORSE_AGENT"] = welcome[
            "name"
        ]

    def dropped(self) -> None:
        if self._rejoining:
            self._rejoining.cancel()
        self._rejoining = asyncio.create_task(self._rejoin())

    async def _rejoin(self) -> None:
        """Takes back each member's name after a reconnection, without waiting for its next call."""
        for member in self._members:
            while member.holds_a_session and not await _has_answered(member):
                await asyncio.sleep(_RETRY_SECONDS)

    def _member(self, spec: MemberSpec) -> RemoteMember:
        made = RemoteMember(
            self._link, self.settings, spec._replace(number=self._link.new_number())
        )
        self._members = [*(member for member in self._members if not member.is_closed), made]
        return made


async def _has_answered(member: RemoteMember) -> bool:
    """Tries to join again, and returns whether the server answered, even with a refusal."""
    try:
        await member.open()
    except MorseError as error:
        return not isinstance(error, StoreError)
    return True
