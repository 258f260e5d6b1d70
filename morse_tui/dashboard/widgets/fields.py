"""Key and paste handling shared by the text inputs."""

from textual import events
from textual.widget import Widget
from textual.widgets import Input

from morse_core import limits
from morse_tui.dashboard.widgets.cells import inert_line


def is_typing(key: str, character: str | None) -> bool:
    """Returns whether a key is text. Textual may give no character for slash and plus."""
    return key in ("slash", "plus") or (character is not None and character.isprintable())


async def act_in_order(field: Widget, event: events.Key) -> None:
    """Runs the field's own binding now. Textual would run it after the letters queued behind it."""
    if event.is_printable:
        return
    active = field.screen.active_bindings.get(event.key)
    if active and active.node is field and await field.app.run_action(active.binding.action, field):
        event.prevent_default()
        event.stop()


class QueryInput(Input):
    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, max_length=limits.QUERY_CHARS, compact=True)
        self.cursor_blink = False

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return is_typing(key, character)

    async def on_key(self, event: events.Key) -> None:
        await act_in_order(self, event)

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        words = inert_line(" ".join(event.text.split()))
        self.insert_text_at_cursor(words[: limits.QUERY_CHARS - len(self.value)])
