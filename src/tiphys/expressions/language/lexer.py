"""The tokens of expr."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tiphys.expressions.language.tree import PlacedError
from tiphys.expressions.text import from_bytes, quote, to_bytes


class Token(NamedTuple):
    kind: str
    text: str
    offset: int

    def __str__(self) -> str:
        return f"{self.kind}({quote(self.text)})" if self.text else self.kind


_WORD_OPERATORS = {
    *("not", "in", "or", "and", "matches", "contains", "startsWith", "endsWith"),
    *("let", "if", "else"),
}
_TOKEN = re.compile(
    r"""(?P<space>\s+ | //[^\n]* | /\*.*?\*/)
      | (?P<comment>/\*)
      | (?P<quoted>[bB]?(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"))
      | (?P<raw>`(?:[^`]|``)*+`)
      | (?P<unterminated>[bB]?['"][^\n]*|`.*)
      | (?P<Number>0[xX][0-9a-fA-F_]*|0[oO][0-7_]*|0[bB][01_]*
          | (?:[0-9][0-9_]*(?:\.(?!\.)[0-9_]*)?|\.[0-9][0-9_]*)(?:[eE][+-]?[0-9_]*)?)
      | (?P<Identifier>[\w$]+)
      | (?P<pointer>\#[\w$]*)
      | (?P<Bracket>[()\[\]{}])
      | (?P<Operator>\?[.?]?|\|\|?|::?|\.\.?|[&!=*<>][&=*]?|[,;%+\-^/])
      | (?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
_WORD_CHARACTER = re.compile(r"[\w$]")
_ESCAPE = re.compile(
    r"\\(?:x(?P<byte>[0-9a-fA-F]{2})|(?P<octal>[0-3][0-7]{2})"
    r"|(?P<code>u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|u\{[0-9a-fA-F]{1,6}\})|(?P<simple>.))",
    re.DOTALL,
)
_SIMPLE_ESCAPES = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\", strict=True))


def read_tokens(source: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(source):
        kind, text, start, end = str(match.lastgroup), match[0], match.start(), match.end()
        match kind:
            case "space":
                pass
            case "quoted":
                yield _read_quoted(text, start)
            case "raw":
                yield Token("String", text[1:-1].replace("``", "`"), start)
            case "pointer":
                yield Token("Operator", "#", start)
                if text[1:]:
                    yield Token("Identifier", text[1:], start + 1)
            case "Number" if _WORD_CHARACTER.match(source, end):
                raise PlacedError(f"bad number syntax: {quote(source[start : end + 1])}", end)
            case "Identifier" if text in _WORD_OPERATORS:
                yield Token("Operator", text, start)
            case "comment":
                raise PlacedError("unclosed comment", len(source))
            case "unterminated":
                raise PlacedError("literal not terminated", end)
            case "stray":
                shown = f" '{text}'" if text.isprintable() else ""
                raise PlacedError(f"unrecognized character: U+{ord(text):04X}{shown}", start)
            case _:
                yield Token(kind, text, start)
    while True:
        yield Token("EOF", "", max(len(source) - 1, 0))


def _read_quoted(text: str, offset: int) -> Token:
    is_bytes = text[0] in "bB"
    opening = 2 if is_bytes else 1

    def unescape(match: re.Match[str]) -> str:
        place = offset + opening + match.start() + 1
        if simple := match["simple"]:
            if simple != text[-1] and simple not in _SIMPLE_ESCAPES:
                raise PlacedError("invalid char escape", place)
            return _SIMPLE_ESCAPES.get(simple, simple)
        digits = match["byte"] or match["octal"] or match["code"].strip("uU{}")
        code = int(digits, 8 if match["octal"] else 16)
        if code > 0x10FFFF or (is_bytes and match["code"]):
            raise PlacedError("unable to unescape string", place)
        if is_bytes:
            return from_bytes(bytes([code]))
        return "\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code)

    body = _ESCAPE.sub(unescape, text[opening:-1].replace("\r", "\n"))
    if is_bytes:
        return Token("Bytes", from_bytes(to_bytes(body)), offset)
    return Token("String", body, offset)
