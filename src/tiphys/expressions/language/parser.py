"""A Pratt parser for expr 1.17."""

from collections.abc import Iterator

from tiphys.expressions.language.builtins import BUILTINS
from tiphys.expressions.language.lexer import Token, read_tokens
from tiphys.expressions.language.predicates import PREDICATES
from tiphys.expressions.language.tree import Node, PlacedError
from tiphys.expressions.limits import check_nesting, check_terms
from tiphys.expressions.numbers import MAX_INT, parse_float
from tiphys.expressions.text import quote, to_bytes

_NEGATABLE = ("in", "matches", "contains", "startsWith", "endsWith")
_ORDERINGS = ("<", ">", "<=", ">=")
_UNARY = {"not": 50, "!": 50, "-": 90, "+": 90}
_BINARY = {
    "|": 0,
    **dict.fromkeys(("or", "||"), 10),
    **dict.fromkeys(("and", "&&"), 15),
    **dict.fromkeys(("==", "!=", *_ORDERINGS, *_NEGATABLE), 20),
    "..": 25,
    **dict.fromkeys(("+", "-"), 30),
    **dict.fromkeys(("*", "/", "%"), 60),
    **dict.fromkeys(("**", "^"), 100),
    "??": 500,
}
_CONSTANTS = {"true": True, "false": False, "nil": None}
_BASES = {"0x": 16, "0o": 8, "0b": 2}


def parse(source: str) -> Node:
    parser = _Parser(read_tokens(source))
    tree = parser.sequence()
    if parser.token.kind != "EOF":
        raise parser.unexpected()
    return tree


def _binary(left: Node, steps: list[tuple[str, int, Node]]) -> Node:
    """Keep a run of operators flat, so that a long sum is not a deep tree."""
    if not steps:
        return left
    operators = tuple((symbol, offset) for symbol, offset, _ in steps)
    return Node("binary", steps[-1][1], operators, left, *(right for _, _, right in steps))


def _number(token: Token) -> int | float:
    text = token.text.replace("_", "").lower()
    base = _BASES.get(text[:2], 10)
    if base == 10 and not text.isdigit():
        if (number := parse_float(text)) is None:
            raise PlacedError(f"invalid float literal: {quote(text)}", token.offset)
        return number
    digits = text if base == 10 else text[2:]
    if not digits or len(digits) > 100 or int(digits, base) > MAX_INT:
        reason = "value out of range" if digits else "invalid syntax"
        raise PlacedError(f"invalid integer literal: {quote(text)}: {reason}", token.offset)
    return int(digits, base)


class _Parser:
    def __init__(self, tokens: Iterator[Token]) -> None:
        self.tokens = tokens
        self.token = next(tokens)
        self.following: Token | None = None
        self.depth = self.predicate_depth = self.operands = 0

    def advance(self) -> Token:
        token = self.token
        self.token, self.following = self.following or next(self.tokens), None
        return token

    def at(self, *symbols: str) -> bool:
        return self.token.text in symbols and self.token.kind in ("Operator", "Bracket")

    def accept(self, symbol: str) -> bool:
        if found := self.at(symbol):
            self.advance()
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected()

    def identifier(self) -> Token:
        if self.token.kind != "Identifier":
            raise self.unexpected()
        return self.advance()

    def unexpected(self) -> PlacedError:
        return PlacedError(f"unexpected token {self.token}", self.token.offset)

    def sequence(self) -> Node:
        nodes = [self.expression()]
        while self.accept(";") and self.token.kind != "EOF":
            nodes.append(self.expression())
        return nodes[0] if len(nodes) == 1 else Node("sequence", nodes[0].offset, None, *nodes)

    def expression(self, precedence: int = 0) -> Node:
        check_nesting(self.depth)
        self.depth += 1
        if precedence == 0 and self.accept("let"):
            node = self.declaration()
        elif precedence == 0 and self.at("if"):
            node = self.if_else()
        else:
            node = self.operators(precedence)
            if precedence == 0:
                node = self.ternary(node)
        self.depth -= 1
        return node

    def declaration(self) -> Node:
        name = self.identifier()
        self.expect("=")
        value = self.expression()
        self.expect(";")
        return Node("let", name.offset, name.text, value, self.sequence())

    def block(self) -> Node:
        self.expect("{")
        body = self.sequence()
        self.expect("}")
        return body

    def if_else(self) -> Node:
        offset = self.advance().offset
        condition, then = self.expression(), self.block()
        self.expect("else")
        otherwise = self.expression() if self.at("if") else self.block()
        return Node("conditional", offset, None, condition, then, otherwise)

    def ternary(self, node: Node) -> Node:
        while self.at("?"):
            offset = self.advance().offset
            then = node if self.at(":") else self.expression()
            self.expect(":")
            node = Node("conditional", offset, None, node, then, self.expression())
        return node

    def next_operator(self, precedence: int) -> tuple[Token, bool] | None:
        """Take the next binary operator if it binds tightly enough, and say if it is negated."""
        operator = self.token
        if negated := self.at("not"):
            operator = self.following = self.following or next(self.tokens)
            if operator.kind != "Operator" or operator.text not in _NEGATABLE:
                raise PlacedError(f"unexpected token {operator}", operator.offset)
        if operator.kind != "Operator" or _BINARY.get(operator.text, -1) < precedence:
            return None
        if negated:
            self.advance()
        return self.advance(), negated

    def operators(self, precedence: int) -> Node:
        left, previous = self.primary(), ""
        steps: list[tuple[str, int, Node]] = []
        while found := self.next_operator(precedence):
            (_, symbol, offset), negated = found
            if symbol == "|":
                left, steps = self.call(self.identifier(), [_binary(left, steps)]), []
            elif previous == "??" and symbol != "??":
                raise PlacedError(
                    f"Operator ({symbol}) and coalesce expressions (??) cannot be mixed. "
                    "Wrap either by parentheses.",
                    offset,
                )
            else:
                right = self.expression(_BINARY[symbol] + (symbol not in ("**", "^")))
                steps.append((symbol, offset, right))
                while symbol in _ORDERINGS and self.at(*_ORDERINGS):
                    _, symbol, offset = self.advance()
                    middle, right = right, self.expression(_BINARY[symbol] + 1)
                    steps.append(("&&", offset, _binary(middle, [(symbol, offset, right)])))
                if negated:
                    left, steps = Node("unary", offset, "not", _binary(left, steps)), []
            previous = symbol
        return _binary(left, steps)

    def primary(self) -> Node:
        self.operands += 1
        check_terms(self.operands)
        kind, text, offset = self.token
        if kind == "Number":
            return Node("literal", offset, _number(self.advance()))
        if kind == "Identifier":
            token = self.advance()
            if text in _CONSTANTS:
                return Node("literal", offset, _CONSTANTS[text])
            node = self.call(token, []) if self.at("(") else Node("name", offset, text)
        elif kind in ("String", "Bytes"):
            self.advance()
            node = Node("literal", offset, text if kind == "String" else to_bytes(text))
        elif self.at(*_UNARY):
            node = Node("unary", offset, self.advance().text, self.expression(_UNARY[text]))
        elif self.accept("("):
            node = self.sequence()
            self.expect(")")
        elif self.accept("["):
            node = Node("list", offset, None, *self.items("]"))
        elif self.accept("{"):
            node = Node("map", offset, None, *self.pairs())
        elif self.predicate_depth and self.at("#", "."):
            is_named = self.accept("#") and self.token.kind == "Identifier"
            node = Node("pointer", offset, self.advance().text if is_named else "")
        elif self.accept("::"):
            node = self.call(self.identifier(), [])
        else:
            raise self.unexpected()
        return self.postfix(node)

    def items(self, closing: str) -> list[Node]:
        nodes = []
        while not self.accept(closing):
            nodes.append(self.expression())
            if not self.at(closing):
                self.expect(",")
        return nodes

    def pairs(self) -> list[Node]:
        nodes = []
        while not self.accept("}"):
            if self.token.kind in ("Number", "String", "Identifier"):
                key = Node("literal", self.token.offset, self.advance().text)
            elif self.at("("):
                key = self.expression()
            else:
                raise PlacedError(
                    "a map key must be a quoted string, a number, a identifier, or an expression "
                    f"enclosed in parentheses (unexpected token {self.token})",
                    self.token.offset,
                )
            self.expect(":")
            nodes += [key, self.expression()]
            if not self.at("}"):
                self.expect(",")
        return nodes

    def call(self, name: Token, piped: list[Node]) -> Node:
        self.expect("(")
        if name.text in PREDICATES:
            return self.predicate_call(name, piped)
        arguments = piped + self.items(")")
        if name.text in BUILTINS:
            return Node("builtin", name.offset, name.text, *arguments)
        callee = Node("name", name.offset, name.text)
        return Node("call", name.offset, name.text, callee, *arguments)

    def predicate_call(self, name: Token, piped: list[Node]) -> Node:
        predicate, arguments = PREDICATES[name.text], list(piped)
        while len(arguments) < predicate.most and not self.at(")"):
            arguments.append(self.predicate_body() if len(arguments) == 1 else self.expression())
            if not self.at(")"):
                self.expect(",")
        if len(arguments) < predicate.least:
            wanted = predicate.most - len(piped)
            raise PlacedError(f"expected at least {wanted} arguments", self.token.offset)
        self.expect(")")
        if len(arguments) == 1:
            arguments.append(Node("pointer", name.offset, ""))
        return Node("predicate", name.offset, name.text, *arguments)

    def predicate_body(self) -> Node:
        self.predicate_depth += 1
        body = self.block() if self.at("{") else self.expression()
        if self.at(";"):
            raise PlacedError("wrap predicate with brackets { and }", self.token.offset)
        self.predicate_depth -= 1
        return body

    def postfix(self, node: Node) -> Node:
        # A `?.` skips the names and calls after it, but not an index in square brackets.
        while self.at(".", "?.", "["):
            optional = self.accept("?.")
            if self.at("["):
                node = self.index(node, optional)
                continue
            if not optional:
                self.advance()
            name = self.advance()
            if name.kind not in ("Identifier", "Operator") or not (
                name.text.replace("$", "_").isidentifier()
            ):
                raise PlacedError("expected name", self.token.offset)
            is_chain = node.kind == "chain"
            key = Node("literal", name.offset, name.text)
            node = Node(
                "member", name.offset, optional, node.children[0] if is_chain else node, key
            )
            if self.accept("("):
                node = Node("call", name.offset, name.text, node, *self.items(")"))
            if is_chain or optional:
                node = Node("chain", name.offset, None, node)
        return node

    def index(self, node: Node, optional: bool) -> Node:
        offset = self.advance().offset
        start = Node("literal", offset, 0) if self.at(":") else self.expression()
        if self.accept(":"):
            end = Node("literal", offset, MAX_INT) if self.at("]") else self.expression()
            node = Node("slice", offset, None, node, start, end)
        else:
            node = Node("member", offset, optional, node, start)
            if optional:
                node = Node("chain", offset, None, node)
        self.expect("]")
        return node
