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


# Postgres refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None


@dataclass
class Postgres:
    folder: Path
    port: int
    environment: dict[str, str]

    @property
    def url(self):
        """For a role that may only read."""
        return self.url_of("postgres")

    def url_of(self, database, role="reader"):
        return f"postgresql://{role}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def client(self, program, database):
        """The command that runs a client as the owner."""
        place = ["-h", self.folder, "-p", str(self.port), "-U", "owner", "-d", database]
        return [_programs() / program, *place]

    def _psql(self, database):
        return [*self.client("psql", database), "-XAtq", "-v", "ON_ERROR_STOP=1"]

    def sql(self, statements, database="postgres"):
        """As the owner. Returns what the statements printed."""
        done = subprocess.run(
            self._psql(database), input=statements, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @contextmanager
    def committing_once_waited_for(self, statements):
        """Run these in a transaction, which commits once another waits for one of its locks."""
        wait = """DO $$ BEGIN FOR i IN 1..6000 LOOP
            IF EXISTS (SELECT FROM pg_locks WHERE NOT granted) THEN RETURN; END IF;
            PERFORM pg_sleep(0.01);
        END LOOP; RAISE 'nothing waited'; END $$"""
        steps = [f"BEGIN; {statements}", "SELECT 'holding'", wait, "COMMIT"]
        command = [*self._psql("postgres"), *(word for step in steps for word in ("-c", step))]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            assert writer.stdout.readline() == "holding\n"
            yield
        assert writer.returncode == 0

    def run(self, program, *words):
        subprocess.run(
            [_programs() / program, *words],
            cwd=self.folder,
            env=os.environ | self.environment,
            user=USER,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def create(self):
        logins = ["--auth-local=trust", "--auth-host=scram-sha-256"]
        self.run("initdb", "data", "-U", "owner", "-E", "UTF8", "--no-locale", "--no-sync", *logins)

    def start(self, *settings):
        # A zone and a date style that would show if they reached a cell.
        settings = ["TimeZone=Asia/Tokyo", "DateStyle=German", *settings]
        options = f"-p {self.port} -k {self.folder} -h 127.0.0.1 -F -c {' -c '.join(settings)}"
        self.run("pg_ctl", "-D", "data", "-w", "-l", "log", "-o", options, "start")

    def stop(self, mode="fast"):
        self.run("pg_ctl", "-D", "data", "-w", "-m", mode, "stop")

    def upgrade(self):
        """Move to a new cluster with `pg_upgrade`, which also goes from a version to itself."""
        self.stop()
        (self.folder / "data").rename(self.folder / "old")
        self.create()
        ports = ["-p", str(self.port), "-P", str(self.port)]
        clusters = ["-b", _programs(), "-d", "old", "-D", "data", "-U", "owner"]
        self.run("pg_upgrade", *clusters, *ports, "--link", "--no-sync")
        self.start()


@contextmanager
def running(*settings, locale=None):
    """`locale`, such as de_DE, is compiled for this server alone, as de_DE.UTF-8."""
    with TemporaryDirectory(prefix="diffgen-pg-") as folder:
        server = Postgres(Path(folder), free_port(), {"LOCPATH": folder} if locale else {})
        if USER:
            shutil.chown(folder, USER)
        if locale:
            if not Path("/usr/share/i18n/locales", locale).exists():
                pytest.skip(f"The sources of the locale {locale} are not installed")
            compiled = f"{folder}/{locale}.UTF-8"
            subprocess.run(["localedef", "-i", locale, "-f", "UTF-8", compiled], check=True)
        server.create()
        server.start(*settings)
        try:
            server.sql(f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
            yield server
        finally:
            server.stop("immediate")
