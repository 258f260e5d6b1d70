"""A throwaway PostgreSQL on loopback, run from the installed programs."""

import itertools
import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from tests.support import PATIENCE, eventually

_ADMIN = "morse"
_PROGRAMS = ("initdb", "postgres", "pg_isready", "psql", "pg_basebackup")
# The first that works is used. Only the last sorts as SQLite does, which would hide a fault.
_COLLATIONS = (
    ["--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US"],
    ["--locale=en_US.UTF-8"],
    ["--locale=C"],
)


class Cluster:
    """Runs for the length of a `with` block. `settings` are PostgreSQL's, such as `fsync="off"`.

    Its files go in a new folder inside `folder`, or among the system's temporary files if there
    is none or PostgreSQL's user cannot reach it.
    """

    def __init__(self, folder=None, **settings):
        self._parent, self._settings = folder, settings
        self.password, self.port = secrets.token_hex(12), free_port()
        self.process = self._primary = None
        self._numbers = itertools.count(1)

    def __enter__(self):
        with ExitStack() as undo:
            self.folder = _new_folder(self._parent)
            undo.callback(shutil.rmtree, self.folder)
            self._data, self.log = self.folder / "data", self.folder / "log"
            if self._primary:
                self._copy_the_primary()
            else:
                self._initialise()
            undo.callback(self.crash)  # quicker than a stop, and the data is not wanted
            self.start()
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *exception):
        self._undo.close()

    @property
    def url(self):
        return self.url_of("postgres")

    def url_of(self, database, *others):
        """With the address of each of `others` after this cluster's own."""
        hosts = ",".join(f"127.0.0.1:{one.port}" for one in (self, *others))
        return f"postgresql://{_ADMIN}:{self.password}@{hosts}/{database}"

    def new_database(self, *standbys):
        name = f"morse_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url_of(name, *standbys)

    @contextmanager
    def scratch_database(self):
        url = self.new_database()
        try:
            yield url
        finally:
            self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def sql(self, statement):
        """Runs it in the database `postgres`, and returns what `psql` printed."""
        return self._run("psql", "-XAtq", "--dbname=postgres", "--command", statement).strip()

    def dump_rows(self):
        """Returns statements that insert every row of the database `postgres`."""
        options = ("--data-only", "--column-inserts", "--rows-per-insert=1000")
        lines = self._run("pg_dump", *options, "postgres").splitlines(keepends=True)
        # Its settings would outlast the load, and only psql reads a line that starts with `\\`.
        left_out = ("--", "\n", "\\", "SET ", "SELECT pg_catalog.set_config")
        return "".join(line for line in lines if not line.startswith(left_out))

    def start(self):
        """Returns once it accepts connections, which after a crash is when it has recovered."""
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
        } | self._settings
        command = [_programs() / "postgres", "-D", self._data]
        command += [f"--{name}={value}" for name, value in settings.items()]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.how_to_run())
        eventually(self._is_ready)

    def stop(self):
        """In good order: clients are disconnected, and a checkpoint is written."""
        self._end(signal.SIGINT)

    def crash(self):
        """Every process exits where it stands, and the next start has to replay the log.

        SIGKILL would do the same to the data, but would leave shared memory behind.
        """
        self._end(signal.SIGQUIT)

    def add_standby(self):
        """A second cluster, for which every commit now waits. It is removed with this one."""
        standby = Cluster(self._parent, **self._settings)
        standby.password, standby._primary, standby._numbers = self.password, self, self._numbers
        self._undo.enter_context(standby)
        self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.sql("SELECT pg_reload_conf()")
        eventually(lambda: self.sql("SELECT sync_state FROM pg_stat_replication") == "sync")
        return standby

    def promote(self):
        """Makes a standby writable. End its primary first."""
        assert self.sql(f"SELECT pg_promote(true, {PATIENCE})") == "t", self.log.read_text()

    def _initialise(self):
        password = self.folder / "password"
        password.write_text(self.password)
        password.chmod(0o644)  # the folder keeps others out
        options = [f"--pgdata={self._data}", f"--username={_ADMIN}", f"--pwfile={password}"]
        options += ["--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        for collation in _COLLATIONS[:-1]:
            with suppress(RuntimeError):
                self._run("initdb", *options, *collation)
                return
        self._run("initdb", *options, *_COLLATIONS[-1])

    def _copy_the_primary(self):
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        # Without a slot, a primary that restarts may discard log that the standby still needs.
        options += ["--create-slot", f"--slot=standby_{self.port}"]
        self._primary._run("pg_basebackup", f"--pgdata={self._data}", *options)
        with (self._data / "postgresql.auto.conf").open("a") as settings:
            settings.write("wal_retrieve_retry_interval = 200ms\n")

    def _is_ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()[-2000:]}")
        with suppress(RuntimeError):
            return self._run("pg_isready", "--dbname=postgres")

    def _end(self, how):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(PATIENCE)

    def _run(self, program, *arguments):
        command = [_programs() / program, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, **self.how_to_run())
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}")
        return done.stdout

    def how_to_run(self):
        """With none of the caller's `PG` variables, which could name a database that matters."""
        env = {
            "PATH": os.defpath,
            "LC_ALL": "C",
            "PGHOST": "127.0.0.1",
            "PGPORT": str(self.port),
            "PGUSER": _ADMIN,
            "PGPASSWORD": self.password,
        }
        return {"env": env, "cwd": self.folder, "stdin": subprocess.DEVNULL, **_account()}


def free_port():
    """Below the ports that the system hands out, so that it stays free during a restart."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


@cache
def _programs():
    folders = []
    if initdb := shutil.which("initdb"):
        folders += [Path(initdb).resolve().parent]
    if shutil.which("pg_config"):
        found = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True)
        folders += map(Path, found.stdout.splitlines())
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    for folder in folders:
        if all((folder / program).exists() for program in _PROGRAMS):
            return folder
    raise RuntimeError(
        "PostgreSQL's server programs were not found. Install them (`apt install postgresql` or"
        " `brew install postgresql`), or put the folder that holds `initdb` on PATH."
    )


@cache
def _account():
    """Arguments for `subprocess`, because PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _new_folder(parent):
    account = _account()
    if parent and subprocess.run(["test", "-x", Path(parent).resolve()], **account).returncode:
        parent = None
    folder = Path(tempfile.mkdtemp(prefix="morse-postgres-", dir=parent)).resolve()
    if account:
        os.chown(folder, account["user"], account["group"])
    return folder
