"""Finding and running the tests in files, without pytest."""

import os
import time
from collections.abc import Iterator

from tiphys.spec.problems import InvalidInput
from tiphys.testing._discovery import SUFFIXES, files_below
from tiphys.testing._files.judging import describe, judge, position_of
from tiphys.testing._files.junit import Outcome
from tiphys.testing._files.suite import Case, read_cases


def files_of_tests(paths: tuple[str, ...]) -> list[str]:
    if python := next((path for path in paths if path.endswith(".py")), None):
        raise InvalidInput(f"{python} is Python: run it with pytest, which has Tiphys's plugin")
    files = [
        file for path in paths for file in (files_below(path) if os.path.isdir(path) else [path])
    ]
    if not files:
        raise InvalidInput(
            f"found no *{SUFFIXES[0]} of the kind WorkflowTest in {', '.join(paths)}"
        )
    return list(dict.fromkeys(files))


def run_all(files: list[str], words: str, divider: str) -> Iterator[Outcome]:
    """Those with the `words` in their names. `divider` goes above a failed test's run."""
    for file in files:
        try:
            cases = read_cases(file)
        except InvalidInput as error:
            yield Outcome(file, "(reading)", "error", summary=str(error), details=error.render())
        else:
            yield from (_run(case, divider) for case in cases if words.lower() in case.name.lower())


def _run(case: Case, divider: str) -> Outcome:
    began = time.perf_counter()
    verdict = judge(case)
    seconds, line = time.perf_counter() - began, position_of(case, case.at).line
    if not verdict.failures:
        return Outcome(case.source.name, case.name, "passed", seconds, line)
    lines = describe(case, verdict)
    if verdict.result is not None:
        lines += [divider, str(verdict.result)]
    status = "failed" if verdict.has_run else "error"
    details = "\n".join(lines)
    return Outcome(case.source.name, case.name, status, seconds, line, verdict.summary, details)
