"""`{{name}}` and `{{=expression}}` tags in one string."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.tag_scope import MISSING, Scope

if TYPE_CHECKING:
    from tiphys.expressions.expr import Expression
    from tiphys.expressions.language.references import Reference

MAX_TEXT_LENGTH = 64 * 1024 * 1024

# These may arrive in a later pass, and an expression that ran without them would be wrong.
_LATE_VARIABLES = ("workflow.status", "workflow.failures", "lastRetry.")


class Tag(NamedTuple):
    start: int
    end: int
    body: str  # Without the braces, the `=` and the spaces around it.
    is_expression: bool


def find_tags(text: str) -> list[Tag]:
    tags = []
    end = 0
    while (start := text.find("{{", end)) >= 0 and (close := text.find("}}", start + 2)) >= 0:
        end = close + 2
        inside = text[start + 2 : close]
        is_expression = inside.startswith("=")
        tags.append(Tag(start, end, inside[is_expression:].strip(), is_expression))
    return tags


def substitute(text: str, variables: Mapping[str, str]) -> str:
    """Replace the tags that flat, dotted names resolve. The others stay as they are."""
    return expand(text, Scope(dict(variables)))


def expand(text: str, scope: Scope, required: Callable[[str], bool] | None = None) -> str:
    """One pass over the text. A tag that cannot be resolved stays for a later pass.

    With `required`, it is an error if a name that it accepts is missing, or if an expression fails
    although it has all its variables.
    """
    pieces = []
    length = end = 0
    while (start := text.find("{{", end)) >= 0 and (close := text.find("}}", start + 2)) >= 0:
        inside = text[start + 2 : close]
        if inside.startswith("="):
            value = _expression_text(inside[1:], scope, required)
        else:
            value = _variable_text(inside, scope, required)
        pieces.append(text[end : close + 2] if value is None else text[end:start] + value)
        end = close + 2
        length += len(pieces[-1])
        if length > MAX_TEXT_LENGTH:
            raise ExpressionError(f"a text grows past {MAX_TEXT_LENGTH >> 20} MiB with its tags")
    if not pieces:
        return text
    pieces.append(text[end:])
    return "".join(pieces)


def missing_variables(tag: Tag, scope: Scope) -> list[str]:
    """The names for want of which the tag cannot be resolved."""
    if not tag.is_expression:
        return [tag.body] if scope.find(tag.body) is MISSING else []
    from tiphys.expressions.expr import compile_expression

    return [".".join(each.path) for each in _lacking(compile_expression(tag.body), scope)]


def evaluate(source: str, scope: Mapping[str, Any]) -> Any:
    """The value of a whole field that is an expression."""
    from tiphys.expressions.expr import compile_expression  # Most workflows never need it.

    return compile_expression(source).evaluate(scope)


def is_true(source: str, scope: Mapping[str, Any]) -> bool:
    value = evaluate(source, scope)
    if not isinstance(value, bool):
        raise ExpressionError(f"expression '{source}' gives {value!r}, not true or false")
    return value


def _variable_text(inside: str, scope: Scope, required: Callable[[str], bool] | None) -> str | None:
    name = inside.strip()
    value = scope.find(name)
    if type(value) is str:
        return value
    if value is None:
        raise ExpressionError(
            f"unable to substitute {{{{{name}}}}}: output is an absent optional "
            "(skipped/omitted node with no default)"
        )
    if value is not MISSING:
        return None  # An artifact, which only `from` can take.
    if (inner := inside.rfind("{{")) > 0:
        inner_text = _variable_text(inside[inner + 2 :], scope, required)
        return None if inner_text is None else "{{" + inside[:inner] + inner_text
    if required is not None and required(name):
        raise ExpressionError(f"failed to resolve {{{{{name}}}}}")
    return None


def _expression_text(
    source: str, scope: Scope, required: Callable[[str], bool] | None
) -> str | None:
    from tiphys.expressions.expr import compile_expression
    from tiphys.expressions.values import to_json

    try:
        expression = compile_expression(source)
    except ExpressionError as error:
        raise ExpressionError(f"failed to evaluate expression: {error}") from None
    can_wait = required is None
    can_run = True
    for path, guarded in _lacking(expression, scope):
        name = ".".join(path)
        if required is not None and not guarded and required(name):
            raise ExpressionError(f"failed to evaluate expression: {name} is missing")
        can_wait = True
        if path[0] not in scope or name.startswith(_LATE_VARIABLES):
            can_run = False
    if not can_run:
        return None
    try:
        value = expression.evaluate(scope)
        if value is None:
            raise ExpressionError(f"'{source.strip()}' gives nil")
        if isinstance(value, str):
            return value
        text = to_json(value)
        return text[1:-1] if text.startswith('"') else text
    except ExpressionError as error:
        if can_wait:
            return None
        raise ExpressionError(f"failed to evaluate expression: {error}") from None


def _lacking(expression: "Expression", scope: Scope) -> Iterator["Reference"]:
    for reference in expression.references:
        path = reference.path[:1] if reference.guarded else reference.path
        if not _has(scope, path):
            yield reference


def _has(scope: Scope, path: tuple[str, ...]) -> bool:
    if scope.find(".".join(path)) is not MISSING:
        return True
    level: Any = scope
    for part in path:
        if not isinstance(level, Mapping) or part not in level:
            return False
        level = level[part]
    return True
