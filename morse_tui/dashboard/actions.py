"""Lists every action, for the key bindings, the footers, the palette and the help.

To add an action, add a row to `ACTIONS` and an `action_` method to `MainScreen`.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from morse_core.fleet.terminals import LEAVE_KEY
from morse_core.rules import tasks
from morse_core.types.agents import Agent
from morse_core.types.mail import Message
from morse_core.types.overview import Question, Stall
from morse_core.types.tasks import Task
from morse_tui.dashboard.state.snapshot import Need, can_resume

Group = Literal["Steer", "Write", "Find", "Go to"]
_PERSON = tasks.Actor("", is_person=True, may_take=False, is_only_addressee=False)
_MOVES: tuple[tasks.Move, ...] = ("done", "drop", "cancel")
_CHOOSE_A_TASK = "Choose an unfinished task: press B for the board."
_CHOOSE_AN_AGENT = "Press a and choose an agent, or n and a row that is about one."


class Target(NamedTuple):
    """What an action would act on: the row under the cursor, and the state of the screen."""

    message: Message | None = None
    need: Need | None = None
    agents: tuple[Agent, ...] = ()
    elsewhere: str | None = None
    """The name of the row's room, or `None` if that is the room on the screen."""
    has_mail: bool = False
    has_left_off: bool = False
    task_id: int | None = None
    moves: tuple[tasks.Move, ...] = ()
    """The moves that the person may make with the chosen task."""
    coder: str | None = None
    """The owner of the chosen task, if that task has a commit to review."""
    owner: str | None = None
    """The agent that has, or had, the chosen task."""
    has_landing: bool = False

    def on_task(self, task: Task | None) -> "Target":
        """Returns this target with the task, and the moves that the person may make with it."""
        if task is None:
            return self
        moves = tuple(move for move in _MOVES if not tasks.refusal(move, task, _PERSON))
        coder = task.commit and task.owner
        return self._replace(task_id=task.id, moves=moves, coder=coder, owner=task.owner)

    @property
    def to_review(self) -> list[str]:
        """Returns the name of the agent whose work the row leads to, as a list of at most one."""
        if self.coder:
            return [self.coder]
        if isinstance(self.need, Stall) and self.need.kind == "review":
            return list(self.need.agents)
        return [agent.name for agent in self.agents if agent.changes][:1]

    @property
    def first_agent(self) -> list[str]:
        """Returns the first agent's name as a list, for an action that takes only one agent."""
        return [agent.name for agent in self.agents[:1]]

    @property
    def is_at_a_prompt(self) -> bool:
        is_stall = isinstance(self.need, Stall) and self.need.kind == "permission"
        return is_stall or any(agent.problem == "permission" for agent in self.agents)

    @property
    def running(self) -> list[str]:
        return [agent.name for agent in self.agents if not agent.stop]

    @property
    def resumable(self) -> list[str]:
        return [agent.name for agent in self.agents if can_resume(agent)]

    @property
    def restartable(self) -> list[str]:
        """Returns the agent to restart. Another room's fleet file is not in this repository."""
        return [] if self.elsewhere else self.first_agent

    @property
    def offline(self) -> list[str]:
        return [agent.name for agent in self.agents if not agent.online]


class Action(NamedTuple):
    group: Group
    key: str
    command: str
    """The name of an action of `MainScreen`, with its arguments."""
    title: str
    purpose: str
    applies: Callable[[Target], object] = lambda _: True
    whom: Callable[[Target], list[str]] | None = None
    """Returns the names of the agents that the action would affect. Other actions have `None`."""
    footer: str = ""
    """The action's label in the footer. An action with no label is not shown there."""
    otherwise: str = ""
    """The hint to show when the key is pressed where the action does not apply."""
    moves_focus: bool = False
    """Whether the action moves the focus. If so, it runs before the next key is routed."""

    @property
    def acts_on_a_row(self) -> bool:
        """Whether the action changes the chosen row's agent or task, or writes to it."""
        is_general = self.command in ("stop_all", "read_all")
        return self.command == "reply" or (self.group == "Steer" and not is_general)

    def is_offered(self, target: Target) -> bool:
        return bool(self.applies(target) and (self.whom is None or self.whom(target)))

    def label(self, words: str, target: Target) -> str:
        """Returns `words`, followed by the agents that the action would affect."""
        if self.whom is None:
            return words
        room = f" in {target.elsewhere}" if target.elsewhere else ""
        return f"{words} {', '.join(self.whom(target))}{room}"


def _has_message(target: Target) -> bool:
    return target.message is not None


ACTIONS = (
    Action(
        "Steer", "V", "review", "Review", "Read its diff, then land it or send it back",
        whom=lambda target: target.to_review, footer="review",
        otherwise="Choose an agent that has a worktree, a review row, or a task that has code.",
    ),
    Action(
        "Steer", "x", "stop", "Stop", "Refuse its next tool call",
        whom=lambda target: target.running, footer="stop",
        otherwise="Press a and choose an agent that is not stopped, or write /stop NAME.",
    ),
    Action(
        "Steer", "u", "resume", "Resume", "Lift its stop or its error, and wake it",
        whom=lambda target: target.resumable, footer="resume",
        otherwise="Press a and choose an agent that is stopped, or has an error or a rate limit.",
    ),
    Action(
        "Steer", "R", "restart", "Restart", "Start it again, with its conversation or afresh",
        whom=lambda target: target.restartable, footer="restart",
        otherwise="Press a and choose an agent of this room, or n and a row that is about one.",
        moves_focus=True,
    ),
    Action(
        "Steer", "v", "view", "View", "Show its screen, read-only",
        whom=lambda target: target.first_agent, footer="view", otherwise=_CHOOSE_AN_AGENT,
    ),
    Action(
        "Steer", "T", "attach", "Attach", f"Go to its terminal; {LEAVE_KEY} comes back",
        whom=lambda target: target.first_agent, footer="attach", otherwise=_CHOOSE_AN_AGENT,
    ),
    Action("Steer", "X", "stop_all", "Stop everyone", "Fill in /stop all", moves_focus=True),
    Action("Steer", "!", "cut_in", "Cut in", "Write between two tool calls", moves_focus=True),
    Action(
        "Steer", "z", "dismiss_need", "Dismiss", "Take the row out of Needs you",
        applies=lambda target: target.need, footer="dismiss",
        otherwise="Press n and choose a row of Needs you.",
    ),
    Action(
        "Steer", "D", "move_task('done')", "Finish task", "Mark it done, with a note",
        applies=lambda target: "done" in target.moves, footer="done",
        otherwise=_CHOOSE_A_TASK, moves_focus=True,
    ),
    Action(
        "Steer", "U", "move_task('drop')", "Drop task", "Take it from its owner, and open it",
        applies=lambda target: "drop" in target.moves, footer="drop",
        otherwise="Choose a taken task: press B for the board.", moves_focus=True,
    ),
    Action(
        "Steer", "C", "move_task('cancel')", "Cancel task", "End it undone, with a note",
        applies=lambda target: "cancel" in target.moves, footer="cancel",
        otherwise=_CHOOSE_A_TASK, moves_focus=True,
    ),
    Action(
        "Steer", "-", "retire", "Retire", "Take it off the roster",
        whom=lambda target: target.offline, footer="retire",
        otherwise="Press a and choose an offline agent, or write /retire NAME.",
    ),
    Action(
        "Steer", "A", "read_all", "Mark all read", "Clear your mail; questions stay",
        applies=lambda target: target.has_mail, footer="all read",
    ),
    Action(
        "Write", "c", "compose", "Compose", "Write to agents",
        footer="compose", moves_focus=True,
    ),
    Action(
        "Write", "r", "reply", "Reply", "Answer the chosen message, or write to the chosen agent",
        applies=lambda target: target.message or isinstance(target.need, Question) or target.agents,
        footer="reply", otherwise="There is nothing here to reply to.", moves_focus=True,
    ),
    Action("Write", "+", "add_task", "Add task", "Fill in /task add", moves_focus=True),
    Action("Write", "m", "mute", "Mute", "Keep chatter from an agent", moves_focus=True),
    Action("Write", "y", "copy", "Copy", "Copy the selection or message"),
    Action(
        "Find", "b", "left_off", "Where you left off", "Go back to the line in the log",
        applies=lambda target: target.has_left_off,
        otherwise="Nothing has come since you left off.",
    ),
    Action("Find", "B", "board", "Board", "The tasks, by state", footer="board"),
    Action("Find", "w", "digest", "Digest", "What happened while you were away", footer="digest"),
    Action(
        "Find", "/", "search", "Search", "Find messages by their words",
        footer="search", moves_focus=True,
    ),
    Action("Find", "t", "only_thread", "Filter by thread", "Show only this thread", _has_message),
    Action("Find", "f", "only_kind", "Filter by kind", "Show only asks, or another kind"),
    Action(
        "Find", "o", "context", "Show in context", "Clear the filters, and stay here", _has_message
    ),
    Action("Find", "escape", "show_all", "Show all", "Clear the filters, and follow"),
    Action(
        "Go to", "n", "focus_pane('NeedsYou')", "Needs you", "Questions, stalls and mail",
        footer="needs you", moves_focus=True,
    ),
    Action(
        "Go to", "a", "focus_pane('Roster')", "Agents", "Who is doing what",
        footer="agents", moves_focus=True,
    ),
    Action("Go to", "l", "focus_pane('LogPane')", "Log", "Every message", moves_focus=True),
    Action(
        "Go to", "O", "landing_output", "Landing output", "The latest landing's steps and check",
        applies=lambda target: target.has_landing,
        otherwise="Nothing has been landed from this dashboard yet.",
    ),
    Action("Go to", "s", "counters", "Counters", "What was kept quiet, and why", footer="counters"),
    Action("Go to", "g", "rooms", "Rooms", "Go to another room"),
    Action("Go to", "d", "app.toggle_dark", "Theme", "Switch between dark and light"),
    Action("Go to", "ctrl+p", "palette", "Commands", "Find any action by name", moves_focus=True),
    Action("Go to", "?", "help", "Help", "The keys, and what the marks mean", footer="help"),
    Action("Go to", "q", "app.quit", "Quit", "Close the dashboard", footer="quit"),
)  # fmt: skip
BY_COMMAND = {action.command: action for action in ACTIONS}
BOARD_ACTIONS = (
    BY_COMMAND["review"],
    *(BY_COMMAND[f"move_task({move!r})"] for move in _MOVES),
    BY_COMMAND["add_task"]._replace(footer="add"),
    Action("Go to", "enter", "open_thread", "Thread", "Open the task's thread", footer="thread"),
    Action("Go to", "→", "column(1)", "Column", "Go to the next column", footer="column"),
    BY_COMMAND["compose"],
    BY_COMMAND["reply"]._replace(applies=lambda target: target.owner, footer=""),
    BY_COMMAND["landing_output"]._replace(applies=lambda _: True),
    BY_COMMAND["help"],
    Action("Go to", "esc", "dismiss", "Close", "Go back to the log", footer="back"),
)
"""The actions of `BoardScreen`. Its widgets bind the keys that are not also in `ACTIONS`."""
REVIEW_ACTIONS = (
    Action("Steer", "L", "land", "Land what is shown", "", footer="land"),
    Action("Write", "c", "comment", "Comment on the line", "", footer="comment", moves_focus=True),
    Action("Steer", "S", "send_back", "Send it back", "", footer="send back", moves_focus=True),
    Action("Go to", "n", "file(1)", "Next file", "", footer="next file"),
    Action("Go to", "p", "file(-1)", "Previous file", ""),
    Action("Go to", "]", "hunk(1)", "Next hunk", "", footer="next hunk"),
    Action("Go to", "[", "hunk(-1)", "Previous hunk", ""),
    Action("Go to", "X", "discard", "Discard the agent's work", "", footer="discard"),
    Action("Go to", "a", "everything", "All its changes, or back", "", footer="all changes"),
    Action("Go to", "t", "thread", "The task's thread", "", footer="thread"),
    Action("Go to", "r", "reload", "Ask git again", ""),
    BY_COMMAND["landing_output"],
    BY_COMMAND["app.toggle_dark"],
    BY_COMMAND["help"],
    Action("Go to", "esc", "dismiss", "Close", "", footer="back"),
)
"""The actions of `ReviewScreen`. The diff binds the keys that move its cursor."""
VIEW_ACTIONS = (
    BY_COMMAND["attach"]._replace(whom=None, footer=f"attach ({LEAVE_KEY} returns)"),
    Action("Go to", "↑ ↓", "page_up", "Scroll", "See the rest of the screen", footer="scroll"),
    Action("Go to", "esc", "dismiss", "Close", "Go back to the log", footer="back"),
)
"""The actions of `AgentScreen`."""
