"""Several `morse serve` behind an nginx of our own, on loopback and with no stickiness."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack

from tests.store.postgres.cluster import free_port
from tests.support import eventually

NGINX = shutil.which("nginx", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
# The location is the one in docs/reference/server.md. With no master, there is one process to end.
_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    log_format upstreams '$status $upstream_addr';
    access_log access.log upstreams;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    upstream morse {{ {servers} }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://morse;
            proxy_http_version 1.1;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_buffering off;
            proxy_read_timeout 1h;
            client_max_body_size 8m;
        }}
    }}
}}
"""


class Balancer:
    """Inside its `with` block, the room's clients go through nginx."""

    def __init__(self, room, servers):
        assert NGINX, "nginx was not found. Install it (`apt install nginx`)."
        self.room, self.folder, ports = room, room.folder / "nginx", set()
        while len(ports) <= servers:
            ports.add(free_port())
        self.port, *self.ports = ports
        self.servers = {}

    def __enter__(self):
        self.room.serve().host.terminate()  # for its token and environments
        with ExitStack() as undo:
            undo.callback(lambda: list(map(_end, self.servers.values())))
            for port in self.ports:
                self._start(port)
            undo.callback(_end, self._start_nginx())
            eventually(self._is_listening)
            self._undo = undo.pop_all()
        self.room.env["MORSE_URL"] = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *exception):
        self._undo.close()

    def replace(self, number):
        """With SIGKILL. Returns once its successor serves."""
        port = self.ports[number % len(self.ports)]
        assert self.servers[port].poll() is None, "a server ended by itself"
        _end(self.servers[port])
        self._start(port)

    def are_all_alive(self):
        return all(server.poll() is None for server in self.servers.values())

    def links(self):
        """How many WebSockets each server has carried to their end."""
        lines = (self.folder / "access.log").read_text().splitlines()
        ends = [line.rpartition(":")[2] for line in lines if line.startswith("101")]
        return [ends.count(str(port)) for port in self.ports]

    def _start(self, port):
        command = [*self.room.command, "serve", "--port", str(port)]
        server = subprocess.Popen(command, env=self.room.host_env, stdout=subprocess.PIPE)
        self.servers[port] = server
        assert server.stdout.readline(), "a server did not start"

    def _start_nginx(self):
        servers = " ".join(f"server 127.0.0.1:{port} fail_timeout=1s;" for port in self.ports)
        self.folder.mkdir()
        (self.folder / "nginx.conf").write_text(
            _CONFIGURATION.format(servers=servers, port=self.port)
        )
        options = ["-p", self.folder, "-c", "nginx.conf", "-e", "error.log"]
        return subprocess.Popen([NGINX, *options], env={})

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def _end(process):
    with process:
        process.kill()
