"""A throwaway PgBouncer on loopback, in front of a `Cluster`."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.store.postgres.cluster import free_port
from tests.support import eventually


@contextmanager
def pgbouncer(cluster, database, **settings):
    """Yields the URL of `database` through a PgBouncer that has these settings."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("PgBouncer is not installed (`apt install pgbouncer`).")
    port = free_port()
    users, config = (cluster.folder / f"pgbouncer-{port}.{kind}" for kind in ("users", "ini"))
    users.write_text(f'"morse" "{cluster.password}"\n')
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
    settings |= {"auth_type": "scram-sha-256", "auth_file": users}
    lines = ["[databases]", f"* = host=127.0.0.1 port={cluster.port}", "[pgbouncer]"]
    config.write_text("\n".join([*lines, *(f"{k} = {v}" for k, v in settings.items()), ""]))
    users.chmod(0o644), config.chmod(0o644)  # the folder keeps others out

    def is_listening():
        assert process.poll() is None, "PgBouncer did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([program, "--quiet", config], **cluster.how_to_run()) as process:
        try:
            eventually(is_listening)
            yield database.replace(f":{cluster.port}/", f":{port}/")
        finally:
            process.kill()
