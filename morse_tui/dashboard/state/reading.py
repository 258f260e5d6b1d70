"""Makes the reads that a 0.2 server refuses, and falls back to older reads on such a server."""

import asyncio

from morse_core.errors import RefusedError
from morse_core.service.interfaces import Queries
from morse_core.types.overview import Outlook

_PREVIEW_BYTES = 400


async def outlook(queries: Queries) -> Outlook:
    try:
        return await queries.outlook(body_bytes=_PREVIEW_BYTES)
    except RefusedError:
        overview, unread, rooms = await asyncio.gather(
            queries.overview(probe=False),
            queries.waiting(body_bytes=_PREVIEW_BYTES),
            queries.rooms(),
        )
        at_a_prompt = any(agent.problem == "permission" for agent in overview.agents)
        return Outlook(overview, unread, rooms, has_young_prompt=at_a_prompt)


async def board_revision(queries: Queries) -> object:
    try:
        return await queries.board_revision()
    except RefusedError:
        return await queries.revision()
