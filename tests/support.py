"""Real `morse` processes on a store of their own, driven as a harness and a shell drive them."""

import asyncio
import itertools
import json
import os
import queue
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import Future
from contextlib import closing, suppress
from pathlib import Path

from morse_core.system.clock import Moment
from morse_tui.cli import MORSE

PATIENCE = 90


def eventually(check, patience=PATIENCE):
    """The first true value of `check`, for a change in another process that sends no event."""
    deadline = time.monotonic() + patience
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {patience} s"
        time.sleep(0.02)
    return value


async def parked(box, name, call):
    """Starts `call`, and returns its task once the agent is parked or the call has ended."""
    task = asyncio.create_task(call)
    while not task.done():
        if any(a.name == name and a.presence == "parked" for a in await box.roster()):
            break
    return task


def bodies(messages):
    return [message["body"] if isinstance(message, dict) else message.body for message in messages]


def service_of(mailbox):
    """The operations that the front ends use, on a mailbox's own connection."""
    return mailbox._room


def database_of(mailbox):
    return mailbox._room.connection.database


def session_of(member):
    return member._operations.session


class Clock:
    """A clock that moves only when told to."""

    def __init__(self):
        self.wall, self.steady = 1_800_000_000.0, 1000.0

    def __call__(self):
        return Moment(self.wall, self.steady)

    def advance(self, seconds):
        self.wall += seconds
        self.steady += seconds


class ToolError(Exception):
    pass


class Pending(Future):
    """A request's response, or `None` if the server ended without one."""

    def __init__(self, request_id):
        super().__init__()
        self.id = request_id
        self.answered_at = None

    def text(self):
        response = self.result(PATIENCE)
        if response is None:
            raise ConnectionError("the server ended")
        if "error" in response:
            raise ToolError(response["error"]["message"])
        (part,) = response["result"]["content"]
        if response["result"].get("isError"):
            raise ToolError(part["text"])
        return part["text"]

    def value(self):
        return json.loads(self.text())


class Server:
    """One `morse mcp` process. Call it with a tool's name, less the prefix."""

    def __init__(self, command, env, cwd, **popen):
        self.process = subprocess.Popen(
            [*command, "mcp"],
            env=env,
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **popen,
        )
        self.unrequested = queue.Queue()
        self._ids = itertools.count(1)
        self._pending = {}
        self._ended, self._last = False, object()
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __call__(self, tool, /, **arguments):
        return self.start(tool, **arguments).value()

    def start(self, tool, /, **arguments):
        return self.request("tools/call", {"name": f"morse_{tool}", "arguments": arguments})

    def greet(self, client="tests"):
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": client, "version": "1"},
        }
        self.greeting = self.request("initialize", hello).result(PATIENCE)
        self.notify("notifications/initialized", {})
        return self

    def request(self, method, params):
        pending = Pending(next(self._ids))
        with self._lock:
            if self._ended:
                pending.set_result(None)
            else:
                self._pending[pending.id] = pending
        self._send({"id": pending.id, "method": method, "params": params})
        return pending

    def notify(self, method, params):
        self._send({"method": method, "params": params})

    def cancel(self, pending):
        with self._lock:
            self._pending.pop(pending.id, None)
        self.notify("notifications/cancelled", {"requestId": pending.id})

    def write(self, data):
        with suppress(BrokenPipeError, ValueError):
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def all_mail(self):
        pages = iter(lambda: self("inbox")["messages"], [])
        return [message for page in pages for message in page]

    def stop_reading(self):
        """Closes the server's output, once everything already in it has been read."""
        self._last = -1
        self._send({"id": self._last, "method": "ping"})
        self._reader.join()

    def hang_up(self):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.hang_up()
        self._reader.join()

    def _send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                now = time.perf_counter()
                if not line.endswith(b"\n"):  # killed in the middle of a write
                    break
                message = json.loads(line)
                if message.get("id") == self._last:
                    break
                with self._lock:
                    pending = self._pending.pop(message.get("id"), None)
                if pending:
                    pending.answered_at = now
                    pending.set_result(message)
                else:
                    self.unrequested.put(message)
        with self._lock:
            self._ended = True
            for pending in self._pending.values():
                pending.set_result(None)


class Room:
    """A scratch home with its own store or PostgreSQL `database`. The room is called `shop`."""

    def __init__(self, folder, database=None):
        self.folder, self.command, self.database = Path(folder), MORSE, database
        self.home = self.folder / "morse-home"
        self.store = self.home / "mailbox.db"
        self.env = {
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "MORSE_HOME": str(self.home),
            "MORSE_ROOM": "shop",
            "MORSE_FORMAT": "json",
        } | ({"MORSE_DB": database} if database else {})
        self._servers, self._commands = [], []
        self.host = self.host_env = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for server in self._servers:
            server.kill()
        for command in self._commands:
            with command:
                command.kill()

    def serve(self, *options):
        """Starts `morse serve`. From now on every process is its client, with a person's token."""
        self.host_env, self._host_options = self.env, ["--port", "0", *options]
        token = self.issue("operator", "--person", "--all-rooms")
        self.restart_host()
        self._host_options[1] = self.url.rpartition(":")[2]
        home = str(self.folder / "client-home")
        self.env = self.env | {"MORSE_HOME": home, "MORSE_URL": self.url, "MORSE_TOKEN": token}
        self.env.pop("MORSE_DB", None)
        return self

    def restart_host(self):
        """With SIGKILL, if it is running."""
        if self.host:
            self.host.kill()
            self.host.wait()
        command = [*self.command, "serve", *self._host_options]
        self.host = subprocess.Popen(command, env=self.host_env, stdout=subprocess.PIPE, text=True)
        self._commands.append(self.host)
        self.url = self.host.stdout.readline().split()[-1]

    def issue(self, name, *options):
        command = [*self.command, "token", "add", name, *options]
        return subprocess.check_output(command, env=self.host_env, text=True).strip()

    def environment(self, agent=None, **changes):
        """A change to `None` removes the variable."""
        env = self.env | {"MORSE_AGENT": agent} | changes
        return {name: value for name, value in env.items() if value is not None}

    def spawn(self, name, popen=None, **env):
        self._servers.append(
            Server(self.command, self.environment(name, **env), self.folder, **(popen or {}))
        )
        return self._servers[-1]

    def join(self, *names, **env):
        servers = [self.spawn(name, **env) for name in names]
        for server in servers:
            server.greet().start("register").text()
        return servers

    def start(self, *words, agent=None, cwd=None, popen=None, **env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self._commands.append(
            subprocess.Popen(
                [*self.command, *words],
                env=self.environment(agent, **env),
                cwd=cwd or self.folder,
                **pipes | (popen or {}),
            )
        )
        return self._commands[-1]

    def run(self, *words, stdin=b"", **options):
        command = self.start(*words, **options)
        data = stdin.encode() if isinstance(stdin, str) else stdin
        out, err = command.communicate(data if command.stdin else None, PATIENCE)
        return subprocess.CompletedProcess(
            words, command.returncode, (out or b"").decode(), (err or b"").decode()
        )

    def json(self, *words, **options):
        done = self.run(*words, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def error(self, *words, **options):
        """What a failing command says, having checked how it fails."""
        done = self.run(*words, **options)
        assert (done.returncode, done.stdout) == (3, ""), done.stderr
        assert done.stderr.startswith("morse: "), done.stderr
        assert len(done.stderr.splitlines()) <= 2
        return done.stderr

    def sql(self, statement, *parameters):
        if self.database:
            import psycopg  # slow to import, and the soak's clients import this module

            with psycopg.connect(self.database) as connection:
                found = connection.execute(statement.replace("?", "%s"), parameters or None)
                return found.fetchall() if found.description else []
        with closing(sqlite3.connect(self.store, timeout=PATIENCE)) as connection, connection:
            return connection.execute(statement, parameters).fetchall()

    def await_parked(self, name, parks=1):
        sql = "SELECT count(*) FROM parks JOIN agents ON id = agent_id WHERE name = ?"
        eventually(lambda: self.sql(sql, name) == [(parks,)])
