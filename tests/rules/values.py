"""Builds the plain values that the rules take, with defaults for what a test leaves out."""

from morse_core.types.mail import Message


def message(body="hi", **fields):
    defaults = {"id": 1, "thread_id": "t1", "sender": "api", "kind": "message", "subject": None}
    return Message(**defaults | fields, body=body, to=("web",), at=0.0)
