"""A real `tiphys server` in a process of its own, and the clients that are tried against it."""

import json
import os
import secrets
import shutil
import subprocess
import time
from contextlib import contextmanager
from http.cookiejar import DefaultCookiePolicy

import pytest
import requests
import yaml

ARGO = "workflows.argoproj.io/"
FINISHED = ("Succeeded", "Failed", "Error")


def wait_for(probe, seconds=150):
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still waiting for {probe}"
        time.sleep(0.1)
    return value


def run(*command, stdin=None, status=0, **environment):
    result = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=os.environ | environment
    )
    assert result.returncode == status, f"{command}:\n{result.stdout}\n{result.stderr}"
    return result.stdout if status == 0 else result.stdout + result.stderr


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(3)}"


def shell(name, script, **fields):
    return {
        "name": name,
        "container": {"image": "busybox", "command": ["sh", "-c", script]},
        **fields,
    }


def manifest(kind, name, spec, **metadata):
    metadata = {"name": name, **metadata}
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def spec_of(*templates, **fields):
    templates = templates or [{"name": "main", "suspend": {"duration": "0"}}]
    return {"entrypoint": templates[0]["name"], "templates": list(templates), **fields}


def paused():
    """It waits at a step whose output `answer` can be supplied."""
    outputs = {"parameters": [{"name": "answer", "valueFrom": {"supplied": {}, "default": "no"}}]}
    return spec_of(
        {"name": "main", "steps": [[{"name": "gate", "template": "gate"}]]},
        {"name": "gate", "suspend": {}, "outputs": outputs},
    )


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def secret(name, **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


class Server:
    """`token` and `namespace` are what its clients use."""

    def __init__(self, folder, *flags, namespace="default", token="", **environment):
        self.namespace, self.token = namespace, token
        self._launch(folder, ["tiphys", "server", "--port=0", *flags], environment)
        wait_for(lambda: self.process.poll() is not None or self.logged("Listening"))
        assert self.process.poll() is None, self._log.read_text()
        self.url = self.logged("Listening")[0]["url"].rstrip("/")
        self.address = self.url.split("/")[2]

    def _launch(self, folder, command, environment):
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        self._log = folder / unique("server-log")
        with self._log.open("w") as stream:
            self.process = subprocess.Popen(
                [*command, "--log-format=json"], env=os.environ | environment, stderr=stream
            )

    def lines(self):
        lines = self._log.read_text().split("\n")[:-1]
        return [json.loads(x) if x[:1] == "{" else {"level": "ERROR", "msg": x} for x in lines]

    def logged(self, words):
        return [line for line in self.lines() if words in line["msg"]]

    def errors(self):
        return [line for line in self.lines() if line["level"] == "ERROR"]

    def stop(self):
        self._session.close()
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.stop() == 0
        print(*self.lines()[-30:], sep="\n")

    def request(self, method, path, body=None, *, token=None, headers=None, **options):
        """A path without a leading slash is under /api/v1, and {ns} is the namespace."""
        path = (path if path[0] == "/" else f"/api/v1/{path}").replace("{ns}", self.namespace)
        token = self.token if token is None else token
        headers = ({"Authorization": token} if token else {}) | (headers or {})
        options = {"timeout": 120, "verify": False, "allow_redirects": False} | options
        return self._session.request(method, self.url + path, json=body, headers=headers, **options)

    def call(self, method, path, body=None, *, status=200, token=None, **parameters):
        query = {name.replace("__", "."): value for name, value in parameters.items()}
        response = self.request(method, path, body, token=token, params=query)
        assert response.status_code == status, response.text
        return response.json()

    @contextmanager
    def stream(self, path, **parameters):
        query = {name.replace("__", "."): value for name, value in parameters.items()}
        with self.request("GET", path, params=query, stream=True) as response:
            assert response.status_code == 200, response.text
            yield (json.loads(line)["result"] for line in response.iter_lines(chunk_size=None))

    def create(self, spec, name=None, **metadata):
        workflow = manifest("Workflow", name or unique("wf"), spec, **metadata)
        return self.call("POST", "workflows/{ns}", {"workflow": workflow})["metadata"]["name"]

    def get(self, name):
        return self.call("GET", f"workflows/{{ns}}/{name}")

    def wait_for_end(self, name):
        wait_for(lambda: self.get(name).get("status", {}).get("phase") in FINISHED)
        return self.get(name)

    def wait_for_gate(self, name):
        nodes = lambda: self.get(name).get("status", {}).get("nodes", {}).values()  # noqa: E731
        wait_for(lambda: any(node["type"] == "Suspend" for node in nodes()))
        return name

    def archive_only(self, name, **options):
        """Delete a workflow once it is archived, and return its UID."""
        labels = lambda: self.get(name)["metadata"].get("labels", {})  # noqa: E731
        wait_for(lambda: labels().get(ARGO + "workflow-archiving-status") == "Archived")
        uid = self.get(name)["metadata"]["uid"]
        self.call("DELETE", f"workflows/{{ns}}/{name}", **options)
        return uid

    def names(self, path="workflows/{ns}", **parameters):
        items = self.call("GET", path, **parameters)["items"] or ()
        return [item["metadata"]["name"] for item in items]

    def argo(self, *arguments, given=None, status=0, **environment):
        if not shutil.which("argo"):
            pytest.skip("needs Argo's CLI: run .ci/setup/60-cluster-clients.sh")
        settings = {
            "ARGO_SERVER": self.address,
            "ARGO_SECURE": str(self.url.startswith("https")).lower(),
            "ARGO_INSECURE_SKIP_VERIFY": "true",
            "ARGO_TOKEN": self.token,
            "ARGO_NAMESPACE": self.namespace,
            "KUBECONFIG": os.devnull,
        }
        return self._cli(["argo"], arguments, given, status, settings | environment)

    def tiphys(self, *arguments, given=None, status=0):
        settings = {"TIPHYS_TOKEN": self.token, "TIPHYS_NAMESPACE": self.namespace}
        return self._cli(["tiphys", "-k", "--server", self.url], arguments, given, status, settings)

    def _cli(self, program, arguments, given, status, environment):
        if given is not None:
            file = self._log.with_name(unique("given") + ".yaml")
            file.write_text(yaml.safe_dump_all(given if isinstance(given, list) else [given]))
            arguments = (*arguments, str(file))
        return run(*program, *arguments, status=status, **environment)


class MachineServer(Server):
    def __init__(self, folder, *flags, objects=(), **environment):
        self.home = folder / "home"
        if objects:
            self.apply(*objects)
        super().__init__(folder, f"--home={self.home}", "--runner=sandbox", *flags, **environment)
        self.token = "Bearer " + (self.home / "server.v1.token").read_text().strip()

    def apply(self, *objects):
        run("tiphys", "apply", f"--home={self.home}", "-", stdin=yaml.safe_dump_all(objects))

    def add_account(self, name):
        """One machine has no service accounts."""
