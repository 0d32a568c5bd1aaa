"""The real command, run as a user runs it, in a home of its own."""

import json
import os
import subprocess
import sys
import time

from tiphys.spec.config.settings import CONFIG_MAP_NAME

COMMAND = (sys.executable, "-m", "tiphys")


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def shell(name, script, **more):
    return {
        "name": name,
        "container": {"image": "busybox", "command": ["sh", "-c", script]},
        **more,
    }


def in_turn(*names):
    return {"name": "main", "steps": [[{"name": name, "template": name}] for name in names]}


def manifest(*templates, name="w", kind="Workflow", **spec):
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"entrypoint": templates[0]["name"], "templates": list(templates), **spec},
    }


class Shell:
    """Steps run on the host, so that they can leave marks in the folder."""

    def __init__(self, folder):
        self.folder, self.command = folder, COMMAND
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TIPHYS_", "ARGO_"))}
        self.environment = inherited | {
            "TIPHYS_HOME": str(folder / "home"),
            "TIPHYS_RUNNER": "host",
        }
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each command compiles anew.
        self._started = []

    def __call__(self, *words, status=0, **options):
        done = subprocess.run(
            [*self.command, *words],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            **options,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        assert "a fault in Tiphys" not in done.stderr
        return done

    def start(self, *words, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            [*self.command, *words], cwd=self.folder, env=self.environment, **streams | options
        )
        self._started.append(process)
        return process

    def write(self, *documents, name="w.yaml"):
        (self.folder / name).write_text("\n---\n".join(map(json.dumps, documents)))
        return name

    def get(self, name="w", *words):
        return json.loads(self("get", name, "-o", "json", *words).stdout)

    def phases(self, name="w"):
        nodes = self.get(name)["status"].get("nodes", {}).values()
        return {node["displayName"]: node["phase"] for node in nodes if node["type"] != "StepGroup"}

    def mark(self, word):
        """A shell command that records that it ran."""
        return f"echo {word} >> {self.folder}/marks"

    def marks(self):
        path = self.folder / "marks"
        return path.read_text().split() if path.exists() else []

    def gate(self, word):
        """A shell command that marks its start, and waits until `open` is called."""
        return f"{self.mark(word)}; until [ -e {self.folder}/open ]; do sleep 0.05; done"

    def open(self):
        (self.folder / "open").touch()

    def close(self):
        self.open()
        for process in self._started:
            process.kill()
            process.communicate()


def settings(namespace, **data):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": CONFIG_MAP_NAME, "namespace": namespace},
        "data": {key: json.dumps(value) for key, value in data.items()},
    }
