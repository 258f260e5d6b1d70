"""Makes the pages of the manual that are generated from the code. `make docs` writes them."""

from pathlib import Path

from docgen import commands, tools

_REFERENCE = Path(__file__).resolve().parents[1] / "docs" / "reference"
_WARNING = "<!-- `make docs` generates this page. To change it, edit {source}. -->"


def pages():
    """Returns the text that each generated page should have, by its path."""
    return {
        _REFERENCE / name: "\n\n".join([_WARNING.format(source=page.SOURCE), *page.blocks()]) + "\n"
        for name, page in (("commands.md", commands), ("tools.md", tools))
    }
