"""Starting a program without forking the interpreter."""

import errno
import os
import signal

Streams = tuple[int, int, int]

# Python ignores the first two, and a shell leaves a background job ignoring the others.
_RESTORED_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)


class CannotRun(Exception):
    """The user's command cannot be started, which fails the container as its own fault."""


def spawn(
    argv: list[str], env: dict[str, str], cwd: str, streams: Streams, *, own_group: bool = True
) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, source, to) for to, source in enumerate(streams) if source > 2]
    group = {"setpgroup": 0} if own_group else {}
    try:
        # posix_spawn has no folder of its own, and this process has one thread.
        os.chdir(cwd)
    except OSError as error:
        raise CannotRun(f"cannot enter the working directory {cwd}: {error.strerror}") from None
    except ValueError as error:
        raise CannotRun(f"cannot enter the working directory: {error}") from None
    try:
        return os.posix_spawn(
            _find_program(argv[0], env.get("PATH", os.defpath)),
            argv,
            env,
            file_actions=actions,
            setsigmask=(),
            setsigdef=_RESTORED_SIGNALS,
            **group,  # type: ignore[arg-type]
        )
    except OSError as error:
        hint = "; pass large values as artifacts" if error.errno == errno.E2BIG else ""
        raise CannotRun(f"failed to start command {argv[0]}: {error.strerror}{hint}") from None
    except ValueError as error:
        raise CannotRun(f"failed to start command {argv[0]}: {error}") from None


def _find_program(name: str, search_path: str) -> str:
    if "/" in name:
        return name
    for folder in search_path.split(":"):
        candidate = f"{folder or '.'}/{name}"
        if os.access(candidate, os.X_OK) and not os.path.isdir(candidate):
            return candidate
    raise CannotRun(
        f'failed to find name in PATH: exec: "{name}": executable file not found in $PATH'
        " (this runner uses the host's programs, not the image's)"
    )


def signal_group(pid: int, number: int) -> None:
    try:  # noqa: SIM105 - contextlib is not worth its import here.
        os.killpg(pid, number)
    except (ProcessLookupError, PermissionError):  # macOS says the latter of a group of zombies.
        pass
