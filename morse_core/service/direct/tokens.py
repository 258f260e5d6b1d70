"""Implements `interfaces.Tokens` on the store."""

import re

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.service.direct.requester import Requester
from morse_core.service.direct.retries import once
from morse_core.service.interfaces import Tokens
from morse_core.store import rooms
from morse_core.store.access import tokens
from morse_core.store.transaction import Transaction
from morse_core.types.tokens import NewToken, Token


class DirectTokens(Tokens):
    def __init__(self, requester: Requester) -> None:
        self._connection = requester.connection
        self._issuer = requester.remote.token if requester.remote else None

    async def add(self, new: NewToken) -> Token:
        new = new._replace(name=names.agent_name(new.name))
        if not new.is_person and names.key(new.name) == names.DEFAULT_OPERATOR:
            raise InputError(f"'{new.name}' is a person's name. Add --person, or give an agent's.")
        if new.all_rooms and not new.is_person:
            raise InputError("An agent's token is for one room. --all-rooms goes with --person.")
        if not re.fullmatch("[0-9a-f]{64}", new.digest):
            raise InputError("A token's hash must be SHA-256, in hexadecimal.")
        limits.checked_number("The time until it expires", new.seconds or 0, limits.LARGEST_ID)
        limits.checked_text("purpose", new.purpose or "", limits.LINE_CHARS)
        location = self._connection.location
        return await self._connection.run(
            lambda tx: tokens.add(tx, rooms.enter(tx, location), new, self._issuer), is_change=True
        )

    async def listed(self) -> list[Token]:
        return await self._connection.run(lambda tx: tokens.listed(tx, self._issuer))

    async def revoke(self, name: str) -> list[Token]:
        def revoke(tx: Transaction) -> list[Token]:
            room = rooms.find(tx, self._connection.location).name
            return tokens.revoke(tx, room, names.agent_name(name), self._issuer)

        return await self._connection.run(once(revoke), is_change=True)
