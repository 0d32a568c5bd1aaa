"""The `depends` field of a DAG task: `a && (b.Failed || !c.Skipped)`."""

import re
from collections.abc import Callable

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import cached_parser, check_nesting

RESULTS = (
    "Succeeded",
    "Failed",
    "Errored",
    "Skipped",
    "Omitted",
    "Daemoned",
    "AnySucceeded",
    "AllFailed",
)

Holds = Callable[[str, str], bool]
_Test = Callable[[Holds], bool]

_TOKEN = re.compile(r"([a-zA-Z0-9][-a-zA-Z0-9]*)(?:\.([a-zA-Z]+))?|&&|\|\||[=!]=|\S")


class Depends:
    """A parsed condition. Each operand is a task and a result, which is "" for a bare name."""

    __slots__ = ("_test", "operands", "tasks")

    def __init__(self, test: _Test, operands: tuple[tuple[str, str], ...]) -> None:
        self._test = test
        self.operands = operands
        self.tasks = tuple(dict.fromkeys(task for task, _ in operands))

    def evaluate(self, holds: Holds) -> bool:
        return self._test(holds)


@cached_parser
def parse_depends(text: str) -> Depends:
    if not text:
        return Depends(lambda holds: True, ())
    parser = _Parser(text)
    test = parser.choice(0)
    parser.expect("")
    return Depends(test, tuple(parser.operands))


class _Parser:
    """Argo hands the field to expr, so its comparisons and `? :` work here too."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.matches = _TOKEN.finditer(text)
        self.current = next(self.matches, None)
        self.operands: dict[tuple[str, str], None] = {}

    def accept(self, symbol: str) -> bool:
        if (self.current[0] if self.current else "") != symbol:
            return False
        self.current = next(self.matches, None)
        return True

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected(f"'{symbol}'" if symbol else "'&&' or '||'")

    def unexpected(self, wanted: str) -> ExpressionError:
        found = "the end"
        if self.current:
            found = f"'{self.current[0]}' at column {self.current.start() + 1}"
        return ExpressionError(
            f"unable to evaluate expression '{self.text}': expected {wanted}, found {found}"
        )

    def choice(self, depth: int) -> _Test:
        check_nesting(depth)
        condition = self.either(depth)
        if not self.accept("?"):
            return condition
        then = self.choice(depth + 1)
        self.expect(":")
        otherwise = self.choice(depth + 1)
        return lambda holds: then(holds) if condition(holds) else otherwise(holds)

    def either(self, depth: int) -> _Test:
        tests = [self.both(depth)]
        while self.accept("||"):
            tests.append(self.both(depth))
        return tests[0] if len(tests) == 1 else lambda holds: any(test(holds) for test in tests)

    def both(self, depth: int) -> _Test:
        tests = [self.comparison(depth)]
        while self.accept("&&"):
            tests.append(self.comparison(depth))
        return tests[0] if len(tests) == 1 else lambda holds: all(test(holds) for test in tests)

    def comparison(self, depth: int) -> _Test:
        tests = [self.operand(depth)]
        equalities = 0
        while (is_equality := self.accept("==")) or self.accept("!="):
            equalities += is_equality
            tests.append(self.operand(depth))
        if len(tests) == 1:
            return tests[0]
        # On booleans != is addition modulo two, and == is the same plus one.
        return lambda holds: (sum(test(holds) for test in tests) + equalities) % 2 == 1

    def operand(self, depth: int) -> _Test:
        if self.accept("!"):
            check_nesting(depth)
            negated = self.operand(depth + 1)
            return lambda holds: not negated(holds)
        if self.accept("("):
            inner = self.choice(depth + 1)
            self.expect(")")
            return inner
        if not self.current or not self.current[1]:
            raise self.unexpected("a task name")
        task, result = self.current.groups("")
        if result and result not in RESULTS:
            raise ExpressionError(f"task result '{result}' for task '{task}' is invalid")
        self.operands[task, result] = None
        self.current = next(self.matches, None)
        return lambda holds: holds(task, result)
