"""Who gets into the server of one machine, and how it listens."""

import asyncio
import socket
import subprocess

import pytest
import requests

from tests.support.server.harness import (
    MachineServer,
    config_map,
    run,
    shell,
    spec_of,
    unique,
    wait_for,
)
from tests.support.sql.workflows import finished
from tiphys.base.certificates import self_signed
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import open_file


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
    ],
)
def test_host_and_origin(server, headers, status):
    assert server.request("GET", "info", headers=headers).status_code == status


def test_the_token_is_private_and_printed(server):
    assert run("tiphys", "auth", "token", f"--home={server.home}").strip() == server.token
    assert (server.home / "server.v1.token").stat().st_mode & 0o077 == 0
    assert server.token.split()[1] not in str(server.lines())
    assert server.address.startswith("127.0.0.1:")


def test_a_browser_logs_in_by_link_or_by_token(server):
    link = run("tiphys", "auth", "url", f"--home={server.home}").strip()
    info = f"{server.url}/api/v1/info"
    with requests.Session() as browser:
        assert browser.get(link + "0").status_code == 401
        entered = browser.get(link + "&redirect=//other.example", allow_redirects=False)
        assert entered.headers["Location"] == "/"
        assert "HttpOnly" in entered.headers["Set-Cookie"]
        assert [each["name"] for each in browser.get(info).json()["links"]] == ["a"]
        browser.post(f"{server.url}/auth/logout")
        assert browser.get(info).status_code == 401
        assert browser.post(f"{server.url}/auth/login", json={"token": "wrong"}).status_code == 401
        browser.post(f"{server.url}/auth/login", json={"token": server.token})
        assert browser.get(info).status_code == 200


def test_the_one_port_also_speaks_tls_with_the_homes_certificate(server):
    url = f"https://{server.address}/healthz"
    assert requests.get(url, verify=str(server.home / "server.crt")).status_code == 200
    assert "argo-server: v4" in server.argo("version", ARGO_SECURE="true")
    assert "-k" in run("tiphys", "list", "--server", server.address, status=1)


def test_what_is_not_http_is_no_error(server):
    host, port = server.address.split(":")
    half = b"POST /api/v1/workflows/default HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
    for junk in (
        b"",
        b"\x16junk",
        b"junk\r\n\r\n",
        half + f"Authorization: {server.token}\r\n\r\n{{".encode(),
    ):
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall(junk)
    server.call("GET", "version")
    assert server.errors() == []


def test_a_home_has_one_server(server):
    assert "already running" in run("tiphys", "server", "-p0", f"--home={server.home}", status=1)


def test_flags(tmp_path):
    for name, content in zip(("key", "cert"), self_signed(), strict=True):
        (tmp_path / name).write_bytes(content)
    flags = [
        "--secure",
        f"--tls-key-file={tmp_path / 'key'}",
        f"--tls-cert-file={tmp_path / 'cert'}",
        "--auth-mode=server",
        "--base-href=/argo",
        "--allowed-host=flows.example",
        "--access-control-allow-origin=https://portal.example",
        "--api-rate-limit=1",
    ]
    with MachineServer(tmp_path, *flags) as server:
        assert server.logged("No token is asked for")
        headers = {"Host": "flows.example", "Origin": "https://portal.example"}
        options = {"token": "", "headers": headers, "verify": str(tmp_path / "cert")}
        answer = server.request("GET", "version", **options)
        assert (answer.status_code, answer.url) == (
            200,
            f"https://{server.address}/argo/api/v1/version",
        )
        assert answer.headers["Access-Control-Allow-Origin"] == "https://portal.example"
        assert "Strict-Transport-Security" in answer.headers
        wait_for(lambda: server.request("GET", "version", **options).status_code == 429)
        assert "HTTPS" in requests.get(f"http://{server.address}/healthz").text


@pytest.mark.slow
def test_settings_change_in_place_and_a_follower_outlives_a_restart(tmp_path):
    """F1 and F1b. The step goes on while no server runs."""
    name, script = unique("slow"), "for n in $(seq 60); do echo $n; sleep 0.1; done"
    with MachineServer(tmp_path) as server:
        assert "navColor" not in server.call("GET", "info")
        server.tiphys("apply", given=config_map("workflow-controller-configmap", navColor="red"))
        assert server.call("GET", "info")["navColor"] == "red"
        server.create(spec_of(shell("main", script)), name)
        command = ["tiphys", "logs", "-f", name, "-s", server.url, "--token", server.token]
        follower = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        first = follower.stdout.readline()
    with follower, MachineServer(tmp_path, f"--port={server.address.split(':')[1]}"):
        lines = [first, *follower.stdout]
    assert lines == [f"{name}: {n}\n" for n in range(1, 61)]
    assert follower.returncode == 0


def test_behind_a_proxy_each_client_has_a_rate_of_its_own(tmp_path):
    def status(address):
        return server.request("GET", "version", headers={"X-Real-IP": address}).status_code

    variables = {"IP_KEY_FUNC_HEADERS": "X-Forwarded-For, X-Real-IP"}
    with MachineServer(tmp_path, "--api-rate-limit=1", **variables) as server:
        assert {status(f"192.0.2.{number}") for number in range(20)} == {200}
        wait_for(lambda: status("192.0.2.1") == 429)


def test_the_values_of_some_labels_in_the_archive_may_be_kept_unlisted(tmp_path):
    def values(key):
        selector = {"listOptions.labelSelector": key}
        return server.call("GET", "archived-workflows-label-values", **selector).get("items")

    async def fill():
        archive = Archive(open_file(server.home / "archive.db"))
        await archive.put(finished("w", 1000, "default", team="red", ticket="7"))
        await archive.close()

    with MachineServer(tmp_path, DISABLE_VALUE_LIST_RETRIEVAL_KEY_PATTERN="^tick") as server:
        asyncio.run(fill())
        assert values("team") == ["red"]
        assert not values("ticket")
