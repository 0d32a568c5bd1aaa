"""Tests of workflows: the real controller, with scripted steps and a virtual clock.

The names in `__all__` are the only public Python interface of Tiphys. See
docs/guide/testing.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiphys.testing._behaviors import Error, Evict, Fail, Real, Succeed
    from tiphys.testing._errors import ScenarioError
    from tiphys.testing._results import StepResult, WorkflowResult
    from tiphys.testing._running import run_workflow

__all__ = [
    "Error",
    "Evict",
    "Fail",
    "Real",
    "ScenarioError",
    "StepResult",
    "Succeed",
    "WorkflowResult",
    "run_workflow",
]


def __getattr__(name: str) -> object:
    """Every pytest run imports this package for its plugin, so the engine waits to be asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = ("_errors", "_behaviors", "_results", "_running")
    modules = (import_module(f"{__name__}.{home}") for home in homes)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
