"""A SQL query through SQLAlchemy. The URL comes from the environment and reaches no message."""

import os
import re
from pathlib import Path

import sqlalchemy
from sqlalchemy.engine import URL, Connection

from fairness.data.reading.options import ReadOptions, check_cells, check_columns
from fairness.data.reading.raw import RawTable, array_of, table_in_memory
from fairness.data.reading.sources import SourceUnavailableError, database_url, describe_source
from fairness.errors import InputError

BATCH_ROWS = 50_000
# SQLSTATE classes: connection, deadlock, out of resources, lock not available, shutdown.
_PASSING_STATES = ("08", "40", "53", "55P03", "57")
_PASSING_WORDS = re.compile(r"is locked|deadlock|lock wait|lost connection|gone away|timed out", re.IGNORECASE)
_REFUSED = re.compile(
    r"authentication|password|denied|login failed|does not exist|unknown database|pg_hba|invalid|"
    r"unable to open",
    re.IGNORECASE,
)


def open_query(options: ReadOptions) -> RawTable:
    """Run the query and return its rows as a raw table."""
    url, label = database_url(options), f"The {describe_source('', options)}"
    if url is None:
        state = "is not a database URL" if os.environ.get(options.url_env or "") else "is not set"
        raise InputError(
            f"The environment variable {options.url_env} {state}. Set it to a SQLAlchemy URL, such as "
            "postgresql+psycopg://USER:PASSWORD@HOST/DATABASE."
        )
    file = url.database if url.get_backend_name() == "sqlite" and "uri" not in url.query else None
    if file and file != ":memory:" and not Path(file).is_file():  # connecting would create it
        raise InputError(f"There is no database file {file}. Correct {options.url_env}.")
    connected = False
    try:
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            connected = True
            return _fetch(connection, options.query or "", label)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        failure = _query_failure(error, url, label) if connected else _connection_failure(error, label, options)
    # Raised outside the handler: drivers quote the user and the URL, so the original must not be chained.
    raise failure


def _fetch(connection: Connection, query: str, label: str) -> RawTable:
    """Runs the query once, since a second run might give other rows. Nothing is ever committed."""
    if connection.dialect.name == "postgresql":
        connection.execution_options(postgresql_readonly=True)
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA query_only = ON")
    # As written: a colon or percent sign in the query is not a placeholder.
    result = connection.execution_options(no_parameters=True, stream_results=True).exec_driver_sql(query)
    if not result.returns_rows:
        raise InputError(f"{label} returns no table. Give a SELECT statement.")
    names = list(result.keys())
    check_columns(len(names), label)
    batches = []
    while rows := result.fetchmany(BATCH_ROWS):
        batches.append([array_of(column) for column in zip(*rows, strict=True)])
        check_cells(len(batches) * len(rows) * len(names), label)
    return table_in_memory(label, names, batches)


def _connection_failure(error: Exception, label: str, options: ReadOptions) -> Exception:
    if isinstance(error, ImportError | sqlalchemy.exc.NoSuchModuleError):
        return InputError(
            f"{label} needs a driver that is not installed. Install it, or name another in "
            f"{options.url_env}; for PostgreSQL, install evenhand[postgres] and use postgresql+psycopg://."
        )
    passing = isinstance(error, sqlalchemy.exc.OperationalError | sqlalchemy.exc.InterfaceError | OSError)
    if passing and not _REFUSED.search(str(getattr(error, "orig", error))):
        return SourceUnavailableError(f"{label} could not reach the database. Try again later.")
    return InputError(f"{label} was refused a connection. Check the user, password and database in {options.url_env}.")


def _query_failure(error: Exception, url: URL, label: str) -> Exception:
    original = getattr(error, "orig", error)
    said = str(original).strip().partition("\n")[0]
    state = str(getattr(original, "sqlstate", None) or getattr(original, "pgcode", None) or "")
    lost = getattr(error, "connection_invalidated", False)
    if lost or state.startswith(_PASSING_STATES) or _PASSING_WORDS.search(said):
        return SourceUnavailableError(f"{label} was interrupted by the database. Try again later.")
    extras = [value for values in url.normalized_query.values() for value in values]
    for secret in sorted(filter(None, [url.password, url.username, *extras]), key=len, reverse=True):
        said = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", said)
    # Class 22 is the standard's for a value that cannot be converted, which the message quotes.
    shown = repr(said[:300])
    return InputError(f"{label} failed: {shown}. Correct the query.", shown if state.startswith("22") else "")
