"""Outcomes as JUnit XML, in the dialect that pytest writes."""

from typing import NamedTuple
from xml.etree import ElementTree


class Outcome(NamedTuple):
    file: str
    name: str
    status: str  # "passed", "failed" or "error".
    seconds: float = 0
    line: int = 0
    summary: str = ""
    details: str = ""


def write_junit(outcomes: list[Outcome], path: str) -> None:
    root = ElementTree.Element("testsuites", {"name": "tiphys", **_totals(outcomes)})
    by_file: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        by_file.setdefault(outcome.file, []).append(outcome)
    for file, own in by_file.items():
        suite = ElementTree.SubElement(root, "testsuite", {"name": _legal(file), **_totals(own)})
        for outcome in own:
            fields = {"classname": file, "name": outcome.name, "file": file}
            fields |= {"line": str(outcome.line), "time": f"{outcome.seconds:.3f}"}
            case = ElementTree.SubElement(
                suite, "testcase", {k: _legal(v) for k, v in fields.items()}
            )
            if outcome.status != "passed":
                tag = "failure" if outcome.status == "failed" else "error"
                fault = ElementTree.SubElement(case, tag, message=_legal(outcome.summary))
                fault.text = _legal(outcome.details)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _totals(outcomes: list[Outcome]) -> dict[str, str]:
    statuses = [outcome.status for outcome in outcomes]
    return {
        "tests": str(len(outcomes)),
        "failures": str(statuses.count("failed")),
        "errors": str(statuses.count("error")),
        "time": f"{sum(outcome.seconds for outcome in outcomes):.3f}",
    }


def _legal(text: str) -> str:
    """XML has no way to write most control characters."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)
