"""Makes the reference of the commands from their help texts."""

from typer.core import TyperArgument, TyperOption

from docgen import markdown
from morse_tui.cli import app, catalog, help_labels, help_pages

SOURCE = "the help texts in morse_tui/cli/commands/"
_SHARED = ("--as", "--json", "--toon")
_INTRODUCTION = """\
# Commands

`morse --help` lists the daily commands, `morse help` lists them all, and
`morse help COMMAND` prints what this page says of one.

| See also | For |
|---|---|
| [Commands in scripts](scripting.md) | Who a command speaks as, exit codes, and JSON results |
| [Settings and limits](settings.md) | Environment variables, and the size of input |
| [Looking after the store](upkeep.md) | Backups, pruning, exports, and removing morse |"""


def blocks():
    root = app.group_of()
    yield _INTRODUCTION
    yield markdown.table(
        ["To", "Commands"],
        [
            [title, ", ".join(f"[{name}](#{name})" for name in names)]
            for title, names in catalog.SECTIONS.items()
        ],
    )
    yield from _common_options(root)
    for title, names in catalog.SECTIONS.items():
        yield f"## {title}"
        for name in names:
            yield from _command(name, root.commands[name])


def _common_options(root):
    yield "## Common options"
    yield (
        "Each command's usage line shows which of `--as`, `--json` and `--toon` it takes. "
        "`--room` works before or after any command. The last three options take no command."
    )
    shared = [one for one in root.commands["send"].params if one.opts[0] in _SHARED]
    own = help_pages.root_options(root).items()
    rows = [*map(_option_row, shared), *([f"`{label}`", text] for label, text in own)]
    yield markdown.table(["Option", "Meaning"], rows)


def _command(path, command):
    arguments = [one for one in command.params if isinstance(one, TyperArgument)]
    options = [one for one in command.params if isinstance(one, TyperOption)]
    own = [one for one in options if one.opts[0] not in _SHARED]
    usage = [
        f"morse {path}",
        *map(help_labels.label_of, arguments),
        *(_option_label(one) for one in own if one.required),
        *(["[OPTIONS]"] if own else []),
        *(f"[{_option_label(one)}]" for one in options if one not in own),
    ]
    yield f"### {path}"
    yield f"`{' '.join(usage)}`"
    for paragraph in help_labels.paragraphs(command.help):
        if help_labels.is_example(paragraph):
            yield markdown.shell(line.removeprefix("$ ") for line in paragraph.splitlines())
        else:
            yield markdown.prose(paragraph)
    rows = [[f"`{help_labels.label_of(one)}`", markdown.prose(one.help)] for one in arguments]
    if rows := [*rows, *map(_option_row, own)]:
        yield markdown.table(["Takes", "Meaning"], rows)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{path} {name}", inner)


def _option_label(option):
    return f"{', '.join(option.opts)} {help_labels.value_of(option)}".rstrip()


def _option_row(option):
    has_default = not option.is_flag and option.default is not None
    default = f" Default: {option.default}." if has_default else ""
    return [f"`{_option_label(option)}`", markdown.prose(option.help) + default]
