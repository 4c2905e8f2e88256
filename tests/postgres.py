"""A Postgres server of the tests' own, on loopback."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support import free_port

PASSWORD = "hush-4711-word"


def _programs():
    """Debian keeps the server's programs off PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")][0]
    if found is None:
        pytest.skip("Postgres is not installed: there is no initdb")
    return Path(found).resolve().parent


@dataclass
class Postgres:
    folder: Path
    port: int

    @property
    def url(self):
        """For a role that may only read."""
        return f"postgresql://reader:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def sql(self, statements):
        """As the owner. Returns what the last statement printed."""
        place = ["-h", self.folder, "-p", str(self.port), "-U", "owner", "-d", "postgres"]
        done = subprocess.run(
            [_programs() / "psql", *place, "-XAtq", "-v", "ON_ERROR_STOP=1"],
            input=statements,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


@contextmanager
def running():
    # Postgres refuses to run as root.
    programs, user = _programs(), "nobody" if os.geteuid() == 0 else None
    with TemporaryDirectory(prefix="diffgen-pg-") as folder:
        server = Postgres(Path(folder), free_port())
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [programs / program, "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        logins = ["--auth-local=trust", "--auth-host=scram-sha-256"]
        run("initdb", "-U", "owner", "-E", "UTF8", "--no-locale", "--no-sync", *logins)
        # A zone and a date style that would show if they reached a cell.
        settings = f"-p {server.port} -k {folder} -h 127.0.0.1 -F -c TimeZone=Asia/Tokyo"
        run("pg_ctl", "-w", "-l", "log", "-o", f"{settings} -c DateStyle=German", "start")
        try:
            server.sql(f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
            yield server
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
