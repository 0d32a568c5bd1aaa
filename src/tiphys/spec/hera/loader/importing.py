"""Running one file, and describing what it defines or how it failed."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from .choosing import Unusable, chosen_from, described, is_usable
from .offline import AsksServer, Waits, cut_off, has_hera

_OURS = os.path.dirname(__file__)


def load(file: str, name: str, module_name: str, paths: list[list[str]]) -> dict[str, Any]:
    """The fields of `Reply` in process.py. `paths` go before and after those of `sys.path`."""
    sys.path[:] = [*paths[0], *sys.path, *paths[1]]
    sys.argv[:] = [file]
    importlib.invalidate_caches()
    _ignore_bytecode()
    reply: dict[str, Any] = {}
    sent: list[Any] = []
    try:
        if has_hera():
            cut_off(sent)
        is_script = name == "__main__"
        with _ending_early(reply, sent):
            _run(file, module_name, is_script)
        module = sys.modules[name if is_script else module_name]
        named = list(sent) if is_script else vars(module).get(name)
        if hasattr(named, "wrapped_function") or hasattr(named, "template_name"):
            named = None  # It is a step's code, which must not run here.
        elif inspect.isfunction(named):
            function, named = named, None
            sent.clear()
            with _ending_early(reply, sent):
                named = function()
            named = named if is_usable(named) else list(sent)
        others = [each for each in _own_modules() if not _holds(each, module)]
        chosen = chosen_from(module, others, sent, "" if is_script and not sent else name, named)
        reply["objects"] = described(chosen, module, others, sent)
    except BaseException as error:
        reply["fault"] = _fault(error)
    reply["used_paths"] = [folder for folder in paths[1] if _has_given_a_module(folder)]
    return reply


@contextmanager
def _ending_early(reply: dict[str, Any], sent: list[Any]) -> Iterator[None]:
    """Code that has sent its workflow may wait for it, ask how it fares, or exit."""
    try:
        yield
    except (Waits, AsksServer) as error:
        if not sent:
            raise
        reply["stop"] = _frames(error)
    except SystemExit as error:
        if error.code or not sent:
            raise


def _run(file: str, name: str, is_script: bool) -> None:
    """As `import` or `python -m` would, but whatever else has that name gives way."""
    package, _, last = name.rpartition(".")
    parent = importlib.import_module(package) if package else None
    if not is_script and getattr(sys.modules.get(name), "__file__", None) == file:
        return  # Its package has imported it.
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    module = importlib.util.module_from_spec(spec)
    module.__name__ = "__main__" if is_script else name
    sys.modules[module.__name__] = module
    if parent:
        setattr(parent, last, module)
    with open(file, "rb") as source:
        code = compile(source.read(), file, "exec", dont_inherit=True)
    exec(code, vars(module))


def _ignore_bytecode() -> None:
    """Python takes it for current after an edit that keeps a file's size within one second."""
    cached = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, name: str) -> Any:
        if not _is_own(self.path):
            return cached(self, name)
        return self.source_to_code(self.get_data(self.path), self.path)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _is_own(path: str) -> bool:
    """The project's, and neither Python's nor an installed package's."""
    is_installed = "/site-packages/" in path or "/dist-packages/" in path
    return not is_installed and not path.startswith(("<", _OURS, os.path.dirname(os.__file__)))


def _own_modules() -> list[ModuleType]:
    modules = [each for each in list(sys.modules.values()) if isinstance(each, ModuleType)]
    return [each for each in modules if _is_own(str(vars(each).get("__file__") or "<"))]


def _has_given_a_module(folder: str) -> bool:
    return any(
        str(each.__file__).startswith(os.path.join(folder, *each.__name__.split(".")) + ending)
        for each in _own_modules()
        for ending in (".py", "/__init__.py")
    )


def _holds(package: ModuleType, module: ModuleType) -> bool:
    return f"{module.__name__}.".startswith(f"{package.__name__}.")


def _frames(error: BaseException) -> list[tuple[str, int]]:
    frames = [(f.filename, f.lineno or 0) for f in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 0))
    return [frame for frame in frames if _is_own(frame[0])]


def _fault(error: BaseException) -> dict[str, Any]:
    fault: dict[str, Any] = {"frames": _frames(error)}
    if isinstance(error, Unusable):
        return {"message": error.args[0], "names": error.args[1], "is_about_name": True}
    if isinstance(error, (AsksServer, Waits)):
        advice = 'Move this under `if __name__ == "__main__":`.'
        return {**fault, "message": "it calls Argo's server as it is imported", "advice": advice}
    if isinstance(error, ModuleNotFoundError):
        lacks_hera = (error.name or "").partition(".")[0] == "hera" and not has_hera()
        fault["missing"] = "hera" if lacks_hera else error.name or ""
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return {**fault, "message": " ".join(f"{type(error).__name__}: {text}".split()).rstrip(":")}
