"""Which outputs of other steps a part of a spec names, in tags and in expressions."""

import re

import msgspec

# `.name`, or the same in brackets. The text is JSON, so a double quote has a backslash.
_FIELD = r"""(?:\??\.|(?:\?\.)?\[\\?['"]){}(?:\\?['"]\])?"""
_COMPUTED = r"(?:\?\.)?\[[^\[\]]*(?:\[[^\[\]]*\][^\[\]]*)*\]"
_NAME = "(?:" + _FIELD.format(r"([\w-]+)") + f"|{_COMPUTED})"
_OUTPUTS = _FIELD.format("outputs")
_ARTIFACT = _OUTPUTS + _FIELD.format("artifacts") + _NAME
# These are compiled at first use, since that takes milliseconds and many runs need none.
_RESULT = f"(?:steps|tasks){_NAME}{_OUTPUTS}{_FIELD.format('result')}"
_OUTCOME = f"(?:steps|tasks){_NAME}{_FIELD.format('(?:outputs|status|exitCode)')}"
_ADDRESS = rf"(?:steps|tasks){_NAME}{_FIELD.format('ip')}(?![\w-])"
_STEP_ARTIFACT = f"(?:steps|tasks){_NAME}{_ARTIFACT}"
_GLOBAL_ARTIFACT = f"workflow{_ARTIFACT}"

COMPUTED = ""  # Stands for a name that an expression works out, and so for any.


def is_outcome(variable: str) -> bool:
    """A step gives it, and may have failed to."""
    return variable.startswith(("steps.", "tasks.", "workflow.outputs."))


def results_read_by(value: object) -> frozenset[str]:
    """The steps whose standard output it uses."""
    return frozenset(re.findall(_RESULT, _text(value)))


def outcomes_read_by(value: object) -> frozenset[str]:
    """The steps whose status, exit code or outputs it uses."""
    return frozenset(re.findall(_OUTCOME, _text(value)))


def addresses_read_by(value: object) -> frozenset[str]:
    """The daemons whose address it uses."""
    return frozenset(re.findall(_ADDRESS, _text(value)))


def artifacts_read_by(value: object) -> list[tuple[str, str]]:
    """Each step, with the name of its artifact."""
    return re.findall(_STEP_ARTIFACT, _text(value))


def global_artifacts_read_by(value: object) -> list[str]:
    return re.findall(_GLOBAL_ARTIFACT, _text(value))


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()
