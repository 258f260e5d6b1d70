"""The table of commands: which module has each, and where the help lists it."""

# Each section of `morse help`, its modules in `commands/`, and each module's commands.
_SECTIONS = {
    "Run a fleet": {"fleet": ["up", "attach", "down"], "dashboard": ["watch", "demo"]},
    "Give work, and land it": {
        "tasks": ["task"],
        "review": ["diff", "land", "discard"],
        "files": ["files"],
    },
    "Steer the agents": {"steering": ["stop", "resume", "dismiss", "retire"]},
    "Send and read mail": {
        "mail": ["send", "ask", "reply", "wait", "inbox"],
        "membership": ["receipts", "mute", "register", "leave"],
    },
    "See what is happening": {
        "status": ["status"],
        "digest": ["digest"],
        "alerts": ["alerts"],
        "log": ["log", "history", "thread", "search"],
        "agents": ["roster", "counters", "rooms"],
    },
    "Set up": {
        "join": ["join", "init", "prompt"],
        "roles": ["roles"],
        "doctor": ["doctor"],
        "help": ["help"],
    },
    "Look after the store": {
        "export": ["export"],
        "backups": ["backup", "restore"],
        "upkeep": ["prune", "reset"],
    },
    "Work across machines": {
        "server": ["serve", "migrate"],
        "tokens": ["token"],
        "login": ["login", "logout"],
    },
    "Run by an agent's program": {"harness": ["mcp", "hook", "notice"]},
}

COMMANDS = {
    command: module
    for modules in _SECTIONS.values()
    for module, commands in modules.items()
    for command in commands
}
"""Each command's module."""

SECTIONS = {
    title: [command for commands in modules.values() for command in commands]
    for title, modules in _SECTIONS.items()
}
"""What `morse help` lists."""

DAILY = {
    "Run a fleet": ["up", "watch", "status", "attach", "down"],
    "Direct the agents": ["send", "reply", "task", "stop", "resume"],
    "Review their work": ["diff", "land"],
}
"""What `morse --help` lists. It must fit on one screen."""
