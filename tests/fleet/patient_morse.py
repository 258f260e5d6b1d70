"""`morse`, with limits that a busy machine does not exceed. The real ones suit a person."""

import os
import sys

from morse_core.fleet import ending, following, tmux
from morse_tui.cli import main
from morse_tui.cli.output import progress

patience = float(sys.argv.pop(1))
for module, limit, seconds in (
    (ending, "_PATIENCE_SECONDS", patience),
    (tmux, "_PATIENCE_SECONDS", patience),
    (following, "_PATIENCE_SECONDS", patience),
    (following, "_BETWEEN_LOOKS_SECONDS", float(os.environ.get("BETWEEN_LOOKS", patience))),
    (progress, "_QUIET_SECONDS", patience),
):
    assert hasattr(module, limit)
    setattr(module, limit, seconds)
main()
