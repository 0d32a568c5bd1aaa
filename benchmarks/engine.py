"""The engine's CPU time for each step, validation included, from 1,000 to 100,000 nodes.

Run it from the project's root: python -m benchmarks.engine
"""

import gc
import statistics
import sys
import time

from benchmarks.shapes import SHAPES, run_to_end, workflow_of
from tiphys.base.memory import tune_for_command

REPEATS = {1_000: 9, 10_000: 3, 100_000: 1}
FLAT = 1.5


def microseconds_per_step(shape: str, nodes: int) -> float:
    workflow = workflow_of(SHAPES[shape](nodes))
    gc.collect()
    began = time.process_time()
    steps = run_to_end(workflow)
    return (time.process_time() - began) / steps * 1e6


def main() -> int:
    tune_for_command()
    print("| Shape |", " | ".join(f"{nodes:,} nodes" for nodes in REPEATS), "| Largest / least |")
    print("|---" * (len(REPEATS) + 2) + "|")
    worst = 0.0
    for shape in SHAPES:
        costs = [
            statistics.median(microseconds_per_step(shape, nodes) for _ in range(repeats))
            for nodes, repeats in REPEATS.items()
        ]
        ratio = max(costs) / min(costs)
        worst = max(worst, ratio)
        print(f"| {shape} |", " | ".join(f"{cost:.0f} µs" for cost in costs), f"| {ratio:.2f} |")
    return 0 if worst <= FLAT else 1


if __name__ == "__main__":
    sys.exit(main())
