"""`morse`, with limits that a busy machine does not exceed. The real ones suit a person."""

import sys

from morse_core.fleet import ending, starting, tmux
from morse_tui.cli import main

patience = float(sys.argv.pop(1))
for module in (ending, starting, tmux):
    assert module._PATIENCE_SECONDS
    module._PATIENCE_SECONDS = patience
main()
