"""Checks a message before the store is touched, and marks it by the session that it comes from."""

from collections.abc import Callable

from morse_core import limits
from morse_core.service.direct.session import MemberSession
from morse_core.store.mail import filing
from morse_core.store.transaction import Row, Transaction
from morse_core.types.mail import Draft, Sent


def prepare(session: MemberSession, draft: Draft) -> Callable[[Transaction, Row], Sent]:
    """Checks a draft, and returns the function that files it in a transaction."""
    limits.checked_body(draft.body)
    draft = draft._replace(
        subject=limits.checked_text("subject", draft.subject or "", limits.LINE_CHARS) or None,
        person=session.typed,
        conversation=session.kind == "dashboard",
    )
    operator = session.settings.operator
    return lambda tx, me: filing.file(tx, me, draft, operator=operator)
