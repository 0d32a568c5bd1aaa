"""Cases whose verdict came from Argo itself."""

import random
import re

from tests.support.manifests import problems_of
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.validation.validate import validate
from tiphys.spec.yaml.reading import decode, parse_yaml

REMOVED_SPELLINGS = {
    "removed-singular-mutex": "mutexes",
    "cron-removed-singular-schedule": "schedules",
}


def test_each_lint_case_gets_its_verdict(shared):
    cases = (shared / "cases/lint.yaml").read_text().split("\n---\n")
    assert len(cases) > 1
    for text in cases:
        header = dict(re.findall(r"^# (\w+): (.*)", text, re.MULTILINE))
        problems = problems_of(text, submitting=False)
        errors = " ".join(problem.describe() for problem in problems if problem.is_error)
        if plural := REMOVED_SPELLINGS.get(header["case"]):
            assert not errors
            assert plural in problems[0].suggestion
        elif header["verdict"] == "valid":
            assert problems == [], header
        else:
            assert header["mentions"] in errors, header


def test_what_argo_ran_has_no_error(shared):
    paths = [*shared.glob("conformance/cases/*.yaml"), *shared.glob("cases/reports/*.yaml")]
    assert paths
    for path in paths:
        errors = [problem.render() for problem in problems_of(path.read_text()) if problem.is_error]
        assert errors == [], path.name


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def test_a_damaged_object_from_a_cluster_is_judged_without_a_crash(shared):
    chance = random.Random(1)
    junk = [
        None,
        "",
        "{{",
        "{{=}}",
        "{{tasks.}}",
        "http://[",
        -1,
        True,
        [],
        [[]],
        [1],
        {},
        {"a": 1},
    ]
    verdicts = set()
    for path in sorted(shared.glob("conformance/cases/*.yaml")) * 4:
        value = {"spec": parse_yaml(path.read_text()).get("spec", {"entrypoint": "main"})}
        for holder, key in chance.choices(list(slots(value)), k=2):
            holder[key] = chance.choice(junk)
        try:
            problems = validate(decode(value, Workflow, strict=False), lambda *_: None)
        except InvalidInput:
            continue
        verdicts.add(any(problem.is_error for problem in problems))
    assert verdicts == {True, False}
