"""Real PostgreSQL and MySQL servers on free local ports, each in a folder of its own."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa

from tests.support.servers import make_certificates

PASSWORD = "p@ss/w:rd%"


class Server:
    kind = driver = admin = admin_database = ""
    stop_signal = signal.SIGTERM
    user = None  # Whom it runs as.

    def __init__(self, program):
        self.program = Path(program).resolve()
        self.folder = Path(tempfile.mkdtemp(prefix=f"tiphys-{self.kind}-"))
        self.numbers = itertools.count()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        if self.user:
            shutil.chown(self.folder, self.user)
        self._launch(self.initialize()).wait()
        self.start()

    def _launch(self, command):
        with open(self.folder / "log", "ab") as log:
            return subprocess.Popen(command, user=self.user, cwd="/", stdout=log, stderr=log)

    def start(self):
        self.process = self._launch(self.serve())
        deadline = time.monotonic() + 120
        while True:
            try:
                self.execute("SELECT 1")
                return
            except sa.exc.OperationalError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.process.kill()
                    raise RuntimeError((self.folder / "log").read_text()) from None
                time.sleep(0.1)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def execute(self, statement, values=None, site=None):
        url = sa.URL.create(
            self.driver, self.admin, None, "127.0.0.1", self.port, self.admin_database
        )
        if site:
            url = url.set(database=site.name, **site.secret)
        engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            result = connection.execute(sa.text(statement), values)
            return result.all() if result.returns_rows else None

    def new_database(self):
        name = f"db{next(self.numbers)}"
        for statement in self.create(name):
            self.execute(statement)
        return Site(self, name)


class Postgres(Server):
    kind, driver, admin, admin_database = "postgresql", "postgresql+psycopg", "postgres", "postgres"
    stop_signal = signal.SIGINT
    user = "nobody" if os.geteuid() == 0 else None

    @staticmethod
    def find():
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        return debian[-1] if debian else shutil.which("postgres")

    def initialize(self):
        self.certificates = make_certificates(self.folder)
        self.certificates.key.chmod(0o600)
        if self.user:
            shutil.chown(self.certificates.key, self.user)
        initdb = self.program.with_name("initdb")
        return [initdb, "-D", self.folder / "data", "-U", self.admin, "-E", "UTF8", "--no-sync"]

    def serve(self):
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)
        place = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        tls = ["-l", f"--ssl_cert_file={self.certificates.certificate}"]
        tls.append(f"--ssl_key_file={self.certificates.key}")
        return [self.program, "-D", self.folder / "data", "-F", *place, *tls]

    def create(self, name):
        return [f"CREATE USER {name} PASSWORD '{PASSWORD}'", f"CREATE DATABASE {name} OWNER {name}"]

    def set_password(self, name, password):
        self.execute(f"ALTER USER {name} PASSWORD '{password}'")
        self.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename='{name}'"
        )


class Mysql(Server):
    kind, driver, admin, admin_database = "mysql", "mysql+pymysql", "root", "mysql"
    stop_signal = signal.SIGKILL

    @staticmethod
    def find():
        return shutil.which("mysqld")

    def _common(self):
        as_root = ["--user=root"] if os.geteuid() == 0 else []
        quick = ["--skip-log-bin", "--performance-schema=OFF", "--innodb-doublewrite=OFF"]
        quick += ["--innodb-flush-method=nosync", "--innodb-redo-log-capacity=32M"]
        return [self.program, "--no-defaults", f"--datadir={self.folder}/data", *as_root, *quick]

    def initialize(self):
        return [*self._common(), "--initialize-insecure"]

    def serve(self):
        place = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/sock"]
        return [*self._common(), "--mysqlx=OFF", *place]

    def create(self, name):
        user = f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'"
        return [f"CREATE DATABASE {name}", user, f"GRANT ALL ON {name}.* TO {name}"]

    def set_password(self, name, password):
        self.execute(f"ALTER USER {name} IDENTIFIED BY '{password}'")
        for session in self.execute("SHOW PROCESSLIST"):
            if session.User == name:
                self.execute(f"KILL {session.Id}")


class Site:
    """One empty database, with the settings and the Secret that lead to it."""

    def __init__(self, server, name):
        self.server, self.name = server, name
        self.secret = {"username": name, "password": PASSWORD}
        self.settings = {
            server.kind: {
                "host": "127.0.0.1",
                "port": server.port,
                "database": name,
                "userNameSecret": {"name": "database", "key": "username"},
                "passwordSecret": {"name": "database", "key": "password"},
            }
        }

    async def secrets(self, selector):
        return self.secret[selector.key].encode()

    def execute(self, statement, values=None):
        return self.server.execute(statement, values, self)
