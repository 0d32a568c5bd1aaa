"""Files of tests, as pytest collects them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tiphys.spec.problems import InvalidInput
from tiphys.testing._files.judging import describe, judge, position_of
from tiphys.testing._files.suite import Case, read_cases


class _Failed(Exception):
    pass


class WorkflowTests(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = read_cases(os.path.relpath(self.path))
        except InvalidInput as error:
            raise self.CollectError(error.render()) from None
        for case in cases:
            yield WorkflowTest.from_parent(self, name=case.name, case=case)


class WorkflowTest(pytest.Item):
    def __init__(self, *, case: Case, **others: Any) -> None:
        super().__init__(**others)
        self._case = case

    def runtest(self) -> None:
        verdict = judge(self._case)
        if verdict.failures:
            raise _Failed("\n".join(describe(self._case, verdict)))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, _Failed):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, position_of(self._case, self._case.at).line - 1, self.name
