"""Writes a first fleet file: a lead, and a peer for each role, on a harness that is installed."""

from pathlib import Path

import tomlkit

from morse_core import names
from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.fleet import file
from morse_core.git import checkouts
from morse_core.git.repository import Repository
from morse_core.harnesses import adapters, programs
from morse_core.harnesses.roles import finder

_FEWEST_PEERS, _MOST_PEERS = 2, 4
_LEADS_PROMPT = "Ask the operator what to work on, then split it into tasks for your peers."
_HEADING = """\
# `morse up` starts these agents, and `morse down` ends them.
# Each can have: harness, role, prompt, args, count, and worktree = true.

# setup = "npm ci"    # runs in each new worktree, before its agent starts
# check = "npm test"  # must pass on the merged result before anything lands

"""


def text(settings: Settings) -> str:
    """Returns the file to offer. Each peer has a worktree, if there is a commit to start from."""
    found = finder.list_roles(settings, plugins=False).roles
    roles = {role.name: role for role in found if not settings.is_operator(role.name)}
    lead = next((name for name in roles if names.key(name) == "lead"), "lead")
    peers = [name for name in roles if name != lead][:_MOST_PEERS]
    spare = (name for name in ("builder", "reviewer") if name not in map(names.key, peers))
    peers += [*spare][: max(0, _FEWEST_PEERS - len(peers))]
    agents: dict[str, dict[str, object]] = {
        name: {}
        if name in roles and roles[name].harness
        else {"harness": _installed_harness(settings)}
        for name in (lead, *peers)
    }
    agents[lead]["prompt"] = _LEADS_PROMPT
    repository = Repository.at(file.find_root(), settings.environ)
    if repository and programs.which("git", settings) and checkouts.has_commits(repository):
        for name in peers:
            agents[name]["worktree"] = True
    return _HEADING + tomlkit.dumps({"agents": agents})


def save(root: Path, content: str) -> None:
    path = root / file.PATH
    path.parent.mkdir(exist_ok=True)
    with path.open("x", encoding="utf-8") as new:
        new.write(content)


def _installed_harness(settings: Settings) -> str:
    for name in (adapters.DEFAULT, *adapters.NAMES):
        if programs.which(name, settings):
            return name
    raise InputError(
        f"No harness is installed: the PATH has none of {', '.join(adapters.NAMES)}. Install one, "
        f"as with `{adapters.find(adapters.DEFAULT).install_command}`. `morse demo` needs none."
    )
