"""The commands that the README and the guides show do what is shown.

Each `sh` block is run. A line that ends in "# exits with N" must exit so. Each line of a `text`
block that directly follows must be in the output.
"""

import re
import shutil
import subprocess

import pytest

from tests.support.cli import Shell
from tests.support.project import PROJECT

BLOCK = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
EXIT = re.compile(r"^(.*?) +# exits with (\d+)$", re.MULTILINE)
# Installing has its own test, and so has whatever needs a cluster or never ends.
ELSEWHERE = re.compile(
    r"^(?:.*(?:\bpipx? install|\bvenv\b|/activate|--kube|--server|tiphys (?:server|controller)).*"
    r"|(?:git|uv|make|cd|kubectl|helm|docker|argo|export) .*)\n",
    re.MULTILINE,
)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/testing.md"])
def test_the_commands_of_a_page(page, tmp_path):
    if page != "docs/tutorial.md":  # That one begins in an empty folder.
        shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    environment = Shell(tmp_path).environment | {"TIPHYS_RUNNER": "sandbox"}
    ran = 0
    for script, shown in BLOCK.findall((PROJECT / page).read_text()):
        script = ELSEWHERE.sub("", script.replace("\\\n", ""))
        script = EXIT.sub(r"status=0; \1 || status=$?; test $status = \2", script)
        if not script.strip():
            continue
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        for line in shown.splitlines():
            assert line in done.stdout, f"{script}\n{done.stdout}"
        ran += 1
    assert ran, f"{page} shows no command in an sh block"
