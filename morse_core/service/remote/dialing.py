"""Opens a WebSocket to the server, through the environment's proxy if there is one."""

import os
import ssl
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidProxy
from websockets.proxy import get_proxy, parse_proxy
from websockets.uri import parse_uri

from morse_core import __version__
from morse_core.errors import UnreachableError
from morse_core.system.silence import DropsWhenSilent
from morse_core.system.small_reads import ReadsSmallPieces
from morse_core.text import one_line

_PING_SECONDS = 10


class _Connection(DropsWhenSilent, ClientConnection, ReadsSmallPieces):
    silence_seconds = 22  # so that a silent link is given up in time to try another


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        return exc  # following one would send the token to another host


class Dialer:
    def __init__(self, url: str, ca_file: str | None) -> None:
        self._url, self._ca_file = url, ca_file
        self._address = f"ws{url.removeprefix('http')}/ws"

    async def dial(self, token: str) -> ClientConnection:
        options: dict[str, Any] = {}
        if self._ca_file and self._url.startswith("https"):
            options["ssl"] = ssl.create_default_context(cafile=self._ca_file)
        return await _Connect(
            self._address,
            additional_headers={"Authorization": f"Bearer {token}"},
            user_agent_header=f"morse/{__version__}",
            compression=None,
            max_size=None,
            open_timeout=None,
            ping_interval=_PING_SECONDS,
            ping_timeout=None,
            close_timeout=0,
            create_connection=_Connection,
            proxy=self._proxy(),
            **options,
        )

    def why_not(self, error: Exception) -> str:
        """Returns why a dial failed. It names the proxy, if any, but not the proxy's password."""
        if (url := self._proxy()) is None:
            return cause(error)
        proxy = parse_proxy(url)
        return f"through the proxy at {proxy.host}:{proxy.port}: {cause(error)}"

    def _proxy(self) -> str | None:
        # A proxy could read a token that is sent in the clear, and looking for one is slow.
        url = get_proxy(parse_uri(self._address)) if self._url.startswith("https") else None
        if url is None:
            return None
        url = url if "://" in url else f"http://{url}"
        try:
            parse_proxy(url)
        except (InvalidProxy, ValueError):  # whose text may have the password
            raise UnreachableError(
                f"Cannot reach the server at {self._url}: the proxy in HTTPS_PROXY, SOCKS_PROXY or "
                "WSS_PROXY is not of the form http://USER:PASSWORD@HOST:PORT or "
                "socks5://HOST:PORT. "
                "Correct it, or add the server to NO_PROXY."
            ) from None
        return url


def cause(error: Exception) -> str:
    """Returns a few words on why a link could not be made or kept."""
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if (
        isinstance(error, OSError)
        and not isinstance(error, ssl.SSLError)
        and (error.errno or 0) > 0
    ):
        return os.strerror(error.errno or 0).lower()
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return f"{getattr(error, 'verify_message', error)}; MORSE_CA_FILE names one to trust"
    return one_line(str(error) or type(error).__name__, 160)
