"""The background process that owns local workflows: `python -m tiphys.cli.owner HOME`.

It reads lines of NAMESPACE/NAME, claims those workflows, says so in a line, and ends when they do.
"""

import asyncio
import logging
import sys
from pathlib import Path

from tiphys.app.local.owner import claim_and_drive
from tiphys.cli.errors import exit_status_of
from tiphys.spec.types.base import ObjectMeta


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(process)d %(levelname)s %(message)s")
    pairs = (line.partition("/") for line in sys.stdin.read().split())
    wanted = [ObjectMeta(namespace=namespace, name=name) for namespace, _, name in pairs]
    sys.exit(exit_status_of(lambda: asyncio.run(claim_and_drive(Path(sys.argv[1]), wanted))))


if __name__ == "__main__":
    main()
