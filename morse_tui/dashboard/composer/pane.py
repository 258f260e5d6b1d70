"""The message composer. A draft is cleared only after its send has committed."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message as Event
from textual.widgets import Static, TextArea

from morse_core.api.member import Member
from morse_core.errors import MorseError
from morse_core.service.interfaces import Queries
from morse_core.text import visible
from morse_core.types.agents import Agent
from morse_core.types.mail import Receipt, Sent
from morse_core.types.tasks import Task
from morse_tui.dashboard.composer import drafts, task_drafts
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks
from morse_tui.dashboard.widgets.cells import Line, clip, inert_line, joined, spread, wrap
from morse_tui.dashboard.widgets.fields import act_in_order, is_typing
from morse_tui.dashboard.widgets.lines import LinesWidget

_NEW_LINE_KEYS = ("shift+enter", "alt+enter", "ctrl+j")
_KEYS = {"enter": "send", "ctrl+j": "new line", "tab": "complete", "esc": "back"}
_MOST_ERROR_ROWS = 3
_PLACEHOLDER = "@name text  ·  @all text  ·  /ask name text  ·  /stop name"


class ComposerInput(TextArea):
    """The text field that holds the draft.

    It handles keys in `on_key`, because Textual may run a binding out of order with typing.
    """

    class Submitted(Event):
        pass

    class Left(Event):
        pass

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self.agents: Sequence[Agent] = ()

    @property
    def words(self) -> str:
        """Returns the draft's body, without its command or recipients."""
        return drafts.body_of(self.text).strip()

    @property
    def completion(self) -> drafts.Completion:
        row, column = self.cursor_location
        if row:
            return drafts.Completion("", [])
        return drafts.complete(self.document.get_line(0)[:column], self.agents)

    def check_consume_key(self, key: str, character: str | None = None) -> bool:
        """Claims typed keys even while a send has locked the field, or a stray `q` would quit."""
        return is_typing(key, character)

    async def on_key(self, event: events.Key) -> None:
        if event.key == "escape":
            self.post_message(self.Left())
        elif self.read_only:
            pass  # a send is under way, and undo would ignore the lock
        elif event.key == "enter":
            self.read_only = True  # now, or later keys could join the text or send it twice
            self.post_message(self.Submitted())
        elif event.key in _NEW_LINE_KEYS:
            self._type("\n")
        elif event.key == "tab" and self.text:  # if focus left, typing would run shortcuts
            self._complete()
        else:
            await act_in_order(self, event)
            return
        event.prevent_default()
        event.stop()

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        self._type(visible(event.text.replace("\r\n", "\n").replace("\r", "\n")))

    def _complete(self) -> None:
        (typed, words), (row, column) = self.completion, self.cursor_location
        if words:
            self.replace(f"{words[0]} ", (row, column - len(typed)), (row, column))

    def _type(self, text: str) -> None:
        if not self.read_only:
            self.replace(text, *self.selection, maintain_selection_offset=False)


class SendStatus(LinesWidget):
    """Shows the recipients and receipt of the last message sent, or a command's outcome."""

    sent: Sent | None = None
    receipts: Sequence[Receipt] = ()
    outcome = ""

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        line = clip([Segment(self.outcome, colors.soft)], width)
        if self.sent:
            to = [Segment(f"to {', '.join(self.sent.to) or 'nobody'}", colors.faint)]
            mark = marks.receipt(self.receipts, colors)
            line = [*clip(to, width - mark.cell_length - 1), Segment(" "), mark]
        return [[Segment(" " * (width - Segment.get_line_length(line))), *line]]


class ComposerFooter(LinesWidget):
    """Replaces the footer while the composer has focus. Shows an error, completions or keys."""

    error = ""
    words: Sequence[str] = ()
    usage = ""

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        if self.error:
            return wrap(Text(inert_line(self.error), colors.bad), width)[:_MOST_ERROR_ROWS]
        if self.words:
            first, *others = self.words[:width]
            line = [Segment("tab ", colors.strong + colors.accent), Segment(first, colors.strong)]
            return [[*line, *(Segment(f"  {word}", colors.soft) for word in others)]]
        keys = (
            [Segment(key, colors.strong + colors.accent), Segment(f" {does}", colors.soft)]
            for key, does in _KEYS.items()
        )
        if self.usage:
            return [spread([Segment(self.usage, colors.soft)], next(keys), width)]
        return [joined(keys, Segment("  "))]


class Composer(Horizontal):
    @dataclass
    class Done(Event):
        sent: Sent | None

    def __init__(self, hints: ComposerFooter, placeholder: str = _PLACEHOLDER) -> None:
        super().__init__()
        self.draft, self._status, self._hints = ComposerInput(placeholder), SendStatus(), hints
        self._offer = ("", "")
        """A draft to which a recipient was added, and the hint that says so."""

    def compose(self) -> ComposeResult:
        yield Static("›", id="prompt")
        yield self.draft
        yield self._status

    def address(self, opening: str) -> None:
        """Replaces the draft's command and recipients with `opening`, and keeps its body."""
        self._replace_draft(opening + drafts.body_of(self.draft.text), "")

    def suggest(self, before_cursor: str, after_cursor: str = "") -> None:
        """Fills in a command, unless that would overwrite a draft."""
        if self.draft.words:
            self.screen.set_focus(self.draft)
            self._show_hints("Send or delete this draft first.")
        else:
            self._replace_draft(before_cursor, after_cursor)

    def submit(self, member: Member) -> None:
        """Carries out the draft. Text with no recipient is only addressed to the lead."""
        if lead := drafts.lead_to_offer(self.draft.text, self.draft.agents):
            self.draft.read_only = False
            self.address(f"@{lead} ")
            self._offer = self.draft.text, f"Not sent yet. Enter sends it to {lead}."
        else:
            self.run_worker(self._submit(member))

    def forget_sent(self) -> None:
        self._show_status(None)

    async def catch_up(self, queries: Queries) -> None:
        if sent := self._status.sent:
            self._status.receipts = (await queries.receipts([sent.id])).get(sent.id, [])
            self._status.redraw()

    def on_text_area_changed(self) -> None:
        if self.draft.text:
            self._show_status(None)
        self._show_hints("")

    async def _submit(self, member: Member) -> None:
        try:
            command = drafts.parse(self.draft.text, self.draft.agents)
            sent, outcome = await _execute(command, member)
        except MorseError as error:
            self._show_hints(str(error))
            if self.screen.focused is not self.draft:  # the footer that shows the error is hidden
                self.notify(
                    inert_line(str(error)), title="Not sent", severity="error", markup=False
                )
            return
        finally:
            self.draft.read_only = False
        self.draft.clear()
        self._show_status(sent, inert_line(outcome))
        self.post_message(self.Done(sent))

    def _replace_draft(self, before_cursor: str, after_cursor: str) -> None:
        draft = self.draft
        self.screen.set_focus(draft)
        if not draft.read_only:
            end = draft.replace(before_cursor, (0, 0), draft.document.end).end_location
            draft.insert(after_cursor, end)
            draft.move_cursor(end)

    def _show_hints(self, error: str) -> None:
        self._hints.error, self._hints.words = error, self.draft.completion.words
        text, (offered, hint) = self.draft.text, self._offer
        self._hints.usage = hint if text == offered else task_drafts.usage_of(text)
        self._hints.redraw()

    def _show_status(self, sent: Sent | None, outcome: str = "") -> None:
        self._status.sent, self._status.receipts, self._status.outcome = sent, (), outcome
        self._status.set_class(bool(sent or outcome), "-shown")
        self._status.redraw()


async def _execute(command: drafts.Command, member: Member) -> tuple[Sent | None, str]:
    """Runs a command, and returns the message that was sent or a few words on the outcome."""
    match command:
        case drafts.SendCommand():
            return await _send(command, member), ""
        case drafts.StopCommand(to, note):
            return None, f"stopping {', '.join(await member.stop(to, note=note)) or 'nobody'}"
        case drafts.ResumeCommand(to, text):
            resumed = await member.resume(to, text)
            return None, f"resumed {', '.join(resumed)}" if resumed else "nobody needed resuming"
        case drafts.RetireCommand(name):
            await member.retire(name)
            return None, f"retired {name}"
        case drafts.MuteCommand():
            await member.mute(**command._asdict())
            return None, _mute_outcome(command)
        case _:
            task = await _change_task(command, member)
            return None, f"{_task_verb(command)} task {task.id}"


async def _send(command: drafts.SendCommand, member: Member) -> Sent:
    if command.thread_id is not None:
        return await member.reply(command.thread_id, command.body, to=command.to or None)
    if command.ask:
        return await member.post_question(command.to, command.body)
    return await member.send(command.to, command.body, now=command.now)


async def _change_task(command: task_drafts.TaskCommand, member: Member) -> Task:
    if isinstance(command, task_drafts.AddTaskCommand):
        title, body, to, after, paths = command
        return await member.add_task(title, body=body, to=to or None, after=after, paths=paths)
    if isinstance(command, task_drafts.AssignTaskCommand):
        return await member.assign_task(command.task_id, command.to)
    if command.move == "reopen":
        return await member.reopen_task(command.task_id, command.note or "")
    if command.move == "done":
        return (await member.finish_task(command.task_id, note=command.note)).task
    change = member.drop_task if command.move == "drop" else member.cancel_task
    return await change(command.task_id, note=command.note)


def _task_verb(command: task_drafts.TaskCommand) -> str:
    """Returns what was done to a task. Its state would soon be out of date on the screen."""
    if isinstance(command, task_drafts.AddTaskCommand):
        return "added"
    if isinstance(command, task_drafts.AssignTaskCommand):
        return "assigned"
    verbs = {"reopen": "sent back", "done": "finished", "drop": "dropped", "cancel": "cancelled"}
    return verbs[command.move]


def _mute_outcome(command: drafts.MuteCommand) -> str:
    what = inert_line(f"{command.sender or command.thread_id} for {command.agent or 'you'}")
    return f"muted {what}, {command.minutes:,} min" if command.minutes else f"unmuted {what}"
