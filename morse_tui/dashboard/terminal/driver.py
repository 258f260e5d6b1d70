"""Textual's POSIX driver, mended for a closed or lent terminal, and for key codes in a paste."""

import codecs
import io
import os
import re
import select
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

from morse_core.text import visible

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_ESCAPE, _PASTE_START, _PASTE_END = "\x1b", "\x1b[200~", "\x1b[201~"
# A character and its modifiers, as kitty and tmux write them, and as xterm does.
_KEY_CODE = re.compile(r"\x1b\[(?:(\d{1,6})(?:;(\d{1,3}))?u|27;(\d{1,3});(\d{1,6})~)")
_CONTROL = 4


class TerminalDriver(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Textual would draw on standard error, which the person may have sent to a file.
        output = _Output(1, "w", closefd=False)
        self._file = io.TextIOWrapper(io.BufferedWriter(output), "utf-8", "replace")
        self._is_suspended = False

    def suspend_application_mode(self) -> None:
        super().suspend_application_mode()
        self._is_suspended = True

    def resume_application_mode(self) -> None:
        self._is_suspended = False
        super().resume_application_mode()

    def write(self, data: str) -> None:
        """Writes to the terminal, or drops the data while the dashboard is suspended.

        The app keeps running while the person is attached, and would block on the stopped writer.
        """
        if not self._is_suspended:
            super().write(data)

    def run_input_thread(self) -> None:
        """Reads input until the terminal closes, and then exits the app.

        Textual's own loop spins at the end of input, and under `make` no SIGHUP ends it.
        """
        parser, pastes = XTermParser(), PasteDecoder()
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        while not self.exit_event.is_set():
            if select.select([self.fileno], [], [], 0.1)[0]:
                if not (data := self._read()):
                    self._loop.call_soon_threadsafe(self._app.exit)
                    return
                if text := pastes.feed(decode(data)):
                    for event in parser.feed(text):
                        self.process_message(event)
            for event in parser.tick():
                self.process_message(event)

    def _read(self) -> bytes:
        with suppress(OSError):  # a closed terminal gives EIO or nothing, by platform and timing
            return os.read(self.fileno, 4096)
        return b""


class _Output(io.FileIO):
    """Ignores failed writes, which would end Textual's writer thread and so block the app."""

    def write(self, data: "ReadableBuffer", /) -> int:
        with suppress(OSError):
            return super().write(data)
        return memoryview(data).nbytes


class PasteDecoder:
    """Turns the escape codes inside a paste into text, or Textual would take them for keys."""

    def __init__(self) -> None:
        self._is_pasting = False
        self._seen = ""
        """The paste so far. Outside a paste, the end of the input, in case a marker is split."""

    def feed(self, text: str) -> str:
        """Returns the input that is ready for Textual's parser."""
        ready = ""
        while text:
            marker = _PASTE_END if self._is_pasting else _PASTE_START
            before, found, rest = (self._seen + text).partition(marker)
            if self._is_pasting:
                ready += _as_text(before) + found if found else ""
                self._seen = "" if found else before
            else:
                ready += text[: len(text) - len(rest)]
                self._seen = "" if found else before[-len(marker) :]
            self._is_pasting ^= bool(found)
            text = rest
        return ready


def _as_text(paste: str) -> str:
    return _KEY_CODE.sub(_character, paste).replace(_ESCAPE, visible(_ESCAPE))


def _character(code: re.Match[str]) -> str:
    number, modifiers = int(code[1] or code[4]), int(code[2] or code[3] or 1) - 1
    if modifiers & _CONTROL and ord("@") <= number <= ord("z"):
        number &= 0x1F
    return code[0] if 0xD800 <= number <= 0xDFFF else chr(number)
