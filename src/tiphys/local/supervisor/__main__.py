"""`serve DESCRIPTOR`, `guard SUPERVISOR_PID`, or `foreground JOB_FILE`.

It is run by its path, without `site`, which starts faster and keeps the process small.
"""

import marshal
import os
import sys


def main(verb: str, argument: str) -> int:
    if verb == "serve":
        from tiphys.local.supervisor.server import serve

        serve(int(argument))
        return 0
    if verb == "guard":
        from tiphys.local.supervisor.guard import stand_guard

        stand_guard(int(argument))
        return 0
    from tiphys.local.supervisor.foreground import run_in_foreground

    with open(argument, "rb") as file:
        job = marshal.load(file)
    return run_in_foreground(job)


if __name__ == "__main__":
    sys.path.append(os.path.normpath(os.path.join(__file__, "../../../..")))
    sys.exit(main(*sys.argv[1:]))
