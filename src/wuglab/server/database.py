"""Opening a study's database: SQLite by path, or PostgreSQL by URL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from wuglab.errors import InputError

Address = str | os.PathLike[str]

# Without FULL, a write-ahead log may lose the last commits in a power cut.
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON")


def url_of(address: Address) -> URL:
    if "://" not in str(address):
        return URL.create("sqlite", database=str(Path(address).resolve()))
    try:
        url = make_url(str(address))
    except (ArgumentError, ValueError):
        raise InputError("The database's URL cannot be read.") from None
    if url.get_backend_name() == "sqlite" and url.database:
        return url_of(url.database)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("A database is a file's path, or a URL that starts with postgresql://.")
    return url.set(drivername="postgresql+psycopg")


def file_of(url: URL) -> Path | None:
    return Path(url.database or "") if url.drivername == "sqlite" else None


def open_database(url: URL, create: bool) -> Engine:
    """At the current format."""
    file = file_of(url)
    if file and not create and not file.is_file():
        raise InputError(f"There is no database {file}.")
    engine = _sqlite(url) if file else _postgres(url)
    try:
        with explained(url), engine.begin() as connection:
            tables = set(inspect(connection).get_table_names())
            if (tables or not create) and not {"alembic_version", "pair_moves"} <= tables:
                raise InputError(f"{named(url)} is not a wuglab database.")
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "wuglab.server:migrations")
            command.upgrade(config, "head")
    except (CommandError, InputError) as error:
        engine.dispose()
        if isinstance(error, InputError):
            raise
        raise InputError(f"{named(url)} is from a newer wuglab. Upgrade it.") from None
    return engine


def named(url: URL) -> str:
    return str(file_of(url) or url.set(query={}).render_as_string(hide_password=True))


@contextmanager
def explained(url: URL) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise InputError(f"Cannot use the database {named(url)}: {error.orig}") from None


@contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """One moment's contents, while a server goes on writing."""
    with engine.connect() as connection:
        if engine.dialect.name == "postgresql":
            connection.execution_options(isolation_level="REPEATABLE READ")
        with connection.begin():
            yield connection


def _sqlite(url: URL) -> Engine:
    # The driver's own transactions would leave out reads and changes to tables.
    engine = create_engine(url, connect_args={"isolation_level": None}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def _postgres(url: URL) -> Engine:
    arguments = {"connect_timeout": 10, "client_encoding": "utf8"}
    try:
        return create_engine(url, connect_args=arguments, pool_pre_ping=True, hide_parameters=True)
    except ImportError:
        raise InputError("PostgreSQL needs a driver: pip install 'psycopg[binary]'") from None
