"""Reports for a scripted agent what a harness's hooks would: its turns, and made-up usage."""

from contextlib import aclosing

from morse_core.service.interfaces import Room
from morse_core.types.agents import Usage

_WINDOW = 200_000
_FIRST_USAGE = {
    "lead": Usage(21_400, 6_100, 388_000, 61_000, _WINDOW, 0.84),
    "web": Usage(48_200, 19_700, 1_310_000, 163_000, _WINDOW, 2.31),
    "api": Usage(36_900, 14_300, 902_000, 88_000, _WINDOW, 1.62),
    "db": Usage(9_800, 2_400, 71_000, 24_000, _WINDOW),
    "qa": Usage(27_500, 11_800, 540_000, 72_000, _WINDOW),
}
"""Like real harnesses, two of these tell no cost, and `ci` tells nothing."""
_GROWTH_PER_REPORT = 0.02


class ScriptedHooks:
    def __init__(self, room: Room, name: str) -> None:
        self._room, self._name, self._turns = room, name, room.turns(name)
        self._reports = 0

    async def start_turn(self) -> None:
        await self._turns.start(quote=False)
        await self.report_usage()

    async def end_turn(self, last_words: str) -> None:
        await self._turns.end(quote=False, last_words=last_words)
        await self.report_usage()

    async def report_usage(self) -> None:
        if (first := _FIRST_USAGE.get(self._name)) is None:
            return
        scale = 1 + self._reports * _GROWTH_PER_REPORT
        self._reports += 1

        def grown(tokens: int | None) -> int:
            return round((tokens or 0) * scale)

        usage = first._replace(
            input=grown(first.input),
            output=grown(first.output),
            cached=grown(first.cached),
            context=min(_WINDOW, grown(first.context)),
            cost=first.cost and first.cost * scale,
        )
        await self._turns.record_usage({"script": usage})

    async def until_wanted(self) -> None:
        """Returns once the agent has unread mail, or has been stopped."""
        async with aclosing(self._room.changes()) as changes:
            async for _ in changes:
                roster = await self._room.queries.roster()
                if any(a.name == self._name and (a.unread or a.stop) for a in roster):
                    return
