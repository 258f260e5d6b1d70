"""Reads what a test asserts on from messages, mailboxes and members."""


def bodies(messages):
    return [message["body"] if isinstance(message, dict) else message.body for message in messages]


def service_of(mailbox):
    """The operations that the front ends use, on a mailbox's own connection."""
    return mailbox._room


def database_of(mailbox):
    return mailbox._room.connection.database


def session_of(member):
    return member._operations.session
