"""Real harnesses in a room behind `morse serve`, which is behind the manual's nginx."""

import json
import re
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import trustme

from morse_tui.cli import MORSE
from tests.real_harnesses.homes import FIRST_FOUR
from tests.real_harnesses.test_mail import exchange_mail
from tests.real_harnesses.testbed import LINK, until
from tests.store.postgres.cluster import free_port

MANUAL = Path(__file__).parents[2] / "docs/reference/server.md"
HOST, GUEST = "10.9.0.1", "10.9.0.2"


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serving(testbed, port):
    """Runs `morse serve`. Each test has a port of its own, since they may run side by side."""
    command = [*MORSE, "serve", "--port", str(port)]
    with running(*command, env=testbed.environment, stdout=subprocess.PIPE) as server:
        assert f":{port}" in server.stdout.readline().decode()
        yield server


@contextmanager
def nginx(testbed, port, listen, more=""):
    """Runs the manual's nginx in front of the server on `port`."""
    program = shutil.which("nginx") or pytest.fail("These need nginx on the PATH.")
    location = re.search("```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    location = location.replace(":7463", f":{port}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (testbed.folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; user root; events {{}}
            http {{ access_log off; {folders} server {{ {listen} {location} }} {more} }}"""
    )
    with running(program, "-p", testbed.folder, "-c", "nginx.conf", "-e", "nginx.log"):
        until((testbed.folder / "nginx.pid").exists, "nginx")
        yield


@contextmanager
def another_network():
    """The command that enters a network namespace which is linked to this one."""
    waiting = ["sh", "-c", "echo made; exec sleep 900"]
    with running("unshare", "--net", *waiting, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        enter = [shutil.which("nsenter"), "--net", "--target", str(holder.pid)]
        link = f"ip link add {LINK} type veth peer name guest netns {holder.pid}"
        up = "ip address add {}/24 dev {name}; ip link set {name} up; ip link set lo up"
        subprocess.run(["sh", "-ec", f"{link}; {up.format(HOST, name=LINK)}"], check=True)
        try:
            subprocess.run([*enter, "sh", "-ec", up.format(GUEST, name="guest")], check=True)
            yield enter
        finally:
            subprocess.run(["ip", "link", "delete", LINK], check=True)


def test_claude_code_in_a_container_is_woken_over_tls_and_outlives_an_outage(testbed):
    agent, authority = testbed.agent("backend", "claude"), trustme.CA()
    trusted, key = testbed.folder / "ca.pem", testbed.folder / "server.pem"
    authority.cert_pem.write_to_path(str(trusted))
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(str(key))
    model = agent.model.url
    agent.environment = {
        k: v.replace(model, f"http://{HOST}:8080") for k, v in agent.environment.items()
    }
    agent.environment |= {
        "MORSE_URL": f"https://{HOST}:8443",
        "MORSE_TOKEN": testbed.morse("token", "add", "backend").strip(),
        "MORSE_CA_FILE": str(trusted),
    }
    tls = f"listen {HOST}:8443 ssl; ssl_certificate {key}; ssl_certificate_key {key};"
    to_model = f"""server {{ listen {HOST}:8080; client_max_body_size 0;
                            location / {{ proxy_pass {model}; proxy_buffering off; }} }}"""
    hide_the_store = f'{shutil.which("mount")} -t tmpfs none "$MORSE_HOME" && "$@"; exit'
    apart = [shutil.which("unshare"), "--mount", "--pid", "--fork", "--mount-proc"]
    port = free_port()
    with another_network() as enter, nginx(testbed, port, tls, to_model), ExitStack() as servers:
        first = servers.enter_context(serving(testbed, port))
        agent.start(*enter, *apart, "sh", "-c", hide_the_store, "sh", *MORSE, "join", "backend")
        agent.becomes("parked")
        agent.model.will_call("morse_send", to=["operator"], body="from the container")
        testbed.morse("send", "backend", "first wake")
        agent.model.hears("first wake")
        until(lambda: "from the container" in testbed.morse("log"), "its answer")
        agent.becomes("parked")

        first.kill()
        time.sleep(60)
        assert agent.presence() == "offline"
        agent.model.will_call("morse_send", to=["operator"], body="after the outage")
        testbed.morse("send", "backend", "second wake")
        servers.enter_context(serving(testbed, port))
        agent.model.hears("second wake")
        until(lambda: "after the outage" in testbed.morse("log"), "its second answer")


@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_a_harness_with_no_morse_exchanges_mail_over_http(testbed, harness):
    agent, token = (
        testbed.agent("backend", harness),
        testbed.morse("token", "add", "backend").strip(),
    )
    port, front = free_port(), f"127.0.0.1:{free_port()}"
    entry = {"url": f"http://{front}/mcp", "headers": {"Authorization": f"Bearer {token}"}}
    if harness == "claude":
        servers = {"mcpServers": {"morse": entry | {"type": "http", "alwaysLoad": True}}}
        words = ["--mcp-config", json.dumps(servers), "--allowedTools=mcp__morse", "-p"]
    elif harness == "codex":
        agent.environment["ROOM_TOKEN"] = token
        server = (
            f'url="{entry["url"]}",bearer_token_env_var="ROOM_TOKEN",required=true,'
            'default_tools_approval_mode="approve",omit_tools_from=["deferred","code_mode"]'
        )
        words = ["-c", f"mcp_servers.morse={{{server}}}", "exec"]
    elif harness == "gemini":
        (testbed.project / ".gemini").mkdir()
        servers = {"mcpServers": {"morse": entry | {"type": "http", "trust": True}}}
        (testbed.project / ".gemini/settings.json").write_text(json.dumps(servers))
        words = ["-p"]
    else:
        servers = {"mcp": {"morse": entry | {"type": "remote", "oauth": False}}}
        (testbed.project / "opencode.json").write_text(json.dumps(servers))
        words = ["run"]
    with serving(testbed, port), nginx(testbed, port, f"listen {front};"):
        exchange_mail(testbed, agent, lambda: agent.start(harness, *words, "Build it"))
