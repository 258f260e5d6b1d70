"""Encodes an answer a page at a time, so that one client's large read does not hold up others."""

import asyncio
from collections.abc import AsyncIterator

from morse_core.server.dispatch import Frame
from morse_core.service import codec

_PAGE_CHARACTERS = 1_000_000
_FEW_ITEMS = 2


async def frames(answer: Frame, *, in_pages: bool) -> AsyncIterator[str]:
    """Yields the frames that carry an answer.

    With `in_pages`, the start of a long list goes ahead in `more` frames. A client of 0.2 does not
    know those, and gets one frame.
    """
    result = answer.get("result")
    if not isinstance(result, list) or len(result) <= _FEW_ITEMS:
        yield codec.dumps(answer)
        return
    items, size = [], 0
    for item in result:
        items.append(text := codec.dumps(item))
        if (size := size + len(text)) > _PAGE_CHARACTERS:
            if in_pages:
                yield _with_list({"id": answer["id"]}, "more", items)
                items = []
            size = 0
            await asyncio.sleep(0)
    yield _with_list({k: v for k, v in answer.items() if k != "result"}, "result", items)


def _with_list(frame: Frame, key: str, encoded_items: list[str]) -> str:
    return f'{codec.dumps(frame).removesuffix("}")},"{key}":[{",".join(encoded_items)}]}}'
