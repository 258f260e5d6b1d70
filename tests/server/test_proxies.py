"""A client reaches an https server through the proxy that its environment names, or
says why not.
"""

import select
import socket
import socketserver
import threading

import pytest
import trustme


class Relay(socketserver.StreamRequestHandler):
    """A SOCKS5 and HTTP proxy that leads only to the test's own server."""

    rbufsize = 0

    def handle(self):
        if self.rfile.read(1) == b"\x05":
            self.rfile.read(self.rfile.read(1)[0])
            self.wfile.write(b"\x05\x00")
            self.request.recv(512)
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        else:
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.server.relayed += 1
        with socket.create_connection(("127.0.0.1", self.server.target)) as far:
            other = {far: self.request, self.request: far}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                other[source].sendall(data)


@pytest.fixture
def relay(room):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(trusted := str(room.folder / "ca.pem"))
    pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    pem.write_to_path(both := str(room.folder / "server.pem"))
    room.serve("--tls-cert", both, "--tls-key", both).env["MORSE_CA_FILE"] = trusted
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.target, server.relayed = int(room.url.rpartition(":")[2]), 0
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_each_kind_of_proxy_is_used(room, relay):
    address = f"127.0.0.1:{relay.server_address[1]}"
    for count, scheme in enumerate(["socks5://", "socks5h://", "http://", ""], 1):
        assert room.json("roster", HTTPS_PROXY=scheme + address)["agents"] == []
        assert relay.relayed == count
    room.json("roster", HTTPS_PROXY=address, NO_PROXY="127.0.0.1")
    assert relay.relayed == count


@pytest.mark.parametrize(
    ("proxy", "said"),
    [
        ("http://me:secret@127.0.0.1:{}", "through the proxy at 127.0.0.1:{}: connection refused"),
        (
            "socks5://me:secret@127.0.0.1:{}",
            "through the proxy at 127.0.0.1:{}: connection refused",
        ),
        ("ftp://me:secret@127.0.0.1:{}", "the proxy in HTTPS_PROXY"),
        ("http://me:secret/@127.0.0.1:{}", "the proxy in HTTPS_PROXY"),
    ],
)
def test_a_bad_proxy_is_named_and_its_password_is_not(room, proxy, said):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        port = unlistening.getsockname()[1]
        env = {"MORSE_URL": f"https://127.0.0.1:{port}", "MORSE_TOKEN": "t"}
        error = room.error("roster", HTTPS_PROXY=proxy.format(port), **env)
    assert (said.format(port) in error, "secret" in error) == (True, False)
