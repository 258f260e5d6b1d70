"""The tokens that a server accepts."""

from typing import NamedTuple


class NewToken(NamedTuple):
    """A request to record a token."""

    name: str
    digest: str
    """The token's hash. The token itself stays with whoever made it."""
    is_person: bool = False
    all_rooms: bool = False
    seconds: float | None = None
    purpose: str | None = None
    """What an agent's token is for. It replaces the giver's earlier token for the same."""


class Token(NamedTuple):
    """What the store knows of a token, which does not include the token itself."""

    id: int
    name: str
    is_person: bool
    room: str | None
    """`None` for all rooms."""
    helper_of: str | None
    """The agent that asked for it."""
    created_at: float
    expires_at: float | None
    used_at: float | None
    issued_by: str | None
    """The person who issued it through a server. To its agent, `operator` means them."""
    parent_id: int | None = None
    """The token that issued it, and that it ends with."""
    purpose: str | None = None
