"""The one place where a failure becomes a message and an exit status."""

import os
import sys
from asyncio import CancelledError
from collections.abc import Callable
from typing import Final

import click

from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import TiphysError, first_error
from tiphys.cli.render.text import printable_lines

SUCCEEDED: Final = 0
FAILED: Final = ErrorCode.FAILED.exit_status  # Also for a workflow that did not succeed.
BAD_INPUT: Final = ErrorCode.INVALID_INPUT.exit_status
INTERRUPTED: Final = 130
PIPE_CLOSED: Final = 141


def exit_status_of(command: Callable[[], object]) -> int:
    """Run a command, which may return its exit status, and report whatever it raises."""
    try:
        status = command()
        sys.stdout.flush()
    except (KeyboardInterrupt, CancelledError, click.Abort):
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except Exception as error:
        return report(error)
    return status if isinstance(status, int) else SUCCEEDED


def report(error: BaseException, subject: str = "") -> int:
    """Tell the user of an error, and return the exit status that it calls for."""
    from tiphys.spec.problems import InvalidInput

    error = first_error(error)
    code, message = _describe(error, subject)
    if os.environ.get("TIPHYS_ERROR_FORMAT") == "json":
        import json

        click.echo(json.dumps({"errorCode": code.name, "message": message}), err=True)
    elif isinstance(error, click.UsageError):
        error.show()
    elif isinstance(error, InvalidInput):
        for problem in error.problems:
            click.echo(printable_lines(problem.render()), err=True)
    else:
        click.echo(f"Error: {printable_lines(message)}", err=True)
    return code.exit_status


def _describe(error: BaseException, subject: str) -> tuple[ErrorCode, str]:
    message = f"{subject}: {error}" if subject else str(error)
    match error:
        case TiphysError():
            return error.code, message
        case click.UsageError():
            return ErrorCode.USAGE, error.format_message()
        case UnicodeEncodeError(reason="surrogates not allowed"):
            return ErrorCode.INVALID_INPUT, f"{error.object[:200]!r} is not valid UTF-8"
        case OSError():
            return ErrorCode.FAILED, message
    if os.environ.get("TIPHYS_TRACEBACK"):
        raise error
    return ErrorCode.INTERNAL, (
        f"{type(error).__name__}: {error}\n"
        "This is a fault in Tiphys. Set TIPHYS_TRACEBACK=1 to see where it happened."
    )
