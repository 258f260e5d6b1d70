"""The two lists of commands: the daily ones of `morse --help`, and all of them in `morse help`.

Typer's own list has no way to leave a command out and still complete it, and puts options first.
"""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from typer.core import TyperGroup, TyperOption

from morse_tui.cli import catalog
from morse_tui.cli.output.blocks import Block

_COLUMNS = 80
_NEXT_STEPS = {
    "morse demo": "Try it on scripted agents.",
    "morse doctor": "Check this installation.",
    "morse help": f"List all {len(catalog.COMMANDS)} commands.",
    "morse help COMMAND": "Explain one command and its options.",
}


def daily(root: TyperGroup) -> Iterator[Block]:
    """Yields the page of `morse --help`."""
    yield [("Usage: ", "yellow"), ("morse [COMMAND] [OPTIONS]", "bold")]
    yield []
    for line in (root.help or "").splitlines():
        yield [line]
    yield from _sections(root, catalog.DAILY)
    yield from _section("More", _NEXT_STEPS)
    yield from _section("Options", root_options(root))


def every_command(root: TyperGroup) -> Iterator[Block]:
    """Yields the page of `morse help`."""
    yield ["These are all the commands. `morse help COMMAND` explains one."]
    yield from _sections(root, catalog.SECTIONS)


def root_options(root: TyperGroup) -> dict[str, str]:
    """Returns the help of each option that `morse` itself takes, by its label."""
    return {
        f"{one.opts[0]} {one.metavar or ''}".rstrip(): one.help or ""
        for one in root.params
        if isinstance(one, TyperOption)
    }


def _sections(root: TyperGroup, sections: Mapping[str, Sequence[str]]) -> Iterator[Block]:
    width = max(len(name) for names in sections.values() for name in names)
    for title, names in sections.items():
        summaries = {name: (root.commands[name].help or "").partition("\n")[0] for name in names}
        yield from _section(title, {name.ljust(width): text for name, text in summaries.items()})


def _section(title: str, rows: Mapping[str, str]) -> Iterator[Block]:
    yield []
    yield [(title, "bold")]
    width = max(map(len, rows))
    for label, text in rows.items():
        first, *rest = textwrap.wrap(text, _COLUMNS - width - 4)
        yield [(f"  {label:{width}}  ", "cyan"), first]
        for line in rest:
            yield [" " * (width + 4), line]
