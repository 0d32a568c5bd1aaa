"""The tokens of `when`, and which may follow which, as govaluate defines them."""

import re
from typing import Any, NamedTuple

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import check_terms
from tiphys.expressions.numbers import UINT_MASK, parse_float
from tiphys.expressions.values import format_value


class Token(NamedTuple):
    kind: str
    value: Any


_VALUES = {"NUMERIC", "BOOLEAN", "VARIABLE", "ACCESSOR", "STRING", "TIME", "CLAUSE"}
_OPERAND = _VALUES | {"PREFIX"}
_OPERATOR = {"MODIFIER", "COMPARATOR", "LOGICALOP", "CLAUSE_CLOSE", "TERNARY", "SEPARATOR"}
_MAY_FOLLOW = {
    "UNKNOWN": _OPERAND,
    "CLAUSE": _OPERAND | {"CLAUSE_CLOSE"},
    "CLAUSE_CLOSE": _OPERATOR | _VALUES - {"ACCESSOR"},
    "NUMERIC": _OPERATOR,
    "BOOLEAN": _OPERATOR,
    "STRING": _OPERATOR,
    "VARIABLE": _OPERATOR,
    "TIME": _OPERATOR - {"TERNARY"},
    "ACCESSOR": _OPERATOR | {"CLAUSE"},
    "MODIFIER": _OPERAND - {"TIME"} | {"CLAUSE_CLOSE"},
    "COMPARATOR": _OPERAND | {"CLAUSE_CLOSE"},
    "LOGICALOP": _OPERAND | {"CLAUSE_CLOSE"},
    "PREFIX": _VALUES - {"STRING", "TIME"} | {"CLAUSE_CLOSE"},
    "TERNARY": _OPERAND | {"SEPARATOR"},
    "SEPARATOR": _OPERAND,
}
_SYMBOLS = {
    **dict.fromkeys(["+", "-", "*", "/", "%", "**", "&", "|", "^", ">>", "<<"], "MODIFIER"),
    **dict.fromkeys(["==", "!=", ">", ">=", "<", "<=", "=~", "!~"], "COMPARATOR"),
    **dict.fromkeys(["&&", "||"], "LOGICALOP"),
    **dict.fromkeys(["?", ":", "??"], "TERNARY"),
}
_PUNCTUATION = {",": "SEPARATOR", "(": "CLAUSE", ")": "CLAUSE_CLOSE"}
_WORDS = {
    "true": Token("BOOLEAN", True),
    "false": Token("BOOLEAN", False),
    "in": Token("COMPARATOR", "in"),
    "IN": Token("COMPARATOR", "in"),
}
# Either quote ends a string, whichever began it. Symbols run on, so that "==-" is one token.
_TOKEN = re.compile(
    r"""0x(?=.)\s*(?P<hexadecimal>[0-9a-fA-F]*)
      | (?P<number>[\d.](?:[\d.]|\\.)*+)
      | (?P<punctuation>[,()])
      | \[(?P<bracketed>(?:[^\]\\]|\\.)*+)\]
      | (?P<word>[^\W\d_](?:[\w.]|\\.)*+)
      | ['"](?P<string>(?:[^'"\\]|\\.)*+)['"]
      | (?P<symbol>(?:\\.|[^\w\s()\[\]'"]|_)++)
      | (?P<stray>\S)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_LIKE_A_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d[AP]M|[A-Za-z]{3} +[A-Za-z]{3} +\d")
_TIME_LAYOUTS = (
    "Mon Jan _2 15:04:05 2006",
    "Mon Jan _2 15:04:05 MST 2006",
    "Mon Jan 02 15:04:05 -0700 2006",
    "3:04PM",
    "2006-01-02T15:04:05Z07:00",
    "2006-01-02",
    "2006-01-02 15:04",
    "2006-01-02 15:04:05",
    "2006-01-02 15:04:05-07:00",
    "2006-01-02T15Z0700",
    "2006-01-02T15:04Z0700",
    "2006-01-02T15:04:05Z0700",
)


def read_tokens(text: str) -> list[Token]:
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text):
        group = str(match.lastgroup)
        previous = tokens[-1].kind if tokens else "UNKNOWN"
        tokens.append(_read_token(group, _ESCAPE.sub(r"\1", match[group]), previous))
        check_terms(len(tokens))
    kinds = [token.kind for token in tokens]
    if kinds.count("CLAUSE") != kinds.count("CLAUSE_CLOSE"):
        raise ExpressionError("Unbalanced parenthesis")
    return tokens


def _read_token(group: str, text: str, previous: str) -> Token:
    match group:
        case "hexadecimal":
            if not text or int(text, 16) > UINT_MASK:
                raise ExpressionError(f"Unable to parse hex value '{text}' to uint64\n")
            return Token("NUMERIC", float(int(text, 16)))
        case "number":
            if (number := parse_float(text)) is None:
                raise ExpressionError(f"Unable to parse numeric value '{text}' to float64\n")
            return Token("NUMERIC", number)
        case "punctuation":
            # govaluate keeps a bracket as a rune, which its messages print as a number.
            return Token(_PUNCTUATION[text], text if text == "," else ord(text))
        case "bracketed":
            return Token("VARIABLE", text)
        case "word":
            return _WORDS.get(text) or _read_name(text)
        case "string":
            return _read_time(text) or Token("STRING", text)
        case "stray" if text == "[":
            raise ExpressionError("Unclosed parameter bracket")
        case "stray" if text in "'\"":
            raise ExpressionError("Unclosed string literal")
        case "stray":
            raise _invalid_token("")
    if text in ("-", "!", "~") and "PREFIX" in _MAY_FOLLOW[previous]:
        return Token("PREFIX", text)
    if text not in _SYMBOLS:
        raise _invalid_token(text)
    return Token(_SYMBOLS[text], text)


def _read_name(text: str) -> Token:
    if "." not in text:
        return Token("VARIABLE", text)
    if text.endswith("."):
        raise ExpressionError(f"Hanging accessor on token '{text}'")
    parts = text.split(".")
    for part in parts[1:]:
        if part[:1].islower():
            raise ExpressionError(f"Unable to access unexported field '{part}' in token '{text}'")
    return Token("ACCESSOR", parts)


def _read_time(text: str) -> Token | None:
    if not _LIKE_A_TIME.match(text):
        return None
    from tiphys.expressions.dates.parsing import parse_any

    moment = parse_any(_TIME_LAYOUTS, text)
    return Token("TIME", moment) if moment else None


def check_order(tokens: list[Token]) -> None:
    previous = Token("UNKNOWN", None)
    for token in tokens:
        if token.kind not in _MAY_FOLLOW[previous.kind]:
            if previous.kind == "VARIABLE" and token.kind == "CLAUSE":
                raise ExpressionError(f"Undefined function {previous.value}")
            raise ExpressionError(
                f"Cannot transition token types from {previous.kind} "
                f"[{format_value(previous.value)}] to {token.kind} [{format_value(token.value)}]"
            )
        previous = token
    if "COMPARATOR" not in _MAY_FOLLOW[previous.kind]:
        raise ExpressionError("Unexpected end of expression")


def _invalid_token(text: str) -> ExpressionError:
    hint = 'try wrapping the affected expression in quotes (")'
    return ExpressionError(f"Invalid token: '{text}' (hint: {hint})")
