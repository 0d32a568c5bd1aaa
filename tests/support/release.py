"""The released Tiphys, from this repository's history."""

import subprocess

import pytest

from tests.support.project import PROJECT

RELEASE = "37be05a"


def unpack_release(folder):
    command = ["git", "archive", RELEASE, "src", "launcher"]
    archive = subprocess.run(command, cwd=PROJECT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone whose history has {RELEASE}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
