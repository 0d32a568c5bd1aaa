"""Real database servers on free local ports, each in a folder of its own."""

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
    demands_tls = False

    def __init__(self, program):
        self.program = Path(program).resolve()
        self.folder = Path(tempfile.mkdtemp(prefix=f"tiphys-{self.kind}-"))
        self.numbers = itertools.count()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        if self.user:
            shutil.chown(self.folder, self.user)
        if command := self.initialize():
            self._launch(command).wait()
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
        (self.folder / "data/pg_hba.conf").write_text(self.access_rules())
        place = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        tls = ["-l", f"--ssl_cert_file={self.certificates.certificate}"]
        tls.append(f"--ssl_key_file={self.certificates.key}")
        return [self.program, "-D", self.folder / "data", "-F", *place, *tls]

    def access_rules(self):
        way = "hostssl" if self.demands_tls else "host"
        return f"host all postgres 127.0.0.1/32 trust\n{way} all all 127.0.0.1/32 scram-sha-256\n"

    def create(self, name):
        return [f"CREATE USER {name} PASSWORD '{PASSWORD}'", f"CREATE DATABASE {name} OWNER {name}"]

    def set_password(self, name, password):
        self.execute(f"ALTER USER {name} PASSWORD '{password}'")
        self.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename='{name}'"
        )


class TlsPostgres(Postgres):
    demands_tls = True


class PgBouncer(TlsPostgres):
    """It stands before a PostgreSQL server, whose users and certificate it shares."""

    stop_signal = signal.SIGKILL
    user = None  # It gives up root by itself, since `nobody` may be unable to reach its program.

    def __init__(self, program, behind, pooling):
        self.behind, self.pooling, self.certificates = behind, pooling, behind.certificates
        super().__init__(program)

    @staticmethod
    def find():
        return shutil.which("pgbouncer")

    def initialize(self):
        self.folder.chmod(0o755)
        (self.folder / "rules").write_text(self.access_rules())
        (self.folder / "users").write_text(f'"{self.admin}" ""\n')
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "hba",
            "auth_hba_file": self.folder / "rules",
            "auth_file": self.folder / "users",
            "auth_user": self.admin,
            "client_tls_sslmode": "allow",
            "client_tls_cert_file": self.certificates.certificate,
            "client_tls_key_file": self.certificates.key,
            "pool_mode": self.pooling,
            "server_round_robin": 1,  # So that a client seldom meets the same session twice.
            "server_login_retry": 1,
            "server_idle_timeout": 2,  # Each test's database has a pool of its own.
            **({"user": self.behind.user} if self.behind.user else {}),
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={self.behind.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self.folder / "settings.ini").write_text("\n".join(lines) + "\n")

    def serve(self):
        return [self.program, self.folder / "settings.ini"]

    def new_database(self):
        return Site(self, self.behind.new_database().name)

    def set_password(self, name, password):
        self.behind.set_password(name, password)
        self.stop()  # As the other servers do, it ends the sessions that had the old one.
        self.start()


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
        return [*self._common(), "--mysqlx=OFF", *self._address()]

    def _address(self):
        return ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/sock"]

    def create(self, name):
        user = f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'"
        return [f"CREATE DATABASE {name}", user, f"GRANT ALL ON {name}.* TO {name}"]

    def set_password(self, name, password):
        self.execute(f"ALTER USER {name} IDENTIFIED BY '{password}'")
        for session in self.execute("SHOW PROCESSLIST"):
            if session.User == name:
                self.execute(f"KILL {session.Id}")


class Mariadb(Mysql):
    @staticmethod
    def find():
        return shutil.which("mariadbd")

    def _options(self):
        as_root = ["--user=root"] if os.geteuid() == 0 else []
        place = [f"--basedir={self.program.parents[1]}", f"--datadir={self.folder}/data"]
        quick = ["--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=16M"]
        return ["--no-defaults", *place, "--skip-name-resolve", *as_root, *quick]

    def initialize(self):
        install = self.program.parents[1] / "bin/mariadb-install-db"
        users = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        return [install, *self._options(), *users]

    def serve(self):
        self.certificates = make_certificates(self.folder)
        tls = [f"--ssl-cert={self.certificates.certificate}", f"--ssl-key={self.certificates.key}"]
        plugins = f"--plugin-dir={self.program.parents[1]}/lib/mysql/plugin"
        ed25519 = [plugins, "--plugin-load-add=auth_ed25519"]
        return [self.program, *self._options(), *self._address(), *tls, *ed25519]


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
        if server.demands_tls:
            self.settings[server.kind] |= {"ssl": True, "sslMode": "verify-full"}

    async def secrets(self, selector):
        return self.secret[selector.key].encode()

    def execute(self, statement, values=None):
        return self.server.execute(statement, values, self)
