"""CI runs no benchmark, so at least a renamed import must not go unseen."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in (ROOT / "benchmarks").rglob("[!_]*.py")
)


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_imports(name):
    assert importlib.import_module(name).__name__ == name
