"""Implements `interfaces.Room` on the store."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from morse_core import names
from morse_core.config.location import Location, locate
from morse_core.config.settings import DatabaseUrl, Settings
from morse_core.errors import NameTakenError, StoreError
from morse_core.service.direct.connection import BRIEF_PATIENCE_SECONDS, Connection
from morse_core.service.direct.requester import Requester
from morse_core.service.direct.session import MemberSession, Session
from morse_core.service.direct.turns import DirectTurns
from morse_core.service.interfaces import (
    Maintenance,
    MemberOperations,
    Queries,
    Room,
    Tokens,
    Turns,
)
from morse_core.service.procedures import still_running
from morse_core.store import rooms
from morse_core.store.engines import choice
from morse_core.store.engines.interface import ProgressCallback
from morse_core.store.members import sessions
from morse_core.store.transaction import Transaction
from morse_core.system.clock import Clock
from morse_core.types.agents import Profile
from morse_core.types.sessions import MemberSpec, Process

if TYPE_CHECKING:
    from morse_core.service.direct.member import DirectMember


class DirectRoom(Room):
    """Implements `Room`. A hook needs only `turns`, so each other part is imported on first use."""

    def __init__(self, requester: Requester) -> None:
        self.requester, self.connection = requester, requester.connection
        self.settings, self.url = requester.settings, None
        self.given_name = self.connection.location.name
        self._acting: dict[tuple[str, bool], MemberOperations] = {}

    @classmethod
    def at(
        cls,
        settings: Settings,
        location: Location,
        store: Path | DatabaseUrl,
        clock: Clock,
        on_upgrade: ProgressCallback | None,
    ) -> Self:
        """Returns a room of the store, with a connection of its own."""
        database = choice.for_store(store, clock, on_upgrade)
        return cls(Requester(Connection(location, database), settings))

    @property
    def path(self) -> Path:
        return self.connection.database.path

    @cached_property
    def queries(self) -> Queries:
        from morse_core.service.direct.queries import DirectQueries  # noqa: PLC0415

        return DirectQueries(self.requester)

    @cached_property
    def tokens(self) -> Tokens:
        from morse_core.service.direct.tokens import DirectTokens  # noqa: PLC0415

        return DirectTokens(self.requester)

    @cached_property
    def maintenance(self) -> Maintenance:
        from morse_core.service.direct.maintenance import DirectMaintenance  # noqa: PLC0415

        return DirectMaintenance(self.connection)

    def turns(self, name: str, subagent: str | None = None) -> Turns:
        return DirectTurns(self.requester, names.agent_name(name), subagent)

    async def join(
        self, name: str, profile: Profile, *, follow_roster: bool = False
    ) -> MemberOperations:
        remote = self.requester.remote
        kind: Literal["command", "holder"] = (
            "command" if remote and remote.yields_name else "holder"
        )
        name = self.settings.checked_agent(name)
        joined = self.member(MemberSpec(0, kind, name, profile, follow_roster))
        try:
            await joined.open()
        except BaseException:
            await joined.session.close(BRIEF_PATIENCE_SECONDS)
            raise
        return joined

    def act_as(self, name: str | None, *, typed: bool = False) -> MemberOperations:
        name = self.settings.resolved(name)
        found = self._acting.get((names.key(name), typed))
        if found is None or found.is_closed:
            spec = MemberSpec(0, "command", name, self.settings.profile_of(name), typed=typed)
            found = self._acting[names.key(name), typed] = self.member(spec)
        return found

    def watch(self) -> MemberOperations:
        return self.member(MemberSpec(0, "dashboard", None, Profile(), typed=True))

    def member(self, spec: MemberSpec) -> "DirectMember":
        """Returns the member that `spec` describes. It joins with its first call."""
        from morse_core.service.direct.member import DirectMember  # noqa: PLC0415

        name = self.settings.resolved(None if spec.kind == "dashboard" else spec.name)
        name = self.settings.checked_agent(name) if spec.kind == "holder" else name
        same = None
        if remote := self.requester.remote:
            client = f"{remote.id} {spec.number} {names.key(name)}"
            same = sessions.RemoteSession(
                client, remote.host, remote.pid, remote.link, spec.kept, spec.undecided
            )
        session = MemberSession(
            self.requester,
            spec.kind,
            name,
            spec.profile,
            follow_roster=spec.follow_roster,
            typed=spec.typed,
            remote=same,
        )
        return DirectMember(session)

    def marker(self, room: str, name: str) -> Path:
        return self.connection.database.marker(room, name)

    async def sign_in(self) -> None:
        """Does nothing, since whoever can open the store needs no token."""

    async def name(self) -> str:
        return await self.connection.room_name()

    def own_token(self, name: str) -> str | None:
        return None

    async def check_name(self, name: str, last_launch: Process | None, *, make_room: bool) -> str:
        name, location = self.settings.checked_agent(name), self.connection.location
        # A remote client's process id means nothing here, so the client checks that itself.
        launch = None if self.requester.remote else still_running(last_launch)
        if not (make_room or launch or self.connection.database.exists()):
            return location.name

        def check(tx: Transaction) -> str:
            room = (rooms.enter if make_room else rooms.find)(tx, location)
            asker = self.requester.remote.host if self.requester.remote else None
            sessions.check_name_is_free(tx, room.id, name, launch, asker=asker)
            return room.name

        try:
            return await self.connection.run(check)
        except NameTakenError as error:
            raise names.with_remedy(error, is_fixed=False) from None

    async def changes(self) -> AsyncGenerator[None, None]:
        session = Session(self.requester, "follower", "The watcher")
        key, database, generation = session.key, self.connection.database, 0
        try:
            with self.connection.bell.listening(key.session_id) as rung:
                while not session.is_closed:
                    rung.clear()
                    if not generation or generation != database.generation:
                        with suppress(StoreError):  # until that works, the poll gives the hints
                            await session.run(
                                lambda tx: sessions.ensure_open(tx, key, None),
                                BRIEF_PATIENCE_SECONDS,
                            )
                            generation = database.generation
                    yield
                    await rung.wait()
        finally:
            await session.close(BRIEF_PATIENCE_SECONDS)

    def other(self, room: str) -> "DirectRoom":
        connection = Connection(locate(room), self.connection.database.another())
        return DirectRoom(Requester(connection, self.settings))

    def prepare_to_exit(self, seconds: float) -> None:
        self.connection.is_exiting = True
        self.connection.database.hurry(seconds)

    async def close(self, *, patience: float | None = None, vanished: bool = False) -> None:
        how = "went offline" if vanished else "left"
        if self.requester.remote:  # the server's other clients share the connection
            await self.connection.end(self.requester.sessions, how=how)
        else:
            await self.connection.close(patience, how=how)

    async def __aenter__(self) -> Self:
        self.connection.will_be_closed = True
        return self
