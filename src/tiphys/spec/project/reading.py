"""From the text of a project file to its settings, with every fault at its line."""

import os
from collections.abc import Iterator
from typing import Any

import msgspec

from tiphys.base.quantities import parse_quantity
from tiphys.spec.problems import InvalidInput, Position, Problem, line_order, raise_errors
from tiphys.spec.project.matching import parse_mount
from tiphys.spec.project.types import PROJECT_FORMAT, Environment, ProjectFile, ValueSource
from tiphys.spec.yaml.conforming import Conformer
from tiphys.spec.yaml.reading import read_file
from tiphys.spec.yaml.scalars import Unquoted, plain_value
from tiphys.spec.yaml.shapes import ListOf, MapOf, Record, Shape, struct_shape
from tiphys.spec.yaml.source import Source
from tiphys.spec.yaml.values import parse_documents

_SMALLEST_MEMORY = 1 << 20  # Anything less was meant to have a unit, or `M` in place of `m`.


def read_project_file(path: str) -> ProjectFile:
    """Raises InvalidInput."""
    source, problems = Source(os.path.relpath(path), read_file(path)), list[Problem]()
    documents = [each for each in parse_documents(source, problems, as_typed=True) if each]
    if len(documents) > 1:
        message = "a project file is one document, so remove the line with ---"
        raise InvalidInput(Problem(message, position=Position(source.name)))
    # The only warning is of a repeated key, whose first entries would be lost.
    problems = [msgspec.structs.replace(each, severity="error") for each in problems]
    shape, conformer = struct_shape(ProjectFile), Conformer()
    fitted = conformer.conform(_typed(documents[0] if documents else {}, shape), shape)
    settings = msgspec.convert(fitted, ProjectFile)
    found = [*_version_problems(settings)] or [*conformer.problems, *_problems_in(settings)]
    raise_errors(sorted(problems + [source.locate(each, (0,)) for each in found], key=line_order))
    return settings


def parse_cpus(text: str) -> int:
    """In thousandths. Raises ValueError."""
    if (amount := int(parse_quantity(text) * 1000)) <= 0:
        raise ValueError(f"{text!r} is not a number of CPUs, such as 4 or 500m")
    return amount


def parse_bytes(text: str) -> int:
    """Raises ValueError."""
    if (amount := int(parse_quantity(text))) < _SMALLEST_MEMORY:
        raise ValueError(f"{text!r} is less than 1Mi. Write a size such as 512Mi or 8Gi")
    return amount


def _typed(value: Any, shape: Shape) -> Any:
    """Text stays as it was typed, so `1.10` and `no` need no quotes where text is expected."""
    if isinstance(value, dict) and isinstance(shape, MapOf | Record):
        return {
            str(key): _typed(
                item, shape.item if isinstance(shape, MapOf) else shape.fields.get(key, "string")
            )
            for key, item in value.items()
        }
    if isinstance(value, list) and isinstance(shape, ListOf):
        return [_typed(item, shape.item) for item in value]
    if isinstance(value, str) and shape is struct_shape(ValueSource):
        return {"value": str(value)}
    if isinstance(value, Unquoted) or (shape == "int" and str(value).isdecimal()):
        return str(value) if shape == "string" else plain_value(str(value))
    return value


def _version_problems(settings: ProjectFile) -> Iterator[Problem]:
    if settings.version > PROJECT_FORMAT:
        message = f"this Tiphys reads version {PROJECT_FORMAT}, and not {settings.version}"
        yield Problem(message, path=("version",), suggestion="Install a later Tiphys.")


def _problems_in(settings: ProjectFile) -> Iterator[Problem]:
    if settings.version != PROJECT_FORMAT:
        advice = f"Begin the file with 'version: {PROJECT_FORMAT}'."
        yield Problem("the file does not say which format it has", suggestion=advice)
    yield from _environment_problems(settings, ())
    for name, image in settings.images.items():
        yield from _environment_problems(image, ("images", name))
    for section, objects in (("secrets", settings.secrets), ("configMaps", settings.config_maps)):
        for name, sources in objects.items():
            for key, source in sources.items():
                if fault := _fault_in_source(source, is_secret=section == "secrets"):
                    yield Problem(fault, path=(section, name, key), culprit=key)
    for section in ("volumes", "buckets", "urls"):
        for name, text in getattr(settings, section).items():
            if not text or "\0" in text:
                yield Problem("needs a path", path=(section, name))
            elif text.startswith("$"):  # A folder of that very name would be made.
                yield Problem("a path may begin with ~, but with no variable", path=(section, name))
    for index, pattern in enumerate(settings.ignore):
        if pattern.startswith("!"):  # The cache would miss the changes to those files.
            yield Problem("a pattern cannot be undone with !", path=("ignore", index))
    amounts: list[tuple[tuple[str, ...], str]] = [(("cacheSize",), settings.cache_size)]
    for name, profile in settings.profiles.items():
        if profile.jobs is not None and profile.jobs < 1:
            yield Problem("must be at least 1", path=("profiles", name, "jobs"))
        for parameter in (each for each in profile.parameters if not each or "=" in each):
            message = f"'{parameter}' cannot be a parameter's name"
            yield Problem(message, path=("profiles", name, "parameters", parameter))
        for field in ("cpus", "memory"):
            if text := getattr(profile, field):
                amounts.append((("profiles", name, field), text))
    for path, text in amounts:
        try:
            parse_cpus(text) if path[-1] == "cpus" else parse_bytes(text)
        except ValueError as error:
            yield Problem(str(error), path=path)


def _environment_problems(environment: Environment, path: tuple[str, ...]) -> Iterator[Problem]:
    for index, mount in enumerate(environment.mounts):
        try:
            parse_mount(mount)
        except ValueError as error:
            yield Problem(str(error), path=(*path, "mounts", index))
    for name in (name for name in environment.env if not name or "=" in name):
        yield Problem(f"'{name}' cannot be a variable's name", path=(*path, "env", name))


def _fault_in_source(source: ValueSource, *, is_secret: bool) -> str:
    if is_secret and source.value is not None:
        return "this file is checked in, so a Secret needs {env: NAME} or {file: PATH}"
    if [bool(source.env), bool(source.file), source.value is not None].count(True) != 1:
        return f"needs one of {'env and file' if is_secret else 'env, file and value'}"
    return ""
