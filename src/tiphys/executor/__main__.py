"""`python -m tiphys.executor VERB [TASK_FILE]`: what runs in a pod beside or as a step."""

import sys

from tiphys.base import memory

if __name__ == "__main__":
    memory.tune_for_command()  # Before the imports, which are most of what saving a file costs.
    from tiphys.executor.program import main

    sys.exit(main(sys.argv[1:]))
