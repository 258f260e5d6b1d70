"""Holds what a server's clients share: one engine, and a connection for each room."""

from collections.abc import Collection, Mapping
from pathlib import Path

from morse_core import names
from morse_core.config.location import Location
from morse_core.config.settings import SHARED_WITH_A_SERVER, DatabaseUrl, Settings
from morse_core.service.direct.connection import BRIEF_PATIENCE_SECONDS, Connection
from morse_core.service.direct.requester import RemoteClient, Requester
from morse_core.service.direct.room import DirectRoom
from morse_core.store.access import tokens
from morse_core.store.attention import parks
from morse_core.store.engines import choice
from morse_core.store.engines.interface import ProgressCallback
from morse_core.store.members import agents
from morse_core.store.transaction import Row, Transaction
from morse_core.system.clock import Clock
from morse_core.types.tokens import Token


class SharedStore:
    def __init__(
        self, store: Path | DatabaseUrl, clock: Clock, on_upgrade: ProgressCallback | None
    ) -> None:
        self._database = choice.for_store(store, clock, on_upgrade)
        self._connections: dict[str, Connection] = {}

    def room_for(self, remote: RemoteClient, wanted: str, environ: Mapping[str, str]) -> DirectRoom:
        """Returns the room that a client's operations are done in.

        The token fixes the room unless it is for all rooms, and the name unless it is a person's.
        """
        token = remote.token
        given = {name: environ[name] for name in SHARED_WITH_A_SERVER if name in environ}
        if not token.is_person:
            given["MORSE_STARTED_BY"] = token.helper_of or ""
        # An agent whose name is the operator's would count as a person.
        is_namesake = names.key(token.issued_by or "") == names.key(token.name)
        given["MORSE_OPERATOR"] = "" if is_namesake else token.issued_by or ""
        given["MORSE_OPERATOR" if token.is_person else "MORSE_AGENT"] = token.name
        given |= {"MORSE_FORMAT": environ.get("MORSE_FORMAT", "")}
        return DirectRoom(
            Requester(self._connection(token.room or wanted), Settings(given), remote)
        )

    def own_room(self, name: str) -> DirectRoom:
        """Returns a room for the server's own queries, such as its health check."""
        return DirectRoom(Requester(self._connection(name), Settings({})))

    async def shared_id(self) -> str | None:
        """Returns the store's id, if other servers can share the store."""
        return await self._database.shared_id()

    async def token(self, digest: str) -> Token | None:
        """Returns the live token that has this hash, if there is one."""
        return await self._database.run(lambda tx: tokens.find(tx, digest))

    async def still_valid(self, ids: Collection[int]) -> set[int]:
        """Returns those of the token ids that have neither expired nor been revoked."""
        return await self._database.run(lambda tx: tokens.still_valid(tx, ids))

    async def mark_used(self, ids: Collection[int]) -> None:
        await self._database.run(
            lambda tx: tokens.mark_used(tx, ids), patience=BRIEF_PATIENCE_SECONDS
        )

    async def abandon_other_parks(self, remote: RemoteClient, prefix: str) -> None:
        """Ends the agent's parks that belong to other clients whose ids begin with `prefix`."""

        def is_other(session: Row) -> bool:
            client: str = session["client"] or ""
            return client.startswith(prefix) and not client.startswith(f"{remote.id} ")

        def abandon(tx: Transaction, room_id: int) -> None:
            if agent := agents.find(tx, room_id, remote.token.name):
                parks.abandon(tx, agent, "command", only=is_other)

        await self._connection(remote.token.room or "").in_room(abandon)

    async def close(self) -> None:
        """Closes the store. Sessions stay in it, for their clients to take to the next server."""
        for connection in self._connections.values():
            connection.suspend()
        await self._database.close()

    def _connection(self, room: str) -> Connection:
        name = names.room_name(room)
        if (key := names.key(name)) not in self._connections:
            self._connections[key] = Connection(Location(name), self._database, of_server=True)
        return self._connections[key]
