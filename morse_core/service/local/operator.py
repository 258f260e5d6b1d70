"""`interfaces.Operator`, on a local store."""

from collections.abc import Sequence

from morse_core.service.local.session import MemberSession
from morse_core.store import handovers, notices
from morse_core.store.sqlite import database

_LOCK_PROBE_SECONDS = 0.5


class LocalOperator:
    def __init__(self, session: MemberSession) -> None:
        self._session = session

    async def check_writable(self) -> None:
        await self._session.connection.run(database.take_write_lock, _LOCK_PROBE_SECONDS)

    async def mark_read(self, ids: Sequence[int]) -> None:
        await self._session.transact(lambda tx, me: handovers.mark_read(tx, me["id"], ids))

    async def announce_mail(self) -> list[int]:
        notice = await self._session.transact(
            lambda tx, me: notices.notice(tx, me, turn_ends=False, quote=False), polling=True
        )
        return list(notice.announced) if notice else []

    async def spend_notice(self) -> bool:
        return await self._session.transact(notices.spend_notice, polling=True)
