"""Finding the functions that an expression calls and that do not exist.

It reads tokens and not the tree, since a misspelt `filter(items, # > 1)` does not even parse.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import NamedTuple

from tiphys.expressions.dates import moments
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.expr import EXTRAS
from tiphys.expressions.language.builtins import BUILTINS
from tiphys.expressions.language.lexer import Token, read_tokens
from tiphys.expressions.language.predicates import PREDICATES
from tiphys.expressions.limits import check_terms
from tiphys.expressions.sprig import versions

_METHODS = {*moments.DURATION_METHODS, *moments.TIME_METHODS, *versions.METHODS}
_NOTHING = Token("EOF", "", 0)


class UnknownCall(NamedTuple):
    written: str  # With what it is called on, if that is a name: `sprig.trimm`.
    name: str
    candidates: dict[str, str]  # By its own name, how each function that may be meant is called.


def find_unknown_calls(source: str, *, extras: bool = True) -> Iterator[UnknownCall]:
    """`extras` is as in `Expression.evaluate`."""
    tokens = [_NOTHING, _NOTHING, *_tokens(source), _NOTHING]
    declared = {tokens[at + 1].text for at, token in enumerate(tokens) if _is(token, "let")}
    plain = {*BUILTINS, *PREDICATES, *(EXTRAS.keys() - {"sprig"} if extras else ())}
    for at in range(2, len(tokens) - 1):
        owner, before, (kind, name, _), after = tokens[at - 2 : at + 2]
        is_member = _is(before, ".", "?.")
        owner_name = owner.text if owner.kind == "Identifier" else ""
        written = f"{owner_name}.{name}" if is_member and owner_name else name
        if owner_name == "sprig" and not _is(tokens[at - 3], ".", "?."):
            is_key = kind == "String" and _is(before, "[") and _is(after, "]")
            if is_member or is_key:
                if not (extras and name in EXTRAS["sprig"]):
                    yield UnknownCall(f"sprig.{name}", name, _spelt(plain) | _sprig(extras))
                continue
        if kind != "Identifier" or not _is(after, "("):
            continue
        if not is_member and name not in plain and name not in declared:
            yield UnknownCall(written, name, _sprig(extras) | _spelt(plain))
        elif is_member and owner_name not in (*declared, "$env") and name not in _METHODS:
            yield UnknownCall(written, name, _methods_and_functions(plain, owner_name, extras))


def _methods_and_functions(plain: set[str], owner: str, extras: bool) -> dict[str, str]:
    own, sprig = _spelt(plain | _METHODS), _sprig(extras)
    is_slip = SequenceMatcher(None, owner.lower(), "sprig").ratio() >= 0.8
    return own | sprig if is_slip else sprig | own


def _tokens(source: str) -> list[Token]:
    """As far as they can be read. Parsing reports the rest."""
    tokens: list[Token] = []
    with suppress(ExpressionError):
        for token in read_tokens(source):
            if token.kind == "EOF":
                break
            tokens.append(token)
            check_terms(len(tokens) // 4)
    return tokens


def _is(token: Token, *symbols: str) -> bool:
    return token.kind in ("Operator", "Bracket") and token.text in symbols


def _spelt(names: Collection[str]) -> dict[str, str]:
    return {name: name for name in names}


def _sprig(extras: bool) -> dict[str, str]:
    return {name: f"sprig.{name}" for name in EXTRAS["sprig"]} if extras else {}
