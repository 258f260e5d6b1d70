"""Copies text to the clipboard, and tells the person whether that is known to have worked."""

import os
import subprocess
from typing import Any

from textual.app import App

from morse_core.config import environment


def copy_text(app: App[Any], text: str) -> None:
    app.copy_to_clipboard(text)
    if os.environ.get("TERM_PROGRAM") != "Apple_Terminal":
        app.notify("Copied, if your terminal allows it.", timeout=2)  # OSC 52 has no reply
        return
    try:  # macOS Terminal ignores OSC 52, and pbcopy takes its encoding from the locale
        utf8 = environment.for_program(os.environ) | {"LC_ALL": "en_US.UTF-8"}
        subprocess.run(["pbcopy"], input=text.encode(), env=utf8, check=True, timeout=2)
    except (OSError, subprocess.SubprocessError) as error:
        app.notify(str(error), title="Not copied", severity="error", markup=False)
    else:
        app.notify("Copied.", timeout=2)
