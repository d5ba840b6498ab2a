"""Transactions on SQLite or PostgreSQL. All that differs between the two is here."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from kinlearn.inputs import InputError
from kinlearn.service.store import schema
from kinlearn.storage.atomic import check_writable
from kinlearn.storage.stores import StoreAddress, check_store_version

# How long anything waits for a lock, a connection or a silent network before it gives up.
PATIENCE_SECONDS = 5

_TURN_SECONDS = 0.01
_SQLITE_SETTINGS = (
    "PRAGMA synchronous = FULL",  # a commit survives a power cut, and not only a crash
    "PRAGMA secure_delete = ON",  # what is erased is overwritten
    f"PRAGMA journal_size_limit = {2**26}",
)
_POSTGRESQL_SETTINGS = (
    f"SET lock_timeout = '{PATIENCE_SECONDS}s'",
    # A process that freezes inside a transaction must not hold the others up for ever.
    f"SET idle_in_transaction_session_timeout = '{2 * PATIENCE_SECONDS}s'",
)
_CREATION_LOCK = int.from_bytes(b"kinlearn")


class UnavailableError(OSError):
    """The store did not confirm the work. Asking again is safe."""


class Database:
    """The connections of one process to a store."""

    def __init__(self, address: StoreAddress) -> None:
        self.address = address
        self._one_writer: AbstractContextManager[Any]
        if address.path:
            self._engine = _sqlite_engine(address.path)
            # SQLite's own lock is polled with sleeps, so this process's threads queue here.
            self._one_writer = threading.Lock()
        else:
            self._engine = _postgresql_engine(address)
            self._one_writer = nullcontext()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A view of the store at one moment."""
        with self._connection() as connection:
            if self.address.path:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends, or has no effect."""
        with self._one_writer, self._connection() as connection:
            if self.address.path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def let_others_write(self) -> None:
        """Call this between the transactions of a long job, since SQLite's lock is not fair."""
        time.sleep(_TURN_SECONDS)

    def check(self) -> bool:
        """Whether the store exists. Refuses another program's file, and a later version."""
        path = self.address.path
        if path and not path.exists():
            return False
        with self.reading() as connection:
            names = sa.inspect(connection).get_table_names()
            if schema.state.name in names:
                check_store_version(
                    self.address, connection.scalar(sa.select(schema.state.c.version))
                )
            elif names and path:
                raise InputError(f"{self.address} is another program's database; name a new file")
        return schema.state.name in names

    @contextmanager
    def creating(self) -> Iterator[sa.Connection]:
        """A transaction in which the tables exist. Processes that start together take turns."""
        if self.address.path:
            check_writable(self.address.path).touch(mode=0o600)
            with self._connection() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.writing() as connection:
            if not self.address.path:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_CREATION_LOCK)))
            schema.tables.create_all(connection)
            yield connection

    def overwrite_deleted(self) -> None:
        """Empty SQLite's write-ahead log, which keeps copies of deleted rows."""
        if self.address.path:
            with self._one_writer, self._connection() as connection:
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise UnavailableError(f"cannot use {self.address}: another program reads it")

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise UnavailableError(f"cannot use {self.address}: {cause}") from error


def insert_into(table: sa.Table, dialect: str) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can be told what to do on a conflict."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def _sqlite_engine(path: Path) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        # With no isolation level the driver starts no transactions, and `Database` does.
        return sqlite3.connect(
            path, PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )

    return _engine("sqlite://", _SQLITE_SETTINGS, creator=connect, poolclass=sa.QueuePool)


def _postgresql_engine(address: StoreAddress) -> sa.Engine:
    import psycopg

    options = address.postgresql_options()
    return _engine(
        "postgresql+psycopg://", _POSTGRESQL_SETTINGS, creator=lambda: psycopg.connect(**options)
    )


def _engine(url: str, settings: tuple[str, ...], **options: Any) -> sa.Engine:
    engine = sa.create_engine(url, hide_parameters=True, pool_timeout=PATIENCE_SECONDS, **options)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for setting in settings:
            connection.execute(setting)
        connection.commit()

    return engine
