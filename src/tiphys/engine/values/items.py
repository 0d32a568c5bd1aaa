"""The items of a loop, with the names and variables that Argo gives them."""

import re
from collections.abc import Sequence
from typing import Any, overload

import msgspec
from msgspec import Raw

from tiphys.engine.errors import SpecError
from tiphys.engine.nodes import MAX_NODES
from tiphys.engine.values.numbers import integer
from tiphys.spec.types.template import Sequence as SequenceSpec
from tiphys.spec.types.template import WorkflowStep

_LIST = msgspec.json.Decoder(list[Raw] | None)
_MAP = msgspec.json.Decoder(dict[str, Raw])
_VERB = re.compile(r"%([-+ #0]*)(\d{0,3})(?:\.(\d{1,3}))?(.?)", re.DOTALL)
_HTML_ESCAPES = (("&", "\\u0026"), ("<", "\\u003c"), (">", "\\u003e"))


def list_items(step: WorkflowStep) -> Sequence[str]:
    """Each as compact JSON, which keeps the digits of a number and the order of nested keys."""
    if step.with_items:
        return [msgspec.json.encode(item, order="sorted").decode() for item in step.with_items]
    if step.with_sequence is not None:
        return _Numbers(step.with_sequence)
    try:
        return [compact(bytes(item)) for item in _LIST.decode(step.with_param) or ()]
    except (msgspec.MsgspecError, RecursionError) as error:
        shown = step.with_param.strip()[:1000]
        raise SpecError(
            f"withParam value could not be parsed as a JSON list: {shown}: {error}"
        ) from None


def compact(json: bytes | str) -> str:
    text = msgspec.json.format(json, indent=-1)
    return text if isinstance(text, str) else text.decode()


def escape_html(json: str) -> str:
    """Go's encoder does this to all JSON."""
    for character, escape in _HTML_ESCAPES:
        json = json.replace(character, escape)
    return json


def describe(item: str) -> tuple[str, dict[str, Any]]:
    """The item's part of its node's name, and its variables."""
    variables: dict[str, Any] = {}
    if item.startswith("{"):
        fields = {key: bytes(raw).decode() for key, raw in sorted(_MAP.decode(item).items())}
        label = ",".join(sorted(f"{key}:{_label(value)}" for key, value in fields.items()))
        pairs = (f"{msgspec.json.encode(key).decode()}:{value}" for key, value in fields.items())
        variables["item"] = escape_html("{" + ",".join(pairs) + "}")
        variables["item."] = ""  # Even with no fields, it is a map to an expression.
        variables.update((f"item.{key}", _text(value)) for key, value in fields.items())
    elif item.startswith("[") or item == "null":
        parts = (_label(bytes(raw).decode()) for raw in _LIST.decode(item) or ())
        label = f"[{' '.join(parts)}]"
        variables["item"] = escape_html(item)
    else:
        label = _label(item)
        variables["item"] = _text(item)
    return label.replace("(", "").replace(")", ""), variables


def _text(json: str) -> str:
    if not json.startswith('"'):
        return json
    try:
        return msgspec.json.decode(json, type=str)
    except msgspec.DecodeError as error:
        raise SpecError(f"the loop item {json[:200]} is not valid text: {error}") from None


def _label(json: str) -> str:
    if "\\u00" in json:
        for character, escape in _HTML_ESCAPES:
            json = json.replace(escape, character)
    return json[1:-1] if json.startswith('"') else json


class _Numbers(Sequence[str]):
    def __init__(self, sequence: SequenceSpec) -> None:
        start = 0 if sequence.start is None else integer(sequence.start, "withSequence.start")
        self._format = sequence.format or "%d"
        if sequence.end is not None:
            end = integer(sequence.end, "withSequence.end")
        elif sequence.count is None:
            raise SpecError("neither end nor count was specified in withSequence")
        elif count := integer(sequence.count, "withSequence.count"):
            end = start + count - 1
        else:
            self._range = range(0)
            return
        self._range = range(start, end + 1) if start <= end else range(start, end - 1, -1)
        if len(self._range) > MAX_NODES:
            raise SpecError(f"a loop may have at most {MAX_NODES:,} items")

    def __len__(self) -> int:
        return len(self._range)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        number = self._range[index]
        if self._format == "%d":
            return f'"{number}"'
        return msgspec.json.encode(_sprintf(self._format, number)).decode()


def _sprintf(layout: str, number: int) -> str:
    used = 0

    def fill(match: re.Match[str]) -> str:
        nonlocal used
        flags, width, precision, verb = match.groups()
        if verb == "%":
            return "%"
        used += 1
        if verb == "b":
            return format(number, f"{'0' if '0' in flags else ''}{width}b")
        if verb == "c" and 0 <= number < 0xD800:
            return chr(number)
        if verb not in ("d", "v", "x", "X", "o"):
            raise SpecError(f"withSequence.format '{layout}' cannot format a number with %{verb}")
        digits = f".{precision}" if precision else ""
        return f"%{flags}{width}{digits}{verb.replace('v', 'd')}" % number

    text = _VERB.sub(fill, layout)
    if used != 1:
        raise SpecError(f"withSequence.format '{layout}' must hold one verb, such as %d")
    return text
