"""Runs a landing in the background, so that it goes on whichever screen or room is open."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from textual.dom import DOMNode
from textual.worker import Worker

from morse_core.api.member import Member
from morse_core.errors import MorseError
from morse_core.types.code import Landing, Progress
from morse_core.work.project import Project
from morse_tui.dashboard.state.comments import Feedback
from morse_tui.dashboard.state.reviews import Work
from morse_tui.dashboard.widgets.cells import inert_line

_LINES_KEPT = 2000
_BETWEEN_UPDATES_SECONDS = 0.1
_FAILURE_TOAST_SECONDS = 15


class OutputLine(NamedTuple):
    kind: Literal["step", "output", "success", "failure"]
    text: str


@dataclass
class LandingRun:
    """One landing: what it is of, the end of its output, and how it stands."""

    work: Work
    has_check: bool
    state: Literal["running", "landed", "failed"] = "running"
    step: str = "Starting."
    lines: deque[OutputLine] = field(default_factory=lambda: deque(maxlen=_LINES_KEPT))

    @property
    def title(self) -> str:
        label, base = self.work.label, inert_line(self.work.review.base)
        return {
            "running": f"Landing {label} on {base}",
            "landed": f"Landed {label} on {base}",
            "failed": f"Did not land {label}",
        }[self.state]


class Landings:
    """Runs one landing at a time, and keeps the latest."""

    def __init__(self, screen: DOMNode) -> None:
        self.latest: LandingRun | None = None
        self.listeners: set[Callable[[LandingRun], None]] = set()
        self._screen = screen
        self._worker: Worker[None] | None = None
        self._update: asyncio.TimerHandle | None = None
        self._ended = asyncio.Event()

    @property
    def running(self) -> LandingRun | None:
        return self.latest if self.latest and self.latest.state == "running" else None

    def start(self, project: Project, work: Work, feedback: Feedback, *, has_check: bool) -> None:
        """Starts to land exactly `work`. The feedback is cleared if it lands."""
        self.latest = run = LandingRun(work, has_check)
        self._worker = self._screen.run_worker(self._run(project, run, feedback))
        self._tell(run)

    async def stop(self) -> None:
        """Cancels the landing, and waits until its check has been ended."""
        self.listeners.clear()
        if self._worker and self._worker.is_running:
            self._worker.cancel()
            await self._ended.wait()

    async def _run(self, project: Project, run: LandingRun, feedback: Feedback) -> None:
        self._ended.clear()
        try:
            results = await self._land(project, run)
        except (MorseError, OSError) as error:
            results = [Landing(None, None, "refused", str(error))]
        finally:
            self._ended.set()
        failed = [result for result in results if not result.has_landed]
        run.state = "failed" if failed else "landed"
        for result in results:
            first, *rest = map(inert_line, result.text.split("\n"))
            run.lines.append(OutputLine("success" if result.has_landed else "failure", first))
            run.lines.extend(OutputLine("output", line) for line in rest)
        said = inert_line(" ".join(one.text.partition("\n")[0] for one in failed or results))
        if failed:
            self._screen.app.notify(
                f"{said} O shows the output.",
                title="Not landed",
                severity="error",
                timeout=_FAILURE_TOAST_SECONDS,
                markup=False,
            )
        else:
            feedback.clear()
            if any(result.outcome == "landed" for result in results):
                said += " Your check passed." if run.has_check else " No check is set."
            self._screen.app.notify(said, title="Landed", markup=False)
        self._tell(run)

    async def _land(self, project: Project, run: LandingRun) -> list[Landing]:
        review = run.work.review
        # The feed's own connection closes if the person goes to another room.
        async with project.room.other(run.work.room) as room:
            person = room.act_as(None, typed=True)
            member = Member(person, room.settings, project=project._replace(room=room))
            return await member.land(
                [review.task_id or review.agent, *(task.id for task in review.comes_along)],
                onto=review.base,
                commit=review.commit,
                on_progress=lambda progress: self._note(run, progress),
            )

    def _note(self, run: LandingRun, progress: Progress) -> None:
        run.lines.append(line := OutputLine(progress.kind, inert_line(progress.text)))
        if line.kind == "step":
            run.step = line.text
        if self._update is None:  # a check may print far more lines than can be drawn
            loop = asyncio.get_running_loop()
            self._update = loop.call_later(_BETWEEN_UPDATES_SECONDS, self._tell, run)

    def _tell(self, run: LandingRun) -> None:
        if self._update:
            self._update.cancel()
        self._update = None
        for listener in list(self.listeners):
            listener(run)
