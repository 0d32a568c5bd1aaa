"""Finding Argo's tests, running one, and keeping the results."""

import contextlib
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from lab.e2e import database
from lab.e2e.installation import kubectl
from lab.errors import LabError

# The build tags of the suite. Those of the first set need the server, on its fixed port.
SERVER_TAGS = ("metrics", "cli", "api")
TAGS = ("corefunctional", "functional", "executor", "artifacts", "cron", *SERVER_TAGS)
# A test with one of these reaches past its own namespace, or names it.
NOT_REDIRECTED = re.compile(
    r'ClusterWorkflowTemplate|Exec\(|Kubectl|"argo"|NamespaceLimit|self-delete'
)
EXCEPTIONS = Path(__file__).with_name("exceptions.txt")


@dataclass(frozen=True)
class Test:
    name: str
    needs_server: bool
    runs_anywhere: bool


def tests_in(tree: Path) -> Iterator[Test]:
    sources = [path.read_text() for path in sorted(tree.glob("test/e2e/*_test.go"))]
    for tag in TAGS:
        for source in sources:
            suite = re.search(r"^func (Test\w+)\(t \*testing.T\) {\s+suite.Run", source, re.M)
            if not suite or not source.startswith(f"//go:build {tag}\n"):
                continue
            methods = re.findall(r"^func \(\w+ \*\w+\) (Test\w+)\((.*?)^}", source, re.M | re.S)
            for name, body in methods:
                anywhere = tag not in SERVER_TAGS and not NOT_REDIRECTED.search(body)
                yield Test(f"{suite[1]}/{name}", tag in SERVER_TAGS, anywhere)


def select(tree: Path, patterns: list[str]) -> list[Test]:
    """The tests that match, in the order of the patterns."""
    tests = list(tests_in(tree))
    selected: list[Test] = []
    for pattern in patterns:
        matching = [test for test in tests if fnmatchcase(test.name, pattern)]
        if not matching:
            raise LabError(f"no test in {tree}/test/e2e matches {pattern!r}")
        selected += [test for test in matching if test not in selected]
    return selected


def exceptions() -> dict[str, str]:
    """The reason for each test that may fail."""
    lines = [line for line in EXCEPTIONS.read_text().splitlines() if line and line[0] != "#"]
    return dict(line.split(": ", 1) for line in lines)


class Results:
    """A file for each test's outcome and one for its output, which several commands can share."""

    def __init__(self, folder: Path, exceptions: Mapping[str, str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._exceptions = exceptions

    def path(self, test: Test, suffix: str) -> Path:
        return self.folder / f"{test.name.replace('/', '.')}.{suffix}"

    def record(self, test: Test, outcome: str) -> None:
        self.path(test, "result").write_text(outcome)

    def forget(self, tests: list[Test]) -> None:
        for test in tests:
            self.path(test, "result").unlink(missing_ok=True)

    def outcome(self, test: Test) -> str | None:
        path = self.path(test, "result")
        outcome = path.read_text() if path.exists() else None
        return "excepted" if outcome == "failed" and self._reasons(test) else outcome

    def _reasons(self, test: Test) -> list[str]:
        """Why it may fail. If only subtests of it are listed, no other part may have failed."""
        if test.name in self._exceptions:
            return [self._exceptions[test.name]]
        output = self.path(test, "log").read_text(errors="replace")
        # The suite exits before Go's summary, so a part has failed if it has written a complaint.
        parts = re.findall(r"^=== (?:RUN|NAME) +(\S+)(.*?)(?=^=== |\Z)", output, re.M | re.S)
        failed = [name for name, text in parts if re.search(r"^ +\w+\.go:\d+: |^panic", text, re.M)]
        reasons = [self._exceptions.get(name, "") for name in failed]
        return reasons if all(reasons) else []

    def report(self, tests: list[Test]) -> bool:
        """Print the results, and say whether every test has run and none has failed."""
        outcomes = {test: self.outcome(test) for test in tests}
        for test, outcome in outcomes.items():
            if outcome == "excepted":
                print(f"excepted {test.name}: {self._reasons(test)[0]}")
        for test, outcome in outcomes.items():
            if outcome == "failed":
                print(f"failed {test.name}: {self.path(test, 'log')}")
        counts = Counter(outcomes.values())
        print(
            f"{counts['passed']} passed, {counts['failed']} failed, {counts['excepted']} excepted, "
            f"{counts['skipped']} skipped by the suite, {counts[None]} not run"
        )
        return not counts["failed"] and not counts[None]


def outcome_of(name: str, status: int, output: str) -> str:
    """A binary that was built without the test's tag also exits with 0, so its words decide."""
    if status == 0 and f"--- PASS: {name} " in output:
        return "passed"
    if status == 0 and f"--- SKIP: {name} " in output:
        return "skipped"
    return "failed"


def tidy(namespace: str) -> None:
    """Undo what an unfinished test leaves, and the suite's own clean-up would wait for."""
    for name in kubectl("-n", namespace, "get", "workflows", "-o", "name").split():
        patch = ("patch", name, "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
        with contextlib.suppress(LabError):  # It may be gone by now.
            kubectl("-n", namespace, *patch)
    kubectl("-n", namespace, "delete", "workflows", "--all", "--wait=false")
    kubectl("label", "namespace", namespace, "workflows.argoproj.io/parallelism-limit-")


def run(
    test: Test,
    tree: Path,
    namespace: str,
    variables: Mapping[str, str],
    seconds: int,
    results: Results,
) -> None:
    """Each test has a process of its own, since the suite exits at its first failure."""
    began = time.monotonic()
    if test.needs_server:
        # First, or a workflow that the last test left could still end and be archived.
        kubectl("-n", namespace, "delete", "workflows", "--all", "--wait=false")
        database.empty_archive()
    selector = "/".join(f"^{part}$" for part in test.name.split("/"))
    command = [tree / "dist/e2e.test", "-test.v", "-test.run", selector]
    log = results.path(test, "log")
    with log.open("w") as out:
        done = subprocess.run(
            [*command, f"-test.timeout={seconds}s"],
            cwd=tree / "test/e2e",
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
        )
    outcome = outcome_of(test.name, done.returncode, log.read_text(errors="replace"))
    if outcome == "failed":
        objects = kubectl("-n", namespace, "get", "workflows,pods", "-o", "yaml")
        results.path(test, "yaml").write_text(objects)
        tidy(namespace)
    results.record(test, outcome)
    print(f"{results.outcome(test)} {test.name} {time.monotonic() - began:.0f} s", flush=True)
