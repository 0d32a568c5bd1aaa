"""kubectl's flags, against a server of the test's own that notes who calls it."""

import json
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tiphys.cli.main import main


@pytest.fixture
def tiphys(tmp_path, monkeypatch, capsys):
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            names = ("Authorization", "Impersonate-User", "Impersonate-Uid", "Impersonate-Group")
            values = [value for name in names for value in self.headers.get_all(name, ())]
            calls.append(" ".join([self.path.split("/")[1], *values]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"metadata": {}, "items": []}')

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    address = f"http://127.0.0.1:{server.server_port}"
    users = {"ann": {"token": "a"}, "bot": {"token": "b", "as": "job", "as-groups": ["jobs"]}}
    config = {
        "current-context": "main",
        "contexts": [{"name": "main", "context": {"cluster": "one", "user": "ann"}}],
        "clusters": [{"name": n, "cluster": {"server": f"{address}/{n}"}} for n in ("one", "two")],
        "users": [{"name": name, "user": user} for name, user in users.items()],
    }
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))

    def run(line, **changes):
        (tmp_path / "config").write_text(json.dumps(config | changes))
        with pytest.raises(SystemExit) as exit_:
            main(shlex.split(line))
        return exit_.value.code, set(calls), "".join(capsys.readouterr())

    yield run
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("list --kube", "one Bearer a"),
        ("list --cluster two", "two Bearer a"),
        ("--user bot list", "one Bearer b job jobs"),
        ("--as eve list --as-uid 7 --as-group x --as-group y", "one Bearer a eve 7 x y"),
        ("template list --user=bot --as-group x", "one Bearer b job x"),
    ],
)
def test_the_flags_choose_the_cluster_and_who_calls_it(tiphys, line, call):
    assert tiphys(line)[:2] == (0, {call})


def test_a_cluster_and_a_user_need_no_context(tiphys):
    found = tiphys("list --cluster two --user ann", **{"current-context": ""})
    assert found[:2] == (0, {"two Bearer a"})


def test_the_token_is_that_of_the_user_named(tiphys):
    assert tiphys("auth token --user bot") == (0, set(), "Bearer b\n")


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("list --user eve", 1, "there is no user 'eve'. There are: ann, bot"),
        ("list --cluster three", 1, "there is no cluster 'three'. There are: one, two"),
        ("list --as-group x", 2, "add --as"),
        ("list --as eve --server http://127.0.0.1:1", 2, "not to a server"),
        ("auth token --as eve", 2, "cannot impersonate"),
        ("--as eve run flow.yaml", 2, "only on this machine"),
    ],
)
def test_flags_that_cannot_apply_are_refused_before_any_call(tiphys, line, status, words):
    found, calls, output = tiphys(line)
    assert (found, calls, words in output) == (status, set(), True), output


def test_impersonation_does_not_lead_away_from_the_server_of_the_environment(tiphys, monkeypatch):
    monkeypatch.setenv("TIPHYS_SERVER", "http://127.0.0.1:1")
    assert tiphys("delete --all --as eve")[:2] == (2, set())
