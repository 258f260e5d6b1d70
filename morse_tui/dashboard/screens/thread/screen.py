"""The thread dialog. It pages through a long thread, and keeps its receipts current."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from morse_core import names
from morse_core.service.interfaces import Queries
from morse_core.types.log import Entry, Filter, IdRange
from morse_core.types.mail import Message
from morse_tui.dashboard.composer import drafts
from morse_tui.dashboard.events import UpdateNeeded
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.screens.thread.pane import ThreadPane
from morse_tui.dashboard.state.feed import Feed
from morse_tui.dashboard.terminal.clipboard import copy_text

PAGE = 20


class ThreadScreen(Dialog[str]):
    """Shows one thread, and closes with the start of a reply if the person chose to write one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "reply", "Reply", priority=True),
        Binding("y", "copy", "Copy"),
        Binding("n,right", "step(1)", "Next", priority=True),
        Binding("p,left", "step(-1)", "Previous", priority=True),
    ]

    def __init__(
        self, thread_id: str, message_id: int | None, feed: Feed, *, can_reply: bool = True
    ) -> None:
        """`can_reply` is false over a review, which has no composer to take the reply."""
        super().__init__()
        self._can_reply = can_reply
        self._thread, self._feed = thread_id, feed
        self._filter = Filter(thread=names.thread_number(thread_id))
        self._id_to_reveal: int | None = message_id or self._filter.thread
        self._messages: list[Message] = []
        self._id_before_page: int | None = None
        self._id_after_page: int | None = None
        self._pane = ThreadPane()

    def compose(self) -> ComposeResult:
        self._pane.border_title = f"Thread {self._thread}"
        yield self._pane.add_class("dialog")

    def on_update_needed(self, event: UpdateNeeded) -> None:
        event.stop()
        self._feed.request_update()

    def on_thread_pane_seen(self, event: ThreadPane.Seen) -> None:
        self._feed.mark_opened(event.ids)

    async def catch_up(self, queries: Queries) -> None:
        if not self._pane.size.width:
            return  # the pane requests an update once it has a size
        wanted = self._id_to_reveal
        ids = await self._page(queries, wanted)
        if ids != [message.id for message in self._messages]:
            span = IdRange(len(ids), after=ids[0] - 1) if ids else IdRange(0)
            self._messages = await queries.messages(self._filter, span)
        receipts = await queries.receipts(ids)
        tasks = {}
        if self._messages and self._messages[0].kind == "task":
            firsts = await queries.entries(self._filter, IdRange(1, after=ids[0] - 1), body_bytes=1)
            tasks = {entry.message.id: entry.task for entry in firsts}
        if not self.is_attached:
            return
        entries = [Entry(m, receipts.get(m.id, []), tasks.get(m.id)) for m in self._messages]
        await self._pane.show(entries, wanted)
        if self._id_to_reveal == wanted:
            self._id_to_reveal = None
        earlier, later = (
            " (more)" if beyond else "" for beyond in (self._id_before_page, self._id_after_page)
        )
        reply = " · r reply" if self._can_reply else ""
        keys = f"p previous{earlier} · n next{later}{reply} · y copy · Escape closes"
        if keys != self._pane.border_subtitle:
            self._pane.border_subtitle = keys

    def action_step(self, by: int) -> None:
        if self._id_to_reveal is not None:  # a page is loading, and a step now would skip it
            return
        if not self._pane.step(by) and (
            beyond := self._id_after_page if by > 0 else self._id_before_page
        ):
            self._id_to_reveal = beyond
            self._feed.request_update()

    def action_reply(self) -> None:
        message, task = self._pane.chosen, self._pane.chosen_task
        if not self._can_reply:  # it stays open, or the reply's letters would act on the review
            self.notify("To write to the agent, close the thread and press S.", timeout=4)
        elif message and message.kind != "system":
            owner = task.owner if task else None
            self.finish(drafts.reply_opening(message, self._feed.member.name, owner))
        else:
            self.finish()

    def action_copy(self) -> None:
        if message := self._pane.chosen:
            copy_text(self.app, self.get_selected_text() or message.body)

    async def _page(self, queries: Queries, wanted: int | None) -> list[int]:
        """Returns the ids of the page around `wanted`, or of the current page if that is `None`."""
        if wanted is None and self._messages:
            first = self._messages[0].id
        else:
            earlier = await queries.ids(self._filter, IdRange(PAGE // 2 + 1, before=wanted))
            self._id_before_page = earlier.pop(0) if len(earlier) > PAGE // 2 else None
            first = earlier[0] if earlier else wanted or 0
        ids = await queries.ids(self._filter, IdRange(PAGE + 1, after=first - 1))
        self._id_after_page = ids.pop() if len(ids) > PAGE else None
        return ids
