"""Importing the function that a test file names as `steps.py:name`, in the test's own process."""

import functools
import inspect
import runpy
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

from tiphys.base.virtual_env import find_virtual_env
from tiphys.spec.hera.loader.offline import Waits, cut_off, has_hera
from tiphys.spec.hera.target import Import, Target, import_of, imports_hera
from tiphys.spec.problems import did_you_mean
from tiphys.testing._behaviors import Function
from tiphys.testing._errors import faulty

# By folder, the project's modules that its files have imported. Each folder may have a `common`.
_neighbours: dict[Path, dict[str, ModuleType]] = {}


def load_function(target: Target) -> Function:
    file = Path(target.path).absolute()
    try:
        text = file.read_bytes()
        how = import_of(file, text)
        with _importing(file, how), ExitStack() as patches:
            if imports_hera(text) and has_hera():
                cut_off([], lambda *patch: patches.enter_context(mock.patch.object(*patch)))
            defined = runpy.run_path(str(file), run_name=how.module)
    except (Exception, SystemExit, Waits) as error:
        raise faulty(f"cannot load {target.path}: {type(error).__name__}: {error}") from None
    if not callable(function := defined.get(target.name)):
        names = [name for name, value in defined.items() if inspect.isfunction(value)]
        hint = did_you_mean(target.name, names)
        raise faulty(f"{target.path} has no function '{target.name}'. {hint}")

    @functools.wraps(function)
    def with_imports(**arguments: Any) -> object:
        with _importing(file, how):
            return function(**arguments)

    return with_imports


@contextmanager
def _importing(file: Path, how: Import) -> Iterator[None]:
    own = _neighbours.setdefault(file.parent, {})
    others, paths = set(sys.modules), list(sys.path)
    sys.modules.update({key: each for key, each in own.items() if key not in others})
    sys.path[:] = [*how.first, *paths, *_packages_of_project(file), *how.last]
    try:
        yield
    finally:
        sys.path[:] = paths
        for key in sys.modules.keys() - others:
            if any(_is_from(folder, key) for folder in (*how.first, *how.last)):
                own[key] = sys.modules.pop(key)


def _packages_of_project(file: Path) -> list[str]:
    """They can be imported here only if they were installed for the same Python."""
    environment = find_virtual_env(file.parent)
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return [str(environment / "lib" / version / "site-packages")] if environment else []


def _is_from(folder: str, name: str) -> bool:
    """The module was found through that entry of `sys.path`, and not a virtual environment's."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    top = Path(folder, name.partition(".")[0])
    return any(Path(each).is_relative_to(top) or each == f"{top}.py" for each in places)
