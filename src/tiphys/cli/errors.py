"""The one place where a failure becomes a message and an exit status."""

import os
import sys
from asyncio import CancelledError
from collections.abc import Callable
from typing import Final

import click

from tiphys.base.errors import AlreadyExists, NotFound, PortError
from tiphys.cli.render.text import printable_lines

SUCCEEDED: Final = 0
FAILED: Final = 1  # The workflow did not succeed, or the request could not be carried out.
BAD_INPUT: Final = 2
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
    from tiphys.expressions.errors import ExpressionError
    from tiphys.operations.requests import Refused
    from tiphys.spec.problems import InvalidInput

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case click.ClickException():
            error.show()
            return error.exit_code
        case InvalidInput():
            for problem in error.problems:
                click.echo(printable_lines(problem.render()), err=True)
            return BAD_INPUT
        case Refused() | NotFound() | AlreadyExists() | ExpressionError():
            _say(f"{subject}: {error}" if subject else str(error))
            return BAD_INPUT
        case UnicodeEncodeError(reason="surrogates not allowed"):
            _say(f"{error.object[:200]!r} is not valid UTF-8")
            return BAD_INPUT
        case PortError() | OSError():
            _say(f"{subject}: {error}" if subject else str(error))
            return FAILED
    if os.environ.get("TIPHYS_TRACEBACK"):
        raise error
    _say(
        f"{type(error).__name__}: {error}\n"
        "This is a fault in Tiphys. Set TIPHYS_TRACEBACK=1 to see where it happened."
    )
    return FAILED


def _say(message: str) -> None:
    click.echo(f"Error: {printable_lines(message)}", err=True)
