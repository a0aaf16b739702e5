"""Users and their tokens. A token is 256 random bits, so a plain hash of it is safe to store."""

import hashlib
import math
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterable

from dfe.service.server.database import StateDatabase
from dfe.service.server.disk_quota import disk_use
from dfe.service.wire.accounts import TokenOrder, UserRights, UserStatus
from dfe.service.wire.errors import ForbiddenError, MissingError
from dfe.service.wire.messages import User

OWNER = "admin"
"""Whoever started the daemon."""


class UserAccounts:
    """The daemon's users and tokens."""

    def __init__(self, database: StateDatabase, boards: int) -> None:
        self._database, self._lock = database, threading.Lock()
        self.set_boards(boards)

    def set_boards(self, boards: int) -> None:
        """The default quota follows the size of the pool."""
        with self._lock:
            self._half = max(boards // 2, 1)
            self._read()

    def of_token(self, token: str) -> User | None:
        """None if it is unknown or has expired."""
        user, expires = self._by_hash.get(_hash(token), (None, 0))
        return user if time.time() < expires else None

    def named(self, name: str) -> User:
        return self._by_name[name]

    def statuses(self, name: str | None = None) -> list[UserStatus]:
        """Of one user, or all."""
        now, ends = time.time(), dict[str, list[float]]()
        for user, expires in self._by_hash.values():
            ends.setdefault(user.name, []).extend([expires] * (expires > now))
        found = []
        for user in [self.named(name)] if name else self._by_name.values():
            used, quota = disk_use(self._database, user.name)
            last = max(own := ends.get(user.name, []), default=math.inf)
            facts = {"tokens": len(own), "expires": None if math.isinf(last) else last}
            found.append(
                UserStatus.model_validate(dict(user) | facts | {"disk_bytes": used, "disk_quota": quota})
            )
        return found

    def owners_token(self, earlier: Iterable[str]) -> str:
        """An earlier one if it still holds, so that clients outlast a restart."""
        valid = (token for token in earlier if (user := self.of_token(token)) and user.name == OWNER)
        return next(valid, None) or self.add(TokenOrder(user=OWNER, is_admin=True))

    def add(self, order: TokenOrder) -> str:
        """The user's other tokens stay valid."""
        token = f"dfe_{secrets.token_urlsafe(32)}"
        expires = order.lifetime and time.time() + order.lifetime
        with self._lock:
            with self._database.writing() as sql:
                sql.execute("INSERT OR IGNORE INTO users (name, is_admin) VALUES (?, 0)", [order.user])
                _set_rights(sql, order.user, order)
                sql.execute("INSERT INTO tokens VALUES (?, ?, ?)", [_hash(token), order.user, expires])
            self._read()
        return token

    def change(self, name: str, rights: UserRights) -> None:
        with self._lock:
            if name not in self._by_name:
                raise MissingError(f"there is no user called {name!r}. `dfe token add` makes one")
            with self._database.writing() as sql:
                _set_rights(sql, name, rights)
            self._read()

    def revoke(self, name: str, own_token: str) -> None:
        """All of a user's tokens, and the user's rights as an admin. The owner keeps the token that asks."""
        spared = _hash(own_token) if name == OWNER else ""
        with self._lock:
            if not any(user.name == name for user, _ in self._by_hash.values()):
                raise MissingError(f"no user called {name!r} has a token")
            with self._database.writing() as sql:
                sql.execute("DELETE FROM tokens WHERE user = ? AND hash != ?", [name, spared])
                sql.execute("UPDATE users SET is_admin = ? WHERE name = ?", [name == OWNER, name])
            self._read()

    def _read(self) -> None:
        rows = self._database.rows
        self._by_name = users = {
            name: User(
                name=name, is_admin=is_admin, quota=self._half if quota is None and not is_admin else quota
            )
            for name, is_admin, quota in rows("SELECT name, is_admin, quota FROM users ORDER BY name")
        }
        self._by_hash = {
            key: (users[name], expires or math.inf)
            for key, name, expires in rows("SELECT hash, user, expires FROM tokens")
        }


def _set_rights(sql: sqlite3.Connection, name: str, rights: UserRights) -> None:
    """Those that are not given stay as they are."""
    if name == OWNER and rights.is_admin is False:
        raise ForbiddenError(f"{OWNER} is the daemon's owner, and always an admin")
    changes = ", ".join(f"{column} = coalesce(:{column}, {column})" for column in UserRights.model_fields)
    sql.execute(f"UPDATE users SET {changes} WHERE name = :name", dict(rights) | {"name": name})


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
