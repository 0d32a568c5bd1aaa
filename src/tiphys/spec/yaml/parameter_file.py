"""A file of parameters. A parameter is text, so each value stays as it was typed.

Argo reads the file as a manifest, which makes `1.10` 1.1, `007` 7, the country `NO` false, and an
empty value the word null.
"""

import json
import re
from typing import Any

from tiphys.spec.problems import WARNING, InvalidInput, Position, Problem
from tiphys.spec.yaml.scalars import Unquoted
from tiphys.spec.yaml.source import Source
from tiphys.spec.yaml.values import parse_documents

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NULLS = ("~", "null", "Null", "NULL")
_JSON_WORDS = {
    **dict.fromkeys(("", *_NULLS), "null"),
    **dict.fromkeys(("true", "True", "TRUE"), "true"),
    **dict.fromkeys(("false", "False", "FALSE"), "false"),
}


def read_parameters(source: Source, warnings: list[Problem]) -> dict[str, str]:
    """The values by name. A list or a mapping becomes JSON. Raises InvalidInput."""
    parameters: dict[str, str] = {}
    for index, values in enumerate(parse_documents(source, warnings, as_typed=True)):
        if values == "":
            continue
        if not isinstance(values, dict):
            advice = "Write each parameter as 'name: value'."
            problem = Problem("expected a map of names to values", suggestion=advice)
            raise InvalidInput(source.locate(problem, (index,)))
        for name, value in values.items():
            if not name or "=" in name:
                problem = Problem(f"'{name}' cannot be a parameter's name", culprit=name)
                raise InvalidInput(source.locate(problem, (index, name)))
            text = str(value) if isinstance(value, str) else _json(value)
            if name in parameters:
                message = f"key '{name}' is set twice, and only the last counts"
                warnings.append(source.locate(Problem(message, WARNING), (index, name)))
            if value is None or (isinstance(value, Unquoted) and value in _NULLS):
                # Programs write null for an empty value, while people write ~ for their home.
                advice = f'Write "" or "{text}", in quotes, to say which you mean.'
                text, outcome = (text, "the text ~") if text == "~" else ("", "an empty value")
                problem = Problem(f"'{name}' gets {outcome}", WARNING, suggestion=advice)
                warnings.append(source.locate(problem, (index, name)))
            parameters[str(name)] = text
    if not parameters:  # As a failed export leaves it. The defaults would apply unnoticed.
        warnings.append(
            Problem("the file sets no parameter", WARNING, position=Position(source.name))
        )
    return parameters


def _json(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_json(str(key))}:{_json(item)}" for key, item in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    if isinstance(value, Unquoted) and (value in _JSON_WORDS or _JSON_NUMBER.fullmatch(value)):
        return _JSON_WORDS.get(value, value)
    return json.dumps(value, ensure_ascii=False)
