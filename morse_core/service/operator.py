"""What the person does from a dashboard, as against what they only see."""

from collections.abc import Iterable

from morse_core.mailbox import Mailbox, station_of
from morse_core.member import Member
from morse_core.settings import Profile
from morse_core.store import handovers, notices, stalls

_LOCK_PROBE_SECONDS = 0.5


class Desk:
    """The person at a dashboard: online while it is open, and what they type is conversation."""

    def __init__(self, mailbox: Mailbox) -> None:
        station = station_of(mailbox)
        self._seat = station.seat(station.settings.operator, "dashboard", Profile())
        self._database = station.database
        self.member = Member(self._seat)
        self.bell = self._seat.bell
        """Rings after every commit to the store, once `attend` has succeeded."""

    async def attend(self) -> None:
        """Takes the seat, or takes it again after a reset. Writes nothing if all is in place."""
        await self._seat.check_in()

    async def check_writable(self) -> None:
        """Raises if the store is locked. Looking goes on working then, so nothing else shows it."""
        await self._database.run(stalls.take_write_lock, patience=_LOCK_PROBE_SECONDS)

    async def open(self, ids: Iterable[int]) -> None:
        """The person has opened these messages: those that were for them are read."""
        opened = list(ids)
        await self._seat.run(lambda tx, me: handovers.mark_read(tx, me["id"], opened))

    async def announce_mail(self) -> list[int]:
        """The person's mail that a bell or toast may tell of now, within the ceiling."""
        notice = await self._seat.run(
            lambda tx, me: notices.notice(tx, me, turn_ends=False, quote=False), polling=True
        )
        return list(notice.announced) if notice else []

    async def may_ring(self) -> bool:
        """Spends one of the person's six notices on something other than mail, if one is left."""
        return await self._seat.run(notices.spend_notice, polling=True)
