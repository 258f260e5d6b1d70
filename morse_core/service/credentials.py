"""Finds which server to use and with which token, from the environment or a saved login.

A login is kept in the user's own morse folder, under a digest of the repository's place. So no file
in a repository can choose where a token is sent.
"""

import json
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from morse_core import lazy
from morse_core.config.location import locate
from morse_core.config.settings import Settings, full_path, make_private_folder
from morse_core.errors import InputError
from morse_core.text import one_line

LAUNCH_TOKEN_FILE = "token"
"""The token's file in a launch's folder. Gemini CLI would drop a variable that held it."""
_PREFIX = "morse_"


class Login(NamedTuple):
    """A server's address and a token for it. Its `repr` hides the token."""

    url: str
    token: str
    saved_in: Path | None = None
    """The folder of a saved login. For a named agent, that serves only to get its own token."""

    def __repr__(self) -> str:
        return f"Login({self.url})"


def find(
    settings: Settings, url: str | None = None, token: str | None = None, folder: Path | None = None
) -> Login | None:
    """Returns the login to use, or `None` if the room is on a local store."""
    url, token = url or settings.get("MORSE_URL"), token or _token_in(settings)
    if url and token:
        return Login(checked_url(url), checked_token(token))
    # `morse join` names the store of a local launch, which a later login must not move.
    saved = None if settings.get("MORSE_DB") and not url else _saved(settings, folder)
    if saved and (url is None or checked_url(url) == saved.url):
        return Login(saved.url, checked_token(token)) if token else saved
    if url:
        raise InputError(f"There is no token for {checked_url(url)}. Set MORSE_TOKEN, or log in.")
    if token:
        raise InputError("There is a token, but no server to use it with. Set MORSE_URL.")
    return None


def save(settings: Settings, login: Login) -> Path:
    """Saves this repository's login, and returns its file."""
    forget(settings)
    file = _login_folder(settings, None) / "login.json"
    write_secret(file, json.dumps({"url": login.url, "token": login.token}))
    return file


def forget(settings: Settings) -> bool:
    """Deletes this repository's login and the agents' tokens got with it. Returns if it had one."""
    files = list(_login_folder(settings, None).glob("*"))
    for file in files:
        file.unlink(missing_ok=True)
    return bool(files)


def write_secret(file: Path, text: str) -> None:
    """Writes a file whole or not at all, and never readable by another user."""
    make_private_folder(file.parent)
    descriptor, draft = lazy.tempfile.mkstemp(dir=file.parent)
    with open(descriptor, "w", encoding="utf-8") as opened:
        opened.write(text)
    os.replace(draft, file)


def new_token() -> str:
    return _PREFIX + lazy.secrets.token_urlsafe(32)


def digest(text: str) -> str:
    """Returns the SHA-256 of a text. A token is long and random, so it needs no slower hash."""
    return lazy.hashlib.sha256(os.fsencode(text)).hexdigest()


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        is_good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_good = False
    if not is_good or parts.username or parts.query or parts.fragment:  # any might hold a secret
        raise InputError(
            "The server's address must be like https://host:7463, with no user or query. "
            "`morse serve` prints it."
        )
    return parts.geturl().rstrip("/")


def checked_token(token: str) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable() and 0 < len(token) < 200 and " " not in token):
        raise InputError("That is not a token. Give the one line that `morse token add` printed.")
    return token


def _token_in(settings: Settings) -> str | None:
    file, launch = settings.get("MORSE_TOKEN_FILE"), settings.get("MORSE_LAUNCH")
    if launch and settings.get("MORSE_URL"):
        file = file or os.path.join(launch, LAUNCH_TOKEN_FILE)
    if settings.get("MORSE_TOKEN") or not file:
        return settings.get("MORSE_TOKEN")
    try:
        return checked_token(full_path(file).read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise InputError(f"Cannot read the token in {one_line(file)} ({error.strerror}).") from None


def _saved(settings: Settings, folder: Path | None) -> Login | None:
    if not os.path.isdir(settings.home / "logins"):  # so that most people pay for nothing more
        return None
    file = _login_folder(settings, folder) / "login.json"
    try:
        saved = json.loads(file.read_bytes())
        return Login(checked_url(saved["url"]), checked_token(saved["token"]), file.parent)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"The saved login {file} is unreadable. Log in again, or out.") from None


def _login_folder(settings: Settings, folder: Path | None) -> Path:
    return settings.home / "logins" / digest(os.fsdecode(locate(None, folder).origin or b""))[:32]
