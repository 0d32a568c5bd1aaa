"""`jqFilter`. jq can read the environment and loop for ever, so it gets a process of its own."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

from tiphys.executor.errors import StepFailed
from tiphys.expressions.values import to_json

LIMIT_SECONDS = 60.0

_PROGRAM = """
import json, os, sys
sys.path[:], program, value = json.load(sys.stdin)
os.environ.clear()
import jq
try:
    json.dump(jq.compile(program).input_value(value).all(), sys.stdout)
except ValueError as error:
    sys.exit(str(error))
"""
_TO_START_PYTHON = ("PYTHONHOME", "LD_LIBRARY_PATH")


def apply_filter(program: str, value: Any) -> str:
    """Each result on a line: strings as they are, and anything else as JSON."""
    if find_spec("jq") is None:
        raise StepFailed("jqFilter needs the package 'jq': pip install 'tiphys[kube]'")
    try:
        done = subprocess.run(
            [sys.executable, "-c", _PROGRAM],
            input=json.dumps([sys.path, program, value]).encode(),
            env={name: os.environ[name] for name in _TO_START_PYTHON if name in os.environ},
            capture_output=True,
            timeout=LIMIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise StepFailed(f"jqFilter '{program}' ran for over {LIMIT_SECONDS:g} s") from None
    if done.returncode:
        raise StepFailed(f"jqFilter '{program}': {done.stderr.decode(errors='replace').strip()}")
    results = json.loads(done.stdout)
    return "\n".join(each if isinstance(each, str) else to_json(each) for each in results).strip()
