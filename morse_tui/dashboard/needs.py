"""The Needs you pane: questions for the operator, then stalls, then their other mail."""

from collections.abc import Hashable

from rich.segment import Segment

from morse_core.rules.stalls import Stall
from morse_core.values import Entry, Filter
from morse_tui.dashboard import marks
from morse_tui.dashboard.cells import Line, as_text, clip, inert_line, joined, width_of, wrap
from morse_tui.dashboard.events import FilterLog, OpenThread
from morse_tui.dashboard.feed import Snapshot
from morse_tui.dashboard.item_list import ItemList
from morse_tui.dashboard.themes import ColorScheme, colors_of

Need = Entry | Stall


class NeedsYou(ItemList[Need]):
    BORDER_TITLE = "Needs you"

    def __init__(self) -> None:
        super().__init__()
        self._unread: set[int] = set()
        self._count = 0

    def height_of(self, item: Need, width: int) -> int:
        return 1 if width_of(self._words(item, colors_of(self))) + 2 <= width else 2

    def show(self, snapshot: Snapshot) -> None:
        asks = [entry for entry in snapshot.waiting if entry.message.kind == "ask"]
        mail = [entry for entry in snapshot.waiting if entry.message.kind != "ask"]
        self._unread = {
            e.message.id for e in snapshot.waiting if snapshot.receipt(e).state == "delivered"
        }
        if (count := snapshot.needs) != self._count:
            self._count = count
            self.border_title = f"Needs you · {count:,}" if count else "Needs you"
            self.set_class(bool(count), "-wanted")
        self.set_items([*asks, *snapshot.overview.stalls, *mail])

    def identify(self, item: Need) -> Hashable:
        return item.key if isinstance(item, Stall) else item.message.id

    def choose(self, item: Need) -> None:
        if isinstance(item, Entry):
            self.post_message(OpenThread(item.message.thread_id, item.message.id))
        elif item.thread_id:
            self.post_message(OpenThread(item.thread_id))
        else:
            self.post_message(FilterLog(Filter(agent=item.agents[0], unread=item.kind == "pile")))

    def when_empty(self, colors: ColorScheme) -> Line:
        return [Segment("✓ ", colors.good), Segment("Nothing needs you.", colors.soft)]

    def draw(self, item: Need, width: int, colors: ColorScheme) -> list[Line]:
        first, *rest = wrap(as_text(clip(self._words(item, colors), 3 * width)), width - 2)
        return [[_mark(item, colors), *first], [Segment("  "), *joined(rest, Segment(" "))]]

    def _words(self, need: Need, colors: ColorScheme) -> Line:
        if isinstance(need, Stall):
            words = (
                [Segment(word, colors.agent(word) if word in need.agents else colors.text)]
                for word in inert_line(need.text).split(" ")
            )
            return joined(words, Segment(" "))
        message = need.message
        unread = message.id in self._unread
        return [
            Segment(f"{message.sender} ", colors.agent(message.sender)),
            Segment(
                inert_line(message.subject or message.body),
                colors.strong if unread else colors.soft,
            ),
        ]


def _mark(need: Need, colors: ColorScheme) -> Segment:
    if isinstance(need, Stall):
        stuck = need.kind in ("cycle", "offline", "died")
        return Segment(f"{marks.STALL_MARK} ", colors.bad if stuck else colors.warn)
    return marks.kind("ask", colors) if need.message.kind == "ask" else Segment("• ", colors.accent)
