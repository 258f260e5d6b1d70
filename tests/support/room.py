"""Real `morse` processes on a store of their own, driven as a harness and a shell drive them."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from morse_tui.cli import MORSE
from tests.support import processes
from tests.support.mcp_client import Server
from tests.support.waiting import PATIENCE, eventually


class Room:
    """A scratch home with its own store or PostgreSQL `database`. The room is called `shop`.

    Its processes are `fresh`, as the benchmark needs, or else forked where they can be. `spawn`,
    `start` and `run` take `fresh` too, for a test of start-up or of a process's parent.
    """

    def __init__(self, folder, database=None, *, fresh=True):
        self.fresh = fresh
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
        words = ["serve", *self._host_options]
        self.host = self._start(words, env=self.host_env, stdout=subprocess.PIPE, text=True)
        self._commands.append(self.host)
        self.url = self.host.stdout.readline().split()[-1]

    def issue(self, name, *options):
        words = ["token", "add", name, *options]
        with self._start(words, env=self.host_env, stdout=subprocess.PIPE, text=True) as command:
            token = command.stdout.read().strip()
        assert command.returncode == 0
        return token

    def environment(self, agent=None, **changes):
        """A change to `None` removes the variable."""
        env = self.env | {"MORSE_AGENT": agent} | changes
        return {name: value for name, value in env.items() if value is not None}

    def spawn(self, name, popen=None, fresh=None, **env):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | (popen or {})
        env = self.environment(name, **env)
        server = Server(self._start(["mcp"], fresh, env=env, cwd=self.folder, **options))
        self._servers.append(server)
        return server

    def join(self, *names, **env):
        servers = [self.spawn(name, **env) for name in names]
        for server in servers:
            server.greet().start("register").text()
        return servers

    def start(self, *words, agent=None, cwd=None, popen=None, fresh=None, **env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self._commands.append(
            self._start(
                words,
                fresh,
                env=self.environment(agent, **env),
                cwd=cwd or self.folder,
                **pipes | (popen or {}),
            )
        )
        return self._commands[-1]

    def _start(self, words, fresh=None, **options):
        fresh = self.fresh if fresh is None else fresh
        return processes.start([*self.command, *words], fresh=fresh, **options)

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
        eventually(lambda: self.database or self.store.exists())  # the agent may be its first user
        eventually(lambda: self.sql(sql, name) == [(parks,)])
