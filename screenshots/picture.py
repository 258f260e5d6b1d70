"""Redraws an exported screen cell by cell, and has `rsvg-convert` turn that into a PNG.

Textual's own export loads a font from the web, and leaves gaps in borders with any other. Here
each character is placed on the grid, and lines and blocks are shapes, so any local font will do.
"""

import re
import subprocess
from collections.abc import Iterator
from html import escape
from xml.etree import ElementTree

from rich.cells import cell_len
from textual.app import App

WIDTH, HEIGHT, MARGIN = 9, 20, 12
FONTS = "Fira Code, Menlo, DejaVu Sans Mono, monospace"
_EXPORTED_WIDTH, _EXPORTED_HEIGHT = 12.2, 24.4
_STROKES = {
    "─": "M0 10.5h9",
    "│": "M4.5 0v20",
    "╭": "M9 10.5q-4.5 0 -4.5 5v4.5",
    "╮": "M0 10.5q4.5 0 4.5 5v4.5",
    "╰": "M9 10.5q-4.5 0 -4.5 -5v-5.5",
    "╯": "M0 10.5q4.5 0 4.5 -5v-5.5",
}
_BLOCKS = {
    "▌": (0, 0, 4.5, HEIGHT),
    "▎": (0, 0, 2.5, HEIGHT),
    "┃": (3, 0, 3, HEIGHT),
    "━": (0, 9, WIDTH, 3),
    **{bar: (0, HEIGHT - 2.5 * n, WIDTH, 2.5 * n) for n, bar in enumerate("▁▂▃▄▅▆▇█", 1)},
}


def png(app: App[None], zoom: float = 1.5) -> bytes:
    command = ["rsvg-convert", "--zoom", str(zoom)]
    return subprocess.run(
        command, input=_svg(app).encode(), stdout=subprocess.PIPE, check=True
    ).stdout


def _svg(app: App[None]) -> str:
    exported = app.export_screenshot()
    styles = dict(re.findall(r"\.(terminal-\d+-r\d+) \{ (.*?) \}", exported))
    screen = ElementTree.fromstring(exported).findall("{*}g")[-1]
    shapes = [_background(rect) for rect in screen.iterfind("{*}rect")]
    for run in screen.iterfind(".//{*}text"):
        shapes += _characters(run, styles[run.attrib["class"]])
    width, height = app.size.width * WIDTH + 2 * MARGIN, app.size.height * HEIGHT + 2 * MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">'
        f'<rect width="{width}" height="{height}" rx="10" fill="{app.current_theme.background}"/>'
        f'<g transform="translate({MARGIN} {MARGIN})" font-family="{FONTS}" font-size="14.6" '
        f'text-anchor="middle">{"".join(shapes)}</g></svg>'
    )


def _corner(element: ElementTree.Element) -> tuple[int, int]:
    column = round(float(element.attrib["x"]) / _EXPORTED_WIDTH)
    return column * WIDTH, int(float(element.attrib["y"]) // _EXPORTED_HEIGHT) * HEIGHT


def _background(rect: ElementTree.Element) -> str:
    width = round(float(rect.attrib["width"]) / _EXPORTED_WIDTH) * WIDTH
    return _rect(*_corner(rect), width, HEIGHT, f"fill: {rect.attrib['fill']}")


def _characters(run: ElementTree.Element, style: str) -> Iterator[str]:
    x, y = _corner(run)
    for character in run.text or "":
        width = cell_len(character) * WIDTH
        if character in _STROKES:
            stroke = f"{style.replace('fill', 'stroke')}; fill: none; stroke-width: 1.2"
            shift = f'transform="translate({x} {y})"'
            yield f'<path {shift} d="{_STROKES[character]}" style="{stroke}"/>'
        elif character in _BLOCKS:
            left, top, *size = _BLOCKS[character]
            yield _rect(x + left, y + top, size[0], size[1], style)
        elif not character.isspace():
            place = f'x="{x + width / 2}" y="{y + 15}"'
            yield f'<text {place} style="{style}">{escape(character)}</text>'
        x += width


def _rect(x: float, y: float, width: float, height: float, style: str) -> str:
    place = f'x="{x}" y="{y}" width="{width}" height="{height}"'
    return f'<rect {place} style="{style}" shape-rendering="crispEdges"/>'
