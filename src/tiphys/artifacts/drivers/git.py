"""A checkout of a git repository, made by the real `git`."""

import os
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from tiphys.artifacts.driver import Driver, Secrets, secret_text
from tiphys.artifacts.drivers.git_ssh import ssh_command
from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.web import shown
from tiphys.spec.types.artifact import GitArtifact

# Credentials travel in the environment, so they reach neither a command line nor .git/config.
_CREDENTIAL_HELPER = (
    '!f() { printf "username=%s\\npassword=%s\\n" "$TIPHYS_GIT_USER" "$TIPHYS_GIT_PASSWORD"; }; f'
)
_NOT_INHERITED = {
    # A git hook that runs Tiphys passes these on, and they would aim us at its repository.
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_NAMESPACE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
    "GIT_SSL_NO_VERIFY",  # That is for `insecureSkipTLS` to say.
}


class GitDriver(Driver):
    name = "git"

    def __init__(self, details: GitArtifact, secrets: Secrets) -> None:
        self._details, self._secrets = details, secrets

    def load(self, key: str, destination: Path) -> None:
        details = self._details
        if not details.repo:
            raise ArtifactError("git.repo is required")
        if details.single_branch and not details.branch:
            raise ArtifactError("single branch mode without a branch specified")
        for text in (details.repo, details.revision, details.branch, *details.fetch):
            if text.startswith("-") or "\0" in text:
                raise ArtifactError(f"{text!r} is not a git repository, revision or refspec")
        destination.mkdir(parents=True)
        with tempfile.TemporaryDirectory(prefix="git-") as private:
            environment = _environment(details, self._secrets, Path(private))
            _Checkout(details, destination, environment).make()


def open_driver(details: GitArtifact, secrets: Secrets) -> Driver:
    return GitDriver(details, secrets)


class _Checkout:
    def __init__(self, details: GitArtifact, folder: Path, environment: dict[str, str]) -> None:
        self._details, self._folder, self._environment = details, folder, environment
        self._depth = [f"--depth={details.depth}"] if details.depth else []

    def make(self) -> None:
        details = self._details
        options = [
            *self._depth,
            "--single-branch" if details.single_branch else "--no-single-branch",
        ]
        if details.single_branch or (details.branch and not details.revision):
            options.append(f"--branch={details.branch}")
        if details.revision:
            options.append("--no-checkout")
        self._git("clone", "--no-local", "--origin=origin", *options, "--", details.repo, ".")
        if not self._git("for-each-ref", "--count=1"):
            if details.revision:  # An empty repository: the step may make its first commit.
                self._git("symbolic-ref", "HEAD", f"refs/heads/{details.revision}")
            return
        if details.fetch:
            self._fetch(*self._depth, "origin", *details.fetch)
        if details.revision:
            self._git("checkout", "--force", "--detach", self._find_revision())
        if not details.disable_submodules and (self._folder / ".gitmodules").exists():
            self._git("submodule", "update", "--init", "--recursive")

    def _find_revision(self) -> str:
        revision = self._details.revision
        branches = self._details.branch if self._details.single_branch else "*"
        self._fetch("origin", f"+refs/heads/{branches}:refs/heads/{branches}")
        if commit := self._commit(revision):
            return commit
        # It may be a ref that a clone leaves out, or a commit beyond the clone's depth.
        try:
            self._fetch(*self._depth, "origin", revision)
        except ArtifactError:
            commit = ""
        else:
            commit = self._commit("FETCH_HEAD")
        if not commit:
            raise ArtifactError(f"revision '{revision}' not found in {shown(self._details.repo)}")
        return commit

    def _commit(self, revision: str) -> str:
        try:
            return self._git("rev-parse", "--verify", f"{revision}^{{commit}}")
        except ArtifactError:
            return ""

    def _fetch(self, *arguments: str) -> None:
        self._git("fetch", "--update-head-ok", "--no-recurse-submodules", *arguments)

    def _git(self, verb: str, *arguments: str) -> str:
        try:
            done = subprocess.run(
                ["git", verb, *arguments],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
        except FileNotFoundError:
            raise ArtifactError("git artifacts need the program `git` on PATH") from None
        if done.returncode:
            repo = self._details.repo
            lines = done.stderr.replace(repo, shown(repo)).splitlines()
            reason = " ".join(line for line in lines if line and not line.startswith("Cloning"))
            raise ArtifactError(f"git {verb} of {shown(repo)} failed: {reason}")
        return done.stdout.strip()


def _environment(details: GitArtifact, secrets: Secrets, private: Path) -> dict[str, str]:
    environment = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
    environment["GIT_TERMINAL_PROMPT"] = "0"
    environment["GIT_SSH_COMMAND"] = ssh_command(details, secrets, private)
    if details.insecure_skip_tls:
        environment["GIT_SSL_NO_VERIFY"] = "1"
    settings = [
        ("protocol.ext.allow", "never"),
        ("safe.directory", "*"),  # A volume may belong to another user.
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
        ("http.lowSpeedLimit", "1"),
        ("http.lowSpeedTime", "300"),
    ]
    user = secret_text(secrets, details.username_secret)
    password = secret_text(secrets, details.password_secret)
    if (user or password) and details.repo.startswith(("http://", "https://")):
        environment |= {"TIPHYS_GIT_USER": user, "TIPHYS_GIT_PASSWORD": password}
        # Only for this server: a submodule may point anywhere.
        server = urlsplit(shown(details.repo))
        helper = f"credential.{server.scheme}://{server.netloc}.helper"
        settings += [("credential.helper", ""), (helper, _CREDENTIAL_HELPER)]
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(settings, first):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    environment["GIT_CONFIG_COUNT"] = str(first + len(settings))
    return environment
