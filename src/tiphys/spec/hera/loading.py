"""From `flow.py:name` to manifests, with every fault told in the terms of the user's file."""

import os
import sys
from pathlib import Path

from msgspec import structs

from tiphys.spec.hera.process import Fault, Reply, run_loader
from tiphys.spec.hera.source import Origin, PythonSource, lines_of
from tiphys.spec.hera.target import Target, import_of, imports_hera
from tiphys.spec.problems import WARNING, InvalidInput, Position, Problem, closest

_CALLERS_SHOWN = 5


def load(target: Target, problems: list[Problem], *, skips_others: bool) -> list[PythonSource]:
    """Run the file afresh. Raises InvalidInput, and adds warnings to `problems`.

    With `skips_others`, a file that does not import Hera is not run, and one may define nothing.
    """
    file = Path(os.path.abspath(target.path))
    try:
        text = file.read_bytes()
    except OSError as error:
        raise InvalidInput(f"cannot load {target.path}: {error.strerror}") from None
    if skips_others and not target.name and not imports_hera(text):
        return []
    how = import_of(file, text)
    reply = run_loader(file, target.name, how.module, [how.first, how.last])
    # Standard output is the command's own, and may have to be JSON.
    sys.stderr.write(reply.output)
    if reply.fault:
        problem = _problem(target, reply, reply.fault)
        if target.name or not reply.fault.is_about_name:
            raise InvalidInput(problem)
        # `flows/*.py` takes in modules that only serve the others.
        problems += [] if skips_others else [structs.replace(problem, severity=WARNING)]
    if reply.stop:
        message = "this needs Argo's server, so the rest of the file was not run"
        problems.append(Problem(message, WARNING, position=_position(target, *reply.stop[-1])))
    origin = Origin(target, [*how.first, *reply.used_paths])
    return [
        PythonSource(_shown(target, each.file), each.text, origin, each.label, each.is_chosen)
        for each in reply.objects
    ]


def _problem(target: Target, reply: Reply, fault: Fault) -> Problem:
    if fault.is_about_name:
        return Problem(f"{target.path} {fault.message}", suggestion=_names_advice(target, fault))
    advice = [fault.advice]
    if fault.missing == "hera":
        advice = [f"Install Hera in the project's .venv, or for {reply.python}: pip install hera."]
    elif fault.missing == "hera.workflows":
        advice = [f"Tiphys needs Hera 5 or newer, and {reply.python} has another `hera`."]
    elif fault.missing:
        advice = [f"The file ran under {reply.python}."]
    callers = [f"{_shown(target, file)}:{line}" for file, line in reversed(fault.frames[:-1])]
    if callers:
        advice.append(f"Called from {', '.join(list(dict.fromkeys(callers))[:_CALLERS_SHOWN])}.")
    return Problem(
        f"cannot load {target.path}: {fault.message}",
        position=_position(target, *fault.frames[-1]) if fault.frames else None,
        suggestion=" ".join(filter(None, advice)),
    )


def _names_advice(target: Target, fault: Fault) -> str:
    if match := closest(target.name, fault.names):
        return f"Did you mean {target.path}:{match}?"
    if fault.names:
        return f"It has {', '.join(fault.names)}."
    if target.name == "__main__":
        return ""
    return (
        f"Name a function that returns or creates one, as in {target.path}:build, "
        f"or run it as a script with {target.path}:__main__."
    )


def _position(target: Target, file: str, line: int) -> Position:
    text = "".join(lines_of(file)[line - 1 : line])
    indent = len(text) - len(text.lstrip())
    return Position(_shown(target, file), line, indent + 1, text, len(text.strip()))


def _shown(target: Target, file: str) -> str:
    return target.path if file == os.path.abspath(target.path) else os.path.relpath(file)
