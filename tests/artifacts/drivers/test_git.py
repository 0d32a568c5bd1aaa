import getpass
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.artifacts import STORAGE, location, secret
from tests.support.servers import free_ports, program, web_server
from tiphys.artifacts.errors import ArtifactError

LOGIN = {"usernameSecret": secret("user"), "passwordSecret": secret("p'a $s")}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


def commit(folder, text):
    (folder / "file").write_text(text)
    git(folder, "add", "file")
    git(folder, "commit", "-qm", text)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture(scope="module")
def origin(tmp_path_factory, certificates):
    """git's own HTTP backend, behind a password."""
    if not shutil.which("git"):
        pytest.skip("needs git")
    root = tmp_path_factory.mktemp("git")
    for name in ("main", "part", "empty"):
        git(root, "init", "-q", "-b", "trunk", name)
    main, part = root / "main", commit(root / "part", "part")
    first = commit(main, "first")
    git(main, "tag", "-am", "v1", "v1")
    for branch in ("side", "pull"):
        git(main, "checkout", "-qb", branch, first)
        commit(main, branch)
    git(main, "checkout", "-q", "trunk")
    git(main, "update-ref", "refs/pull/1/head", "pull")
    git(main, "branch", "-D", "pull")
    middle = commit(main, "middle")
    (main / ".gitmodules").write_text('[submodule "part"]\npath = part\nurl = ../part\n')
    git(main, "add", ".gitmodules")
    git(main, "update-index", "--add", "--cacheinfo", f"160000,{part},part")
    commit(main, "last")

    def answer(request):
        if request.headers["Authorization"] != "Basic dXNlcjpwJ2EgJHM=":
            return 401, {"WWW-Authenticate": "Basic"}, b""
        path, _, query = request.path.partition("?")
        environment = os.environ | {
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        backend = ["git", "http-backend"]
        done = subprocess.run(backend, input=request.body, env=environment, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, body

    with web_server(answer) as plain, web_server(answer, certificates.tls) as secure:
        yield SimpleNamespace(
            url=plain.url, secure=secure.url, root=root, first=first, middle=middle
        )


@pytest.fixture
def clone(origin, tmp_path):
    def clone(**details):
        shutil.rmtree(tmp_path / "clone", ignore_errors=True)
        place = location(git={"repo": f"{origin.url}/main", **LOGIN} | details)
        STORAGE.load(place, tmp_path / "clone")
        return tmp_path / "clone"

    return clone


@pytest.mark.parametrize(
    ("details", "text"),
    [
        ({"revision": "side"}, "side"),
        ({"revision": "v1"}, "first"),
        ({"revision": "trunk~1"}, "middle"),
        ({"revision": "side", "depth": 1}, "side"),
        ({"revision": "refs/pull/1/head"}, "pull"),
        ({"revision": "pr/1", "fetch": ["refs/pull/1/head:refs/heads/pr/1"]}, "pull"),
        ({"branch": "side"}, "side"),
    ],
)
def test_the_revision_is_checked_out(clone, details, text):
    folder = clone(**details)
    assert ((folder / "file").read_text(), git(folder, "status", "--short")) == (text, "")


def test_commits_short_and_beyond_the_depth(clone, origin):
    assert git(clone(revision=origin.first[:8]), "rev-parse", "HEAD") == origin.first
    assert git(clone(revision=origin.middle, depth=1), "rev-list", "HEAD") == origin.middle


def test_a_single_branch(clone):
    assert git(clone(branch="side", singleBranch=True), "branch", "-r") == "origin/side"


def test_submodules_and_no_password_left_behind(clone):
    folder = clone()
    assert (folder / "part/file").read_text() == "part"
    assert not [p for p in folder.rglob("*") if p.is_file() and b"p'a $s" in p.read_bytes()]
    assert not (clone(disableSubmodules=True) / "part/file").exists()


def test_an_empty_repository(clone, origin):
    assert (
        git(clone(repo=f"{origin.url}/empty", revision="new"), "branch", "--show-current") == "new"
    )


def test_tls_is_verified_unless_skipped(clone, origin, monkeypatch):
    monkeypatch.setenv("GIT_SSL_NO_VERIFY", "1")
    with pytest.raises(ArtifactError, match="certificate"):
        clone(repo=f"{origin.secure}/part")
    assert (clone(repo=f"{origin.secure}/part", insecureSkipTLS=True) / "file").exists()


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"passwordSecret": secret("wrong")}, "Authentication failed"),
        ({"revision": "nope"}, "revision 'nope' not found"),
        ({"singleBranch": True}, "without a branch specified"),
        ({"revision": "--upload-pack=false"}, "is not a git repository, revision or refspec"),
        ({"repo": "ext::false"}, "transport 'ext' not allowed"),
    ],
)
def test_a_failure_says_why(clone, details, message):
    with pytest.raises(ArtifactError, match=message):
        clone(**details)


def ssh_settings(tmp_path, *wrapper):
    """What `ssh -G` makes of the command that git is given. It connects to nothing."""
    code = """if True:
        import pathlib, subprocess, sys
        from tiphys.artifacts.drivers.git_ssh import ssh_command
        from tiphys.spec.types.artifact import GitArtifact
        command = ssh_command(GitArtifact(), None, pathlib.Path(sys.argv[1]))
        subprocess.check_call(command + " -F none -G 127.0.0.1", shell=True)"""
    lines = subprocess.check_output([*wrapper, sys.executable, "-c", code, tmp_path], text=True)
    return dict(line.split(" ", 1) for line in lines.splitlines())


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
@pytest.mark.parametrize("host", ["github.com", "ssh.dev.azure.com", "vs-ssh.visualstudio.com"])
def test_ssh_knows_the_large_hosts(tmp_path, host):
    ours = ssh_settings(tmp_path)["globalknownhostsfile"].split(" ", 1)[1]
    assert b"SHA256:" in subprocess.check_output(["ssh-keygen", "-lF", host, "-f", ours])


def test_ssh_runs_as_a_user_that_has_no_entry(tmp_path):
    stranger = ["unshare", "--map-user=54321", "--map-group=54321"]
    if not any(Path("/usr/lib").glob("*/libnss_wrapper.so")) or subprocess.call(
        [*stranger, "true"]
    ):
        pytest.skip("needs user namespaces, and .ci/setup/45-ssh.sh")
    assert ssh_settings(tmp_path, *stranger)["user"] == "git"


@pytest.mark.manual
def test_ssh_with_a_key_and_host_key_checking(clone, origin, tmp_path, monkeypatch):
    if not (sshd := shutil.which("sshd")):
        pytest.skip("needs sshd")
    for name in ("host", "user"):
        subprocess.check_call(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name]
        )
    (port,) = free_ports(1)
    options = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={tmp_path}/user.pub"]
    options += ["StrictModes=no", "PidFile=none", "PasswordAuthentication=no"]
    command = [sshd, "-De", "-f/dev/null", f"-h{tmp_path}/host", *(f"-o{each}" for each in options)]
    details = {
        "repo": f"ssh://{getpass.getuser()}@127.0.0.1:{port}{origin.root}/part",
        "sshPrivateKeySecret": secret((tmp_path / "user").read_text()),
    }
    with program(command, tmp_path / "log", [port]):
        with pytest.raises(ArtifactError, match="Host key verification failed"):
            clone(**details)
        assert (clone(**details, insecureIgnoreHostKey=True) / "file").exists()
        (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
        monkeypatch.setenv("SSH_KNOWN_HOSTS", str(tmp_path / "known"))
        assert (clone(**details) / "file").exists()
