"""Kilo, a fork of OpenCode that takes the same configuration and plugin under its own name."""

from morse_core.harnesses.adapters.opencode import OpenCode
from morse_core.harnesses.launching.launch import Launch


class Kilo(OpenCode):
    name, title, package = "kilo", "Kilo", "@kilocode/cli"
    verified = (7, 7, 7)
    after_init = "Restart Kilo if it is running. If you use its daemon, set KILO_NO_DAEMON=1 too."
    own_variables = ("KILO_PID",)
    client_name = "kilo"
    shows_wakes = True  # after a stop or Esc, a synthetic prompt starts no turn

    def prepare(self, launch: Launch) -> None:
        super().prepare(launch)
        # Kilo would attach to a running daemon, which has none of this launch's variables.
        launch.variables["KILO_NO_DAEMON"] = "1"


HARNESS = Kilo()
