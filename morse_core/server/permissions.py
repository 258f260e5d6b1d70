"""Checks a token against the access that an operation declares.

Under whose name the operation is done is settled in `dispatch`, and in which room by
`SharedStore.room_for`.
"""

from morse_core.errors import RefusedError
from morse_core.service.operations import Access
from morse_core.types.tokens import Token


def check(token: Token, access: Access) -> None:
    """Raises an error that says what is needed, unless the token has that access."""
    if access is Access.HOST:
        raise RefusedError("That can only be done on the server's own machine, without MORSE_URL.")
    has = {
        Access.ANYONE: True,
        Access.PERSON: token.is_person,
        Access.ALL_ROOMS: token.is_person and token.room is None,
    }
    if not has[access]:
        raise RefusedError(
            f"That needs {access.value}, and this is {token.name}'s for {token.room}."
        )
