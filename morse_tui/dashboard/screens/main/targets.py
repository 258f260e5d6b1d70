"""Works out which task, message and agents an action would act on, from the chosen row."""

from dataclasses import replace

from morse_core import names
from morse_core.types.agents import Agent
from morse_core.types.log import Entry
from morse_core.types.overview import Question, Stall
from morse_tui.dashboard.actions import Target
from morse_tui.dashboard.state.snapshot import Need, Snapshot, agents_of


def on_need(target: Target, need: Need, snapshot: Snapshot) -> Target:
    """Returns `target` with the task, message and agents of a row of Needs you."""
    if isinstance(need, Entry):
        target = target.on_task(need.task)
    elif isinstance(need, Stall) and need.kind == "task" and need.thread_id:
        # A stalled task is unfinished. The stall names an agent only if the task is taken.
        target = target._replace(
            task_id=names.thread_number(need.thread_id),
            moves=("done", "drop", "cancel") if need.agents else ("done", "cancel"),
        )
    if (room := snapshot.room_of(need)) != snapshot.overview.room:
        # Only this room's roster is loaded, so the row tells all that is known of its agents.
        known = Agent(name="", presence="busy", status="working")
        if isinstance(need, Stall) and need.kind == "error":
            known = replace(known, problem="error")
        agents = tuple(replace(known, name=name) for name in agents_of(need))
        return target._replace(need=need, agents=agents, elsewhere=room)
    message = need.message if isinstance(need, Entry | Question) else None
    return target._replace(
        need=need, message=message, agents=agents_named(snapshot, *agents_of(need))
    )


def agents_named(snapshot: Snapshot, *named: str | None) -> tuple[Agent, ...]:
    """Returns the roster's agents that have these names. People are left out."""
    return tuple(a for a in snapshot.overview.agents if a.name in named and not a.is_operator)
