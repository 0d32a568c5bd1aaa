"""The one error that a test's author sees."""


class ScenarioError(Exception):
    """The test cannot run as written: a file is invalid, or it names what does not exist."""

    __module__ = "tiphys.testing"
    # The argument at fault, such as ("steps", "build"), which gives a YAML test its line.
    _place: tuple[str, ...] = ()


def faulty(message: str, *place: str) -> ScenarioError:
    error = ScenarioError(message.strip())
    error._place = place
    return error
