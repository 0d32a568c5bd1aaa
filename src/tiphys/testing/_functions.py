"""A Python function in the place of a step: its arguments are the step's inputs."""

import asyncio
import inspect
import io
import json
import traceback
import typing
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound
from tiphys.ports.runner import Step
from tiphys.spec.locations import is_located
from tiphys.spec.problems import did_you_mean
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.template import Template
from tiphys.testing._artifacts import Artifacts
from tiphys.testing._behaviors import Error, Evict, Fail, Function, Real, Scripted, Succeed
from tiphys.testing._errors import ScenarioError, faulty

_ANY_NAME = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)


def call(function: Function, name: str, step: Step, store: Artifacts) -> tuple[Scripted, str]:
    """What the step does, and its log. `name` is the one under which the test scripts it."""
    try:
        arguments, written = _arguments(function, step.template, store)
    except ScenarioError as error:
        raise faulty(f"step '{name}': {error}", "steps", name) from None
    printed, trace = io.StringIO(), ""
    try:
        # In a thread of its own, so that it may run an event loop on the real clock.
        with redirect_stdout(printed), ThreadPoolExecutor(1) as thread:
            returned = thread.submit(_invoke, function, arguments).result()
    except (AssertionError, ScenarioError):
        raise  # It is the test that has failed, and no retry may hide that.
    except SystemExit as error:
        code = error.code % 256 if isinstance(error.code, int) else int(error.code is not None)
        returned = Fail(code) if code else None
    except Exception as error:
        trace = _own_traceback(error)
        returned = Fail(message=traceback.format_exception_only(error)[-1].strip())
    if isinstance(returned, Real):
        raise faulty(f"step '{name}': a function cannot return Real()", "steps", name)
    behavior = _behavior_of(returned, step.template)
    if isinstance(behavior, Succeed | Fail):
        files = {key: path for key, path in written.items() if path.exists()}
        behavior = replace(behavior, artifacts={**files, **behavior.artifacts})
        if behavior.result is None:
            behavior = replace(behavior, result=printed.getvalue().removesuffix("\n"))
    return behavior, (printed.getvalue() + trace).removesuffix("\n")


def _invoke(function: Function, arguments: dict[str, Any]) -> object:
    returned = function(**arguments)
    return asyncio.run(returned) if inspect.iscoroutine(returned) else returned


def _own_traceback(error: Exception) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code is not _invoke.__code__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames and frames.tb_next))


def _behavior_of(returned: object, template: Template) -> Scripted:
    if isinstance(returned, Succeed | Fail | Error | Evict):
        return returned
    parameters = {_identifier(each.name): each.name for each in template.outputs.parameters}
    artifacts = {_identifier(each.name): each.name for each in template.outputs.artifacts}
    values = returned.items() if isinstance(returned, Mapping) else ()
    if not any(_identifier(key) in parameters | artifacts for key, _ in values):
        return Succeed(result=returned)
    outputs, files = {}, {}
    for key, value in values:
        if (word := _identifier(key)) in artifacts:
            files[artifacts[word]] = value
        if word in parameters or word not in artifacts:  # One that is misspelt is refused later.
            outputs[parameters.get(word, str(key))] = value
    return Succeed(outputs=outputs, artifacts=files)


def _arguments(
    function: Function, template: Template, store: Artifacts
) -> tuple[dict[str, Any], dict[str, Path]]:
    """Those that it takes, and among them the paths for its output artifacts."""
    declared = inspect.signature(function).parameters.values()
    wanted = {each.name: each for each in declared if each.kind not in _ANY_NAME}
    takes_all = any(each.kind is inspect.Parameter.VAR_KEYWORD for each in declared)
    hints: dict[str, Any] = {}
    with suppress(NameError, TypeError):
        hints = typing.get_type_hints(inspect.unwrap(function))
    values = {_identifier(each.name): each.value or "" for each in template.inputs.parameters}
    inputs = {_identifier(each.name): each for each in template.inputs.artifacts}
    outputs = {_identifier(each.name): each for each in template.outputs.artifacts}
    arguments: dict[str, Any] = {}
    written = {}
    for key in dict.fromkeys([*wanted, *values, *inputs] if takes_all else wanted):
        if key in values:
            arguments[key] = _converted(values[key], hints.get(key), key)
        elif key in inputs:
            arguments[key] = _input(inputs[key], hints.get(key), store)
        elif key in outputs:
            arguments[key] = written[outputs[key].name] = store.new_path(outputs[key].path)
        elif wanted[key].default is inspect.Parameter.empty:
            hint = did_you_mean(key, [*values, *inputs, *outputs])
            raise faulty(
                f"its function takes '{key}', which is no input or output artifact. {hint}"
            )
    return arguments, written


def _input(artifact: Artifact, hint: Any, store: Artifacts) -> object:
    if artifact.optional and not is_located(artifact):
        return None
    try:
        path = store.unpack(artifact)
    except ArtifactError as error:
        if artifact.optional and isinstance(error, ArtifactNotFound):
            return None
        advice = "Give it under `artifacts`, or script the step that makes it."
        raise faulty(
            f"cannot load the input artifact '{artifact.name}': {error}. {advice}"
        ) from None
    if hint in (None, Any) or Path in (hint, *typing.get_args(hint)) or path.is_dir():
        return path
    data = path.read_bytes()
    return data if hint is bytes else _converted(data.decode(errors="replace"), hint, artifact.name)


def _converted(text: str, hint: Any, name: str) -> object:
    """Text, unless the argument's annotation asks for something that JSON can give."""
    if hint in (None, Any, str, str | None):
        return text
    try:
        if hasattr(hint, "model_validate_json"):  # Pydantic's, which Hera's users have.
            return hint.model_validate_json(text)
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        return msgspec.convert(value, hint, dec_hook=lambda kind, given: kind(given))
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise faulty(f"its input '{name}' is {text[:200]!r}: {error}") from None


def _identifier(name: object) -> str:
    return str(name).replace("-", "_")
