"""The one error that a test's author sees."""

from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import TiphysError


class ScenarioError(TiphysError):
    """The test cannot run as written: a file is invalid, or it names what does not exist."""

    __module__ = "tiphys.testing"
    code = ErrorCode.INVALID_INPUT
    # The argument at fault, such as ("steps", "build"), which gives a YAML test its line.
    _place: tuple[str, ...] = ()


def faulty(message: str, *place: str) -> ScenarioError:
    error = ScenarioError(message.strip())
    error._place = place
    return error
