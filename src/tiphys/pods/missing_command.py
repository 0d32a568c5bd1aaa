"""How container runtimes say that a container's command cannot be run."""

import re

from tiphys.pods.observed import State

_WORDINGS = re.compile(
    # runc, whose quotes are escaped once for each program that has passed the message on.
    r'exec: \\*".*?": (?:executable file not found in \$PATH|(?:stat .*?: )?[a-z][a-z ]+)'
    # crun.
    r"|executable file `.*?` not found(?: in \$PATH)?"
    r"|the path `.*?` (?:exists but it is not executable|is not a regular file)"
    r"|open executable: [\w ]+"
    # containerd and CRI-O, where neither the container nor its image has a command.
    r"|no command specified"
)


def missing_command(state: State) -> str:
    """The runtime's words, or nothing if that is not why the container did not start.

    containerd finds out as it starts the container, which then has ended. CRI-O finds out as it
    creates the container, which the kubelet tries again for ever.
    """
    if state.terminated and not state.terminated.did_start:
        message = state.terminated.message
    elif state.waiting and state.waiting.reason == "CreateContainerError":
        message = state.waiting.message
    else:
        return ""
    found = _WORDINGS.search(message)
    return re.sub(r'\\+"', '"', found[0]) if found else ""
