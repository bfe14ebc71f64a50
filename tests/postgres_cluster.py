"""A PostgreSQL server in a temporary folder, on loopback. The benchmarks use it too."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

PASSWORD = "hunter2-of-the-tests"
# The server refuses to run as root.
_AS_USER = {"user": "nobody", "extra_groups": []} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}


def programs():
    """The folder of PostgreSQL's server programs, which Debian keeps off the PATH; None if there is none."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Cluster:
    """The role `app` has a password, owns the database `faces`, and is no superuser. The role `admin` is one."""

    def __init__(self, within=None, **settings):
        self._within, self._settings = within, settings

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="faceverify-postgres-", dir=self._within))
        self.data, self.log = self.folder / "data", self.folder / "log"
        (self.folder / "password").write_text(PASSWORD)
        for path in (self.folder, self.folder / "password") if _AS_USER else ():
            shutil.chown(path, _AS_USER["user"])
        options = ["-U", "admin", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale", "--no-sync"]
        self._start("initdb", *options, self.data).wait()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.start()
        with self.connect("admin", "postgres") as db:
            db.execute(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
            db.execute("CREATE DATABASE faces OWNER app")
        return self

    def __exit__(self, *exception):
        self.crash()
        shutil.rmtree(self.folder)

    def url(self, schema=None, user="app", database="faces"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}" + f"?schema={schema}" * bool(schema)

    def connect(self, user="app", database="faces"):
        import psycopg

        return psycopg.connect(self.url(None, user, database), autocommit=True)

    def start(self):
        import psycopg

        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""} | self._settings
        self.process = self._start("postgres", "-D", self.data, *(f"--{name}={one}" for name, one in settings.items()))
        while True:
            assert self.process.poll() is None, self.log.read_text()
            with contextlib.suppress(psycopg.OperationalError), self.connect("admin", "postgres"):
                return
            time.sleep(0.05)

    def crash(self, how=signal.SIGQUIT):
        """Its processes end and write nothing more, so the next start replays the log. SIGKILL needs Linux."""
        if how == signal.SIGKILL:
            self.process.send_signal(signal.SIGSTOP)  # or it would start others in their place
            for child in Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split():
                os.kill(int(child), how)
        self.process.send_signal(how)
        self.process.wait()

    def _start(self, program, *arguments):
        with self.log.open("a") as log:
            command = [programs() / program, *arguments]
            return subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **_AS_USER)
