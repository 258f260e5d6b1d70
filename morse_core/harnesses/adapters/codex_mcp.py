"""Becomes the command in its arguments, having cancelled the signal for its parent's death.

Codex has Linux send its MCP servers SIGTERM if it dies. It ends them in the same way when it
quits, so a killed Codex would read as having left. The end of its input still ends the server.
"""

import ctypes
import os
import sys

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(0))
    os.execvp(sys.argv[1], sys.argv[1:])
