"""Which daemon is meant, and with which token. A daemon leaves both where its owner's clients look."""

import contextlib
import json
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from dfe.errors import InputError

DEFAULT_PORT = 0xDFE
_VERSION = 1
_LOOPBACK = {"localhost": "127.0.0.1"}


@dataclass(frozen=True)
class DaemonCredentials:
    """A daemon's address, and the token for it."""

    host: str
    port: int
    is_tls: bool
    token: str = field(repr=False)

    @property
    def place(self) -> str:
        """The host and port, as in a URL."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """The daemon's URL."""
        return f"http{'s' * self.is_tls}://{self.place}"

    @classmethod
    def find(cls, url: str | None = None, token: str | None = None) -> "DaemonCredentials":
        """The arguments, or else the environment, or else the daemon that this user started last."""
        url, token = url or os.environ.get("DFE_SERVER"), token or os.environ.get("DFE_TOKEN")
        if token == "":
            raise InputError("DFE_TOKEN is empty. Set it to a token, or unset it to use this account's own")
        own = own_daemons()
        if not url and not own:
            raise InputError("no daemon is known. Start one with `dfe serve`, or set DFE_SERVER to its URL")
        host, port, is_tls = _split(str(url or own[0].url))
        place = (_LOOPBACK.get(host, host), port)
        token = token or next((one.token for one in own if (one.host, one.port) == place), None)
        if not token:
            raise InputError(
                f"{url} needs a token. Set DFE_TOKEN to one that its admin made with `dfe token add`"
            )
        if not re.fullmatch(r"[!-~]{1,200}", token := str(token).strip()):
            raise InputError("that is not a token. Paste just the word that `dfe token add` printed")
        return cls(host, port, is_tls, token)

    def save(self) -> None:
        """Writes them to a file that only this user can read."""
        _folder().mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=_folder(), delete=False) as file:
            json.dump({"version": _VERSION, "url": self.url, "token": self.token}, file)
        Path(file.name).replace(_folder() / f"{self.port}.json")


def own_daemons() -> list[DaemonCredentials]:
    """The credentials that this user's daemons have saved, the latest first."""
    found = []
    for path in _folder().glob("*.json"):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(path.read_text())
            found.append((path.stat().st_mtime_ns, DaemonCredentials(*_split(saved["url"]), saved["token"])))
    return [one for _, one in sorted(found, key=lambda pair: -pair[0])]


def _folder() -> Path:
    return platformdirs.user_config_path("opendfe") / "daemons"


def _split(url: str) -> tuple[str, int, bool]:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
        host, is_bare = parts.hostname or "", not parts.path.strip("/") and not parts.username
        if parts.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", host, re.ASCII) and is_bare:
            return host, parts.port or DEFAULT_PORT, parts.scheme == "https"
    raise InputError(f"write the daemon's URL like http://127.0.0.1:{DEFAULT_PORT}, not {url!r}")
