"""The examples, from the checkout and from Tiphys as users install it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.project import PROJECT

EXAMPLES = PROJECT / "examples"
NOT_SOURCE = (".git", ".venv", ".tools", ".*_cache", "__pycache__", "node_modules")


def call(*command, folder, **settings):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment |= {"TIPHYS_HOME": str(folder / "home"), **settings}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("hello.yaml -p name=Argonauts", "Hello, Argonauts!"),
        ("word-count.yaml", "commonest:"),
        ("release.yaml -p approval=automatic", "Release 1.4.0: Succeeded"),
        ("estimate-pi.yaml --from workflowtemplate/estimate-pi -p points=20000", "pi is about 3.1"),
    ],
)
def test_each_example_does_its_work(tmp_path, arguments, words):
    file, *flags = arguments.split()
    assert words in call(
        sys.executable, "-m", "tiphys.cli.demo", EXAMPLES / file, *flags, folder=tmp_path
    )


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_runs_outside_the_checkout(tmp_path, source):
    if not (shutil.which("uv") and shutil.which("git")):
        pytest.skip("needs uv and git")
    copy = tmp_path / "project"
    shutil.copytree(PROJECT, copy, ignore=shutil.ignore_patterns(*NOT_SOURCE))
    if source == "wheel":
        call("uv", "build", "--wheel", "--out-dir", tmp_path, copy, folder=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for words in ("init", "add .", "commit --no-gpg-sign --no-verify --message copy"):
            call(*git, *words.split(), folder=copy)
        package = f"git+{copy.as_uri()}"
    programs = tmp_path / "venv/bin"
    call("uv", "venv", "--python", sys.executable, "venv", folder=tmp_path)
    call("uv", "pip", "install", "--python", programs / "python", package, folder=tmp_path)
    shutil.copy(EXAMPLES / "word-count.yaml", tmp_path)

    where = call(
        programs / "python", "-c", "import tiphys; print(tiphys.__file__)", folder=tmp_path
    )
    assert where.startswith(str(tmp_path / "venv"))
    command = (programs / "tiphys", "run", "word-count.yaml", "-o", "json")
    status = json.loads(call(*command, folder=tmp_path, TIPHYS_RUNNER="sandbox"))["status"]
    assert (status["phase"], status["progress"]) == ("Succeeded", "6/6")

    shutil.copytree(EXAMPLES / "orders", orders := tmp_path / "orders")
    call(programs / "tiphys", "allow", folder=orders)
    command = (programs / "tiphys", "run", "workflows/daily.yaml")
    call(*command, folder=orders, TIPHYS_RUNNER="sandbox", SHOP_TOKEN="anything")
    assert (orders / ".tiphys/reports/south.txt").read_text() == "sail: 310.00\nrope: 125.00\n"
