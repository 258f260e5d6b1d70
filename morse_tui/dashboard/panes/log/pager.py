"""Keeps a window filled from the store. A new filter or a jump gets a new pager."""

from morse_core import names
from morse_core.service.interfaces import Queries
from morse_core.types.log import Extent, Filter, IdRange
from morse_core.types.mail import Message
from morse_tui.dashboard.panes.log.window import MessageGroup, Window

MOST_UNSEEN = 10_000
_PAGE = 100
_BODY_BYTES = 1500
_SPARE_GROUPS = 20
_SPARE_RECEIPTS = 5
# With more new messages than this, reloading the last page is quicker than reading them all.
_MOST_CATCH_UP = 1000


class Pager:
    def __init__(self, window: Window, chosen: Filter, around: int | None = None) -> None:
        self.window, self.chosen, self.around = window, chosen, around
        self.loaded = False
        self.extent = Extent()
        self._answers: dict[int, Message | None] = {}
        self.unseen: list[int] = []
        """The ids of messages that arrived while scrolled up, and have not been shown yet."""

    @property
    def wants_more(self) -> bool:
        return self._wants_earlier() or self._wants_later()

    async def sync(self, queries: Queries) -> bool:
        """Fetches new messages, the next pages and receipts. Call it again while `wants_more`.

        Returns False if the room has been reset or pruned since the last call.
        """
        before, now = self.extent, await queries.extent()
        intact = not before.last or now.edition == before.edition
        if not (self.loaded and intact):
            await self._load(queries, self.around if intact else None, now.last)
        elif now.last > before.last:
            await self._take_new(queries, before.last, now.last)
        self.extent = now
        await self._page(queries)
        self.window.trim()
        await self._read_receipts(queries)
        return intact

    async def _load(self, queries: Queries, around: int | None, last: int) -> None:
        window, end = self.window, last + 1 if around is None else around
        earlier = await self._fetch(queries, IdRange(_PAGE, before=end))
        later = (
            [] if around is None else await self._fetch(queries, IdRange(_PAGE, after=around - 1))
        )
        window.groups, window.top, self.unseen = [], None, []
        window.has_earlier, window.has_later = len(earlier) == _PAGE, len(later) == _PAGE
        window.append(earlier + [message for message in later if message.id <= last])
        if around is not None and window.groups:
            window.reveal(window.index(around), centred=True)
        self.loaded = True

    async def _take_new(self, queries: Queries, after: int, last: int) -> None:
        window = self.window
        new = await queries.ids(self.chosen, IdRange(MOST_UNSEEN, before=last + 1, after=after))
        if not new:
            return
        if not window.following:
            self.unseen = (self.unseen + new)[:MOST_UNSEEN]
            window.has_later = True
        elif len(new) > _MOST_CATCH_UP:
            await self._load(queries, None, last)
        else:
            window.append(await self._fetch(queries, IdRange(len(new), after=after)))

    async def _page(self, queries: Queries) -> None:
        window = self.window
        if self._wants_earlier():
            found = await self._fetch(queries, IdRange(_PAGE, before=window.groups[0].first_id))
            window.has_earlier = len(found) == _PAGE
            window.prepend(found)
        if self._wants_later():
            span = IdRange(_PAGE, after=window.groups[-1].message.id, before=self.extent.last + 1)
            found = await self._fetch(queries, span)
            window.has_later = len(found) == _PAGE
            window.append(found)

    async def _read_receipts(self, queries: Queries) -> None:
        shown = self.window.shown()
        near = self.window.groups[
            max(0, shown.start - _SPARE_RECEIPTS) : shown.stop + _SPARE_RECEIPTS
        ]
        receipts = await queries.receipts([group.message.id for group in near])
        for group in near:
            group.receipts = receipts.get(group.message.id, [])
        if self.chosen.query:
            await self._read_answers(queries, near)
        if firsts := {group.message.id: group for group in near if group.message.kind == "task"}:
            span = IdRange(len(firsts), after=min(firsts) - 1)
            tasks = self.chosen._replace(kind="task")
            for entry in await queries.entries(tasks, span, body_bytes=1):
                if entry.message.id in firsts:
                    firsts[entry.message.id].task = entry.task

    async def _read_answers(self, queries: Queries, hits: list[MessageGroup]) -> None:
        """Gives each answered ask its first answer, which seldom has the words searched for."""
        for hit in hits:
            ask = hit.message
            answerer = next((one.to for one in hit.receipts if one.state == "replied"), None)
            if ask.kind == "ask" and answerer and ask.id not in self._answers:
                theirs = Filter(thread=names.thread_number(ask.thread_id), sender=answerer)
                span = IdRange(1, after=ask.id)
                found = await queries.messages(theirs, span, body_bytes=_BODY_BYTES)
                self._answers[ask.id] = next(iter(found), None)
        listed = {group.message.id for group in self.window.groups}
        self._answers = {ask: answer for ask, answer in self._answers.items() if ask in listed}
        for hit in hits:
            answer = self._answers.get(hit.message.id)
            hit.answer = answer if answer and answer.id not in listed else None

    def _wants_earlier(self) -> bool:
        return self.window.has_earlier and self.window.shown().start < _SPARE_GROUPS

    def _wants_later(self) -> bool:
        window = self.window
        return window.has_later and len(window.groups) - window.shown().stop < _SPARE_GROUPS

    async def _fetch(self, queries: Queries, span: IdRange) -> list[Message]:
        return await queries.messages(self.chosen, span, body_bytes=_BODY_BYTES)
