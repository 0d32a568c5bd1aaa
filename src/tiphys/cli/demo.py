"""`python -m tiphys.cli.demo FILE`: `tiphys run` for our own examples, which are safe anywhere.

Where the sandbox does not work, it runs the steps as plain processes.
"""

import sys

from tiphys.base.errors import PortError
from tiphys.cli.main import main
from tiphys.local.detection import choose_runner, runner_wish


def _runner() -> str:
    # The sandbox before a container engine, which would need the network to pull an image.
    try:
        return choose_runner(runner_wish(default="sandbox"))
    except PortError:
        return "host"


if __name__ == "__main__":
    main(["run", "--runner", _runner(), "--log", *sys.argv[1:]])
