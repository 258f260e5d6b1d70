"""No program that morse starts inherits the person's token or a database's password."""

import ast
import re
import shlex
from pathlib import Path

import pytest

from morse_core.config import environment
from tests.harnesses.workspace import Workspace, save

ROOT = Path(__file__).parents[2]
STARTS_A_PROCESS = re.compile(
    r"(\w+\.)*(subprocess\.(run|call|check_call|check_output|getoutput|getstatusoutput)|Popen"
    r"|(create_)?subprocess_(exec|shell)|run_process|open_process|(typer|click)\.(edit|launch)"
    r"|echo_via_pager|webbrowser\.open\w*|os\.(system|popen|(exec|spawn)[lv]\w*|posix_spawnp?))"
)
EXEMPT = {
    "morse_tui/cli/__init__.py": "It runs the same command again, in UTF-8.",
    "morse_core/fleet/pane.py": "It is given an environment that `for_morse` built.",
    "morse_core/harnesses/adapters/codex_mcp.py": "It becomes the MCP server that Codex started.",
}
SECRETS = {
    "MORSE_TOKEN": "secret",
    "MORSE_TOKEN_FILE": "/secret",
    "MORSE_DB": "postgresql://me:secret@db/morse",
    "PGPASSWORD": "secret",
}


def is_built_there(expression, module):
    """Returns whether a value comes from `environment`, by way of the module's own definitions."""
    seen, waiting = set(), [expression]
    for node in (node for part in waiting for node in ast.walk(part)):
        name = getattr(node, "id", None) or getattr(node, "attr", "")
        if name.startswith("for_") and hasattr(environment, name):
            return True
        if isinstance(node, ast.Name) and name not in seen:
            seen.add(name)
            waiting += [
                each
                for each in ast.walk(module)
                if (isinstance(each, ast.FunctionDef) and each.name == name)
                or (isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) == name)
            ]
    return False


def careless_starts(source):
    module = ast.parse(source)
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
        if STARTS_A_PROCESS.fullmatch(name := ast.unparse(call.func)):
            given = [word.value for word in call.keywords if word.arg == "env"]
            given += call.args[2:] if name == "os.execve" else []
            if not any(is_built_there(value, module) for value in given):
                yield call.lineno


def test_every_process_is_started_with_an_environment_from_the_one_module():
    careless = {
        path.relative_to(ROOT).as_posix()
        for path in ROOT.glob("morse_*/**/*.py")
        if any(careless_starts(path.read_text()))
    }
    assert careless == EXEMPT.keys()


@pytest.mark.parametrize(
    "source",
    [
        "subprocess.run(['vi'])",
        "lazy.subprocess.Popen(['vi'], env=settings.environ)",
        "own = os.environ | {}\nasyncio.create_subprocess_shell('vi', env=own)",
        "typer.edit('text')",
    ],
)
def test_a_careless_start_is_noticed(source):
    assert any(careless_starts(source))


@pytest.mark.parametrize("whose", ["program", "scratch_store", "tmux_server", "demo"])
def test_a_secret_is_left_out(whose):
    built = getattr(environment, f"for_{whose}")(SECRETS | {"LD_LIBRARY_PATH": "/lib"})
    assert built == {"LD_LIBRARY_PATH": "/lib"}


def test_a_harness_that_is_asked_a_question_gets_no_token(tmp_path, room):
    workspace, seen = Workspace(tmp_path / "work"), tmp_path / "seen"
    record = f'echo "$* $MORSE_TOKEN" >> {shlex.quote(str(seen))}\nexec '
    save(workspace.bin / "codex", (workspace.bin / "codex").read_text().replace("exec ", record))
    room.serve()
    given = {name: room.env[name] for name in ("MORSE_URL", "MORSE_TOKEN")}
    workspace.plan("--harness", "codex", **given)
    workspace.close()
    assert "--version" in seen.read_text()
    assert "app-server" in seen.read_text()
    assert given["MORSE_TOKEN"] not in seen.read_text()
