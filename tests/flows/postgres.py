"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.projects import SECRET
from tests.servers import free_port


def _programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in [*on_path, *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]:
        if initdb.with_name("postgres").exists():
            return initdb.parent
    pytest.skip("PostgreSQL's server is not installed")


@contextmanager
def postgres_server():
    """Yields the SQLAlchemy URL, password included."""
    programs, port = _programs(), free_port()
    pytest.importorskip("psycopg", reason="the postgres extra is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    # Not under pytest's folder, which no other user may enter.
    with tempfile.TemporaryDirectory(prefix="evenhand-postgres-") as scratch:
        folder = Path(scratch)
        (folder / "password").write_text(SECRET)
        for path in (folder, folder / "password") if user else ():
            shutil.chown(path, user)

        def run(program, *arguments):
            command = [programs / program, "-D", folder / "data", *arguments]
            done = subprocess.run(command, user=user, cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr

        run("initdb", "-U", "evenhand", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "-w", "-t", "120", "-l", folder / "log", "-o", options)
        try:
            yield f"postgresql+psycopg://evenhand:{SECRET}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
