"""What must work in the image. release/check-image runs this there."""

# ruff: noqa: PT009, PT027 (the image has no pytest)

import errno
import faulthandler
import gzip
import json
import os
import pkgutil
import pwd
import re
import ssl
import subprocess
import sys
import tempfile
import unittest
from importlib import import_module
from pathlib import Path
from urllib.request import Request, urlopen

from tiphys import __version__
from tiphys.artifacts import drivers
from tiphys.artifacts.drivers.git import GitDriver
from tiphys.artifacts.drivers.git_ssh import ssh_command
from tiphys.pods.plan import LAUNCHER_IN_IMAGE
from tiphys.spec.types.artifact import GitArtifact

TIME_LIMIT_SECONDS = 900  # For all of it, with room for emulation.


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def no_secrets(selector):
    raise KeyError(selector)


class Image(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_the_user_is_unknown_and_the_root_is_read_only(self):
        self.assertRaises(KeyError, pwd.getpwuid, os.getuid())
        with self.assertRaises(OSError) as caught:
            Path("/var/tmp/file").touch()
        self.assertEqual(caught.exception.errno, errno.EROFS)

    def test_nothing_of_the_build_is_left(self):
        mounted = ("/etc/pip.conf", "/run/ca.crt", "/wheel")
        self.assertEqual([path for path in mounted if os.path.exists(path)], [])

    def test_public_certificate_authorities_are_trusted(self):
        self.assertTrue(ssl.create_default_context().get_ca_certs())

    def test_version(self):
        self.assertIn(f"tiphys: {__version__}\n", output_of("tiphys", "version"))

    def test_it_prints_its_own_manifests(self):
        printed = output_of("tiphys", "install", "--image", "registry.example/tiphys:1")
        self.assertIn("registry.example/tiphys:1", printed)
        self.assertIn("kind: CustomResourceDefinition", printed)

    def test_a_command_compiles_no_module(self):
        command = [sys.executable, "-v", "/usr/local/bin/tiphys", "version"]
        log = output_of(*command, stderr=subprocess.STDOUT)
        sources = re.findall(r"^# code object from '?([^'\n]+)", log, re.MULTILINE)
        self.assertEqual({Path(source).suffix for source in sources}, {".pyc"})

    def test_run(self):
        command = ["tiphys", "run", "--runner=host", "--log", "/mnt/hello.yaml"]
        self.assertIn("Hello, world!", output_of(*command))

    def test_the_server_has_its_ui(self):
        command = ["tiphys", "server", "--port=0", "--runner=host"]
        server = self.enterContext(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        self.addCleanup(server.terminate)
        for line in server.stderr:
            if listening := re.search(r"url=(\S+)", line):
                break
            print(line, end="")
        else:
            self.fail("the server ended before it listened")
        page = urlopen(listening[1], timeout=60).read().decode()
        assets = re.findall(r'"(assets/[^"]+\.(?:js|css))"', page)
        self.assertEqual({Path(asset).suffix for asset in assets}, {".js", ".css"})
        for asset in assets:
            request = Request(listening[1] + asset, headers={"Accept-Encoding": "gzip"})
            self.assertTrue(gzip.decompress(urlopen(request, timeout=60).read()))

    def test_the_extras_load(self):
        for driver in pkgutil.iter_modules(drivers.__path__, f"{drivers.__name__}."):
            import_module(driver.name)
        for name in ("boto3", "brotli", "grpc", "jq", "obstore", "opendal", "psycopg", "pymysql"):
            import_module(name)

    def test_the_launcher_reports_a_result(self):
        message = self.folder / "message"
        message.touch()
        plan = {"version": 1, "container": "main", "install": True, "result": True}
        plan |= {"folder": str(self.folder), "messageFile": str(message)}
        environment = os.environ | {"TIPHYS_PLAN": json.dumps(plan)}
        output_of(LAUNCHER_IN_IMAGE, "echo", "launched", env=environment)
        self.assertIn('"result":"launched"', message.read_text())

    def test_every_program_is_of_one_architecture(self):
        """Under emulation, a program of the build's own architecture would run too."""
        programs = (sys.executable, LAUNCHER_IN_IMAGE, "/usr/local/bin/kubectl")
        elf_machines = {Path(program).read_bytes()[18:20] for program in programs}
        self.assertEqual(len(elf_machines), 1)

    def test_kubectl(self):
        made = output_of("kubectl", "create", "namespace", "a", "--dry-run=client", "-o=name")
        self.assertEqual(made, "namespace/a\n")

    def test_git_checks_out_a_repository_with_a_submodule(self):
        settings = {
            "user.name": "a",
            "user.email": "a@example.com",
            "protocol.file.allow": "always",
        }
        for name, value in settings.items():
            output_of("git", "config", "--global", name, value)
        inner, outer = self.folder / "inner", self.folder / "outer"
        for repository in (inner, outer):
            output_of("git", "init", "--quiet", repository)
        (inner / "file").write_text("content")
        output_of("git", "add", "file", cwd=inner)
        output_of("git", "submodule", "--quiet", "add", self.commit(inner), cwd=outer)
        GitDriver(GitArtifact(repo=self.commit(outer)), no_secrets).load("", self.folder / "copy")
        self.assertEqual((self.folder / "copy/inner/file").read_text(), "content")

    def test_git_has_its_https_helper(self):
        helper = ["git", "remote-https", "origin", "https://localhost/"]
        self.assertIn("fetch", output_of(*helper, input="capabilities\n\n").split())

    def test_ssh_accepts_the_user(self):
        command = ssh_command(GitArtifact(), no_secrets, self.folder)
        # With -G it only prints its settings.
        self.assertIn("user git", output_of("sh", "-c", f"{command} -G localhost").splitlines())

    def commit(self, repository):
        output_of("git", "commit", "--quiet", "--message=First", cwd=repository)
        return str(repository)


if __name__ == "__main__":
    faulthandler.dump_traceback_later(TIME_LIMIT_SECONDS, exit=True)
    unittest.main()
