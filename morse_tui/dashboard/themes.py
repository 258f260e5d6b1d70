"""The dark and light themes, their colours as Rich styles, and the person's saved choice."""

from contextlib import suppress
from pathlib import Path

from rich.style import Style
from textual.color import Color
from textual.dom import DOMNode
from textual.theme import Theme

from morse_core import names
from morse_tui.formatting import agent_hue

_THEME_FILE = "theme"
_FOCUSED_BORDER_SHARE = 0.7  # as `dashboard.tcss` has it
_TOKENS = {
    "keyword": "Keyword Operator.Word Comment.Preproc",
    "string": "Literal.String",
    "number": "Literal.Number Keyword.Constant Name.Constant Name.Decorator",
    "accent": "Name.Function Name.Tag Name.Attribute Generic.Heading Generic.Subheading",
    "code": "Name.Class Name.Builtin Name.Exception Name.Variable Keyword.Type",
    "soft": "Comment",
}


class ColorScheme:
    def __init__(self, name: str, *, dark: bool, hues: str, code_theme: str, **c: str) -> None:
        self.code_theme = code_theme
        self.base = Style(color=c["text"], bgcolor=c["base"])
        self.text, self.strong = Style(color=c["text"]), Style(color=c["text"], bold=True)
        self.soft, self.faint = Style(color=c["soft"]), Style(color=c["faint"])
        self.rule = Style(color=c["rule"], bold=False)
        focused = Color.parse(c["base"]).blend(Color.parse(c["accent"]), _FOCUSED_BORDER_SHARE)
        self.focused_rule = Style(color=focused.hex, bold=False)
        self.heading = Style(color=c["faint"], bold=False)
        self.accent, self.good = Style(color=c["accent"]), Style(color=c["good"])
        self.warn, self.bad = Style(color=c["warn"]), Style(color=c["bad"])
        self.code = Style(color=c["code"])
        self.panel, self.chosen = Style(bgcolor=c["panel"]), Style(bgcolor=c["chosen"])
        self.brand = Style(color=c["base"], bgcolor=c["accent"], bold=True)
        # Reversed, so that both still show with NO_COLOR.
        self.found = Style(color=c["warn"], bgcolor=c["base"], reverse=True)
        self.selected = Style(color=c["accent"], bgcolor=c["base"], reverse=True)
        self.added, self.removed = Style(bgcolor=c["added"]), Style(bgcolor=c["removed"])
        self.added_words = Style(bgcolor=c["added_words"])
        self.removed_words = Style(bgcolor=c["removed_words"])
        self.tokens: dict[tuple[str, ...], Style] = {
            tuple(token.split(".")): Style(color=c[color])
            for color, tokens in _TOKENS.items()
            for token in tokens.split()
        }
        """The style of each kind of token in a diff. None has a background, so tints show."""
        self._hues = [Style(color=hue, bold=True) for hue in hues.split()]
        self.theme = Theme(
            name=name,
            dark=dark,
            primary=c["accent"],
            secondary=c["code"],
            accent=c["accent"],
            foreground=c["text"],
            background=c["base"],
            surface=c["base"],
            panel=c["panel"],
            success=c["good"],
            warning=c["warn"],
            error=c["bad"],
            variables={
                "rule": c["rule"],
                "soft": c["soft"],
                "faint": c["faint"],
                "scrollbar": c["rule"],
                "scrollbar-hover": c["faint"],
                "scrollbar-active": c["accent"],
                "scrollbar-background": c["base"],
                "scrollbar-background-hover": c["base"],
                "scrollbar-background-active": c["base"],
                "block-cursor-background": c["chosen"],
                "block-cursor-foreground": c["text"],
            },
        )

    def agent(self, name: str) -> Style:
        return self.soft if name == names.EVERYONE else self._hues[agent_hue(name)]


DARK = ColorScheme(
    "morse-dark",
    dark=True,
    hues="#7aa2f7 #9ece6a #ff9e64 #bb9af7 #5fd7e8 #f78fb3 #e5d074 #5fd1b0",
    code_theme="one-dark",
    base="#14161f",
    panel="#1e2230",
    chosen="#283049",
    rule="#343b54",
    faint="#747d9c",
    soft="#9aa3c2",
    text="#d5daec",
    accent="#7aa2f7",
    code="#89ddff",
    good="#8fcf7a",
    warn="#e9b45f",
    bad="#f7768e",
    keyword="#bb9af7",
    string="#b5dd8b",
    number="#ff9e64",
    added="#172a24",
    added_words="#234a34",
    removed="#301c28",
    removed_words="#5a2837",
)
LIGHT = ColorScheme(
    "morse-light",
    dark=False,
    hues="#2456c9 #3d7a1a #b4500a #7b3fc9 #00738f #b82d6c #806a00 #0b7a62",
    code_theme="friendly",
    base="#fbfaf7",
    panel="#efede6",
    chosen="#dfe6f7",
    rule="#cfcdc6",
    faint="#767a89",
    soft="#565b6e",
    text="#23262f",
    accent="#2456c9",
    code="#006a85",
    good="#2f7a2a",
    warn="#a35d00",
    bad="#c2283f",
    keyword="#7b3fc9",
    string="#2c6a12",
    number="#a8480a",
    added="#e4f4df",
    added_words="#bfe6b6",
    removed="#fce8e6",
    removed_words="#f6c3c1",
)


def colors_of(node: DOMNode) -> ColorScheme:
    return DARK if node.app.current_theme.dark else LIGHT


def saved_theme(home: Path) -> str:
    with suppress(OSError):
        if (home / _THEME_FILE).read_bytes().strip() == b"light":
            return LIGHT.theme.name
    return DARK.theme.name


def save_theme(home: Path, *, dark: bool) -> None:
    """Saves the choice of theme for the next start, unless `home` cannot be written."""
    with suppress(OSError):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / _THEME_FILE).touch(0o600)
        (home / _THEME_FILE).write_text("dark\n" if dark else "light\n")
