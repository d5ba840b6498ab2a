"""Where a service's store is, and its version: what its writer and its readers both must know."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kinlearn.inputs import InputError

STORE_VERSION = 1

_POSTGRESQL = re.compile(r"postgres(ql)?(\+\w+)?://")
_SQLITE = "sqlite:///"
# Left to the system's defaults, a server that falls silent would be waited on for minutes.
_POSTGRESQL_DEFAULTS = {
    "application_name": "kinlearn",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "tcp_user_timeout": 10_000,
}


@dataclass(frozen=True)
class StoreAddress:
    """The `path` of a SQLite file, or else the `url` of a PostgreSQL database."""

    path: Path | None = None
    url: str = field(default="", repr=False)

    @classmethod
    def parse(cls, store: str | os.PathLike[str]) -> "StoreAddress":
        text = os.fspath(store).removeprefix(_SQLITE)
        if is_postgresql(text):
            return cls(url=_POSTGRESQL.sub("postgresql://", text, count=1))
        if "://" in text or text in ("", ":memory:"):
            raise InputError("`store=` must be a file, or a URL that starts with postgresql://")
        return cls(path=Path(text).expanduser())

    def postgresql_options(self) -> dict[str, Any]:
        """The arguments of `psycopg.connect`."""
        import psycopg

        try:
            return _POSTGRESQL_DEFAULTS | psycopg.conninfo.conninfo_to_dict(self.url)
        except psycopg.ProgrammingError:  # its message may quote the password
            raise InputError("the URL must look like postgresql://user:secret@host/name") from None

    def files(self) -> list[Path]:
        """A SQLite store's file, and the two that stand beside it while it is open."""
        endings = ("", "-wal", "-shm") if self.path else ()
        return [Path(f"{Path(str(self.path)).resolve()}{ending}") for ending in endings]

    def __str__(self) -> str:
        """The address for messages, without the parts that may hold a password."""
        if self.path:
            return str(self.path)
        place = self.url.removeprefix("postgresql://").rpartition("@")[2].partition("?")[0]
        return f"postgresql://{place}"


def is_postgresql(store: object) -> bool:
    return isinstance(store, str) and bool(_POSTGRESQL.match(store))


def check_store_version(name: object, version: object) -> None:
    if version != STORE_VERSION:
        raise InputError(
            f"{name} is of version {version} and this release reads version {STORE_VERSION}; "
            "upgrade kinlearn"
        )
