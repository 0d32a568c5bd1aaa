"""Runs of a project in the sandbox, through the real command."""

import json
import textwrap

from tests.support.cli import manifest


class Author:
    def __init__(self, cli):
        self.cli, self.folder = cli, cli.folder
        cli.environment["TIPHYS_RUNNER"] = "sandbox"
        cli.environment.pop("VIRTUAL_ENV", None)

    def save(self, name, text):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def project(self, text=""):
        self.save("tiphys.yaml", "version: 1\n" + textwrap.dedent(text))
        self.cli("allow")

    def workflow(self, *templates, **spec):
        self.cli.write(manifest(*templates, **spec) | {"metadata": {"generateName": "w-"}})

    def run(self, *words, status=0):
        """The run's steps, by name."""
        done = self.cli("run", "w.yaml", "-o", "json", *words, status=status)
        nodes = json.loads(done.stdout)["status"]["nodes"].values()
        return {node["displayName"]: node for node in nodes if node["type"] == "Pod"}

    def log(self, *step):
        lines = self.cli("logs", "@latest", *step).stdout.splitlines()
        return [line.partition(": ")[2] for line in lines]
