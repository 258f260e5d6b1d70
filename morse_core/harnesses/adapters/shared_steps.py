"""Steps that several adapters share: briefing a first turn, and reading a plugin's report."""

from morse_core.harnesses.hooks.event import Hook, Write
from morse_core.rules.notices import Notice
from morse_core.types.agents import Usage


async def brief(hook: Hook, write: Write) -> None:
    """Answers `SessionStart` with the briefing. It quotes no mail, so it may be the user's text.

    A launched agent joins through its MCP server, which may still be starting.
    """
    if hook.launch_folder and not hook.settings.uses_shell:
        await hook.wait_for_server()
    await hook.brief(write, quote=False)


def reported_usage(hook: Hook) -> dict[str, Usage]:
    """Returns the event's `usage`, which has the fields of `Usage` for each conversation's id."""
    return {key: Usage(**figures) for key, figures in (hook.payload.get("usage") or {}).items()}


async def report_failure(hook: Hook) -> None:
    """Records the `error` that ended a turn. After a rate limit, the agent will be woken."""
    error = hook.payload.get("error")
    if hook.payload.get("is_rate_limit"):
        await hook.end_on_rate_limit(error, resets_in=hook.payload.get("resets_in"))
    else:
        await hook.report_error(error)


async def end_turn(hook: Hook, *, quote: bool) -> Notice | None:
    """Records a turn's end and any `error`. Returns the notice that should start another turn."""
    if hook.payload.get("error"):
        await report_failure(hook)
    return None if hook.payload.get("is_rate_limit") else await hook.end_turn(quote=quote)
