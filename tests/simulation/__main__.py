"""Run seeds of the simulator: `python -m tests.simulation FIRST [COUNT]`.

A single seed prints its transcript.
"""

import argparse
import sys
import time
from collections import Counter

from tests.support.simulator.storm import run_seed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("first", type=int)
parser.add_argument("count", type=int, nargs="?", default=1)
arguments = parser.parse_args()

met, failed = Counter(), 0
for seed in range(arguments.first, arguments.first + arguments.count):
    try:
        storm = run_seed(seed)
        met += storm.met
        if arguments.count == 1:
            print(storm.cluster.transcript())
    except AssertionError as error:
        failed += 1
        if arguments.count == 1:
            print(error.trace)
        print(f"seed {seed}: {error}", flush=True)
if arguments.count > 1:
    print(", ".join(f"{fault} {times}" for fault, times in sorted(met.items()) if fault))
    seconds = time.process_time()
    print(f"{arguments.count - failed} of {arguments.count} passed in {seconds:.0f} s of CPU")
sys.exit(bool(failed))
