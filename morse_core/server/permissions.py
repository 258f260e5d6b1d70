"""Which token may ask for which operation. One that is not listed here is refused to all.

Whose name an operation is done under, and in which room, is settled before this: see `room_for`
and `operations.Operations`.
"""

from typing import Literal

from morse_core.errors import RefusedError
from morse_core.types.tokens import Token

Need = Literal["any token", "a person's token", "a person's token for all rooms", "the host"]

_TABLE: dict[Need, dict[str, str]] = {
    "any token": {
        "room": "name check_name changes close",
        "queries": """rooms roster counters overview locked digest entries messages
                      everywhere ids message thread thread_page count receipts tasks board files
                      mutes extent revision""",
        "participant": """open refresh register send ask park park_on inbox set_status unread_from
                          receipts mute leave""",
        "tasks": "add take finish drop cancel",
        "turns": """start before_tool before_edit after_tool report end set_idle wake retract
                    abandon_parks quit is_held""",
        "tokens": "add",  # for an agent, only a helper's: see `store.tokens`
    },
    "a person's token": {
        "queries": "waiting left_off",
        "operator": """stop resume retire dismiss mark_read mark_all_read mark_left_off
                       announce_mail spend_notice""",
        "maintenance": "plan_prune plan_reset carry_out",
        "tokens": "listed revoke",
        "http": "metrics",
    },
    "a person's token for all rooms": {"maintenance": "audit"},
    # They read and write any path of the server's machine.
    "the host": {"maintenance": "back_up restore"},
}
NEEDS: dict[str, Need] = {
    f"{interface}.{name}": need
    for need, interfaces in _TABLE.items()
    for interface, names in interfaces.items()
    for name in names.split()
}


def check(token: Token, operation: str) -> None:
    need = NEEDS.get(operation)
    if need is None:
        raise RefusedError("The server has no such operation. Upgrade the server.")
    if need == "the host":
        raise RefusedError("That can only be done on the server's own machine, without MORSE_URL.")
    has = {"any token": True, "a person's token": token.is_person}
    if not has.get(need, token.is_person and token.room is None):
        raise RefusedError(f"That needs {need}, and this is {token.name}'s for {token.room}.")
