"""Gives a launch its own token for a server. The person's token never reaches the harness."""

import os
from pathlib import Path

from morse_core import service
from morse_core.config.settings import Settings
from morse_core.harnesses.launching.launch import Launch
from morse_core.service import credentials, procedures
from morse_core.service.interfaces import Room

VARIABLES = ("MORSE_TOKEN", "MORSE_TOKEN_FILE")


async def connect_as_agent(room: Room, launch: Launch) -> Room:
    """Puts an agent's token among the launch's files, and returns a connection that uses it."""
    assert room.url
    secret = room.own_token(launch.name)
    if secret is None:
        place = credentials.digest(f"{os.uname().nodename} {launch.folder}")[:16]
        secret, _ = await procedures.issue_token(room, launch.name, purpose=f"launch {place}")
    launch.files[launch.folder / credentials.LAUNCH_TOKEN_FILE] = secret
    environ = {"MORSE_CA_FILE": room.settings.get("MORSE_CA_FILE") or ""}
    return service.connect(launch.room, url=room.url, token=secret, environ=environ)


def of_outer_launch(settings: Settings) -> dict[str, str]:
    """Returns the variable that names the token of the agent that runs this command, if needed.

    An agent that starts a helper signs in with its own token to ask for the helper's.
    """
    folder = settings.get("MORSE_LAUNCH")
    if folder and settings.get("MORSE_URL") and not any(map(settings.get, VARIABLES)):
        return {"MORSE_TOKEN_FILE": str(Path(folder, credentials.LAUNCH_TOKEN_FILE))}
    return {}
