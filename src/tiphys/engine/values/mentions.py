"""Which outputs of other steps a part of a spec names, in tags and in expressions."""

import re

import msgspec

# `.name`, or the same in brackets. The text is JSON, so a double quote has a backslash.
_FIELD = r"""(?:\??\.|(?:\?\.)?\[\\?['"]){}(?:\\?['"]\])?"""
_COMPUTED = r"(?:\?\.)?\[[^\[\]]*(?:\[[^\[\]]*\][^\[\]]*)*\]"
_NAME = "(?:" + _FIELD.format(r"([\w-]+)") + f"|{_COMPUTED})"
_OUTPUTS = _FIELD.format("outputs")
_ARTIFACT = _OUTPUTS + _FIELD.format("artifacts") + _NAME
_RESULT = re.compile(f"(?:steps|tasks){_NAME}{_OUTPUTS}{_FIELD.format('result')}")
_OUTCOME = re.compile(f"(?:steps|tasks){_NAME}{_FIELD.format('(?:outputs|status|exitCode)')}")
_ADDRESS = re.compile(rf"(?:steps|tasks){_NAME}{_FIELD.format('ip')}(?![\w-])")
_STEP_ARTIFACT = re.compile(f"(?:steps|tasks){_NAME}{_ARTIFACT}")
_GLOBAL_ARTIFACT = re.compile(f"workflow{_ARTIFACT}")

COMPUTED = ""  # Stands for a name that an expression works out, and so for any.


def is_outcome(variable: str) -> bool:
    """A step gives it, and may have failed to."""
    return variable.startswith(("steps.", "tasks.", "workflow.outputs."))


def results_read_by(value: object) -> frozenset[str]:
    """The steps whose standard output it uses."""
    return frozenset(_RESULT.findall(_text(value)))


def outcomes_read_by(value: object) -> frozenset[str]:
    """The steps whose status, exit code or outputs it uses."""
    return frozenset(_OUTCOME.findall(_text(value)))


def addresses_read_by(value: object) -> frozenset[str]:
    """The daemons whose address it uses."""
    return frozenset(_ADDRESS.findall(_text(value)))


def artifacts_read_by(value: object) -> list[tuple[str, str]]:
    """Each step, with the name of its artifact."""
    return _STEP_ARTIFACT.findall(_text(value))


def global_artifacts_read_by(value: object) -> list[str]:
    return _GLOBAL_ARTIFACT.findall(_text(value))


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()
