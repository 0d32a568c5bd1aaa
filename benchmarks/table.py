"""Measure Tiphys against the limit, and against tuned Argo, and print the table of targets.

Run it from the project's root: python -m benchmarks.table
The rows named real-* and instant-* need root, since they start the cluster of lab/.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import chart, machine, report
from benchmarks.cluster import lab
from benchmarks.targets import Line, rows
from benchmarks.trials import Sample, Trial, TrialFailed

Measure = Callable[[Trial], Sample]


def parse_arguments() -> argparse.Namespace:
    names = list(rows(quick=False))
    parser = argparse.ArgumentParser(prog="python -m benchmarks.table", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"patterns that pick among: {', '.join(names)}")
    add("--repeats", type=int, help="runs of each trial (default: 3, or 1 with --quick)")
    add("--quick", action="store_true", help="a twentieth of each size; the targets do not apply")
    add("--argo", type=Path, metavar="FOLDER", help="holds workflow-controller and argoexec")
    add("--samples", type=Path, metavar="FILE", help="keep samples here, and count those it has")
    add("--chart", type=Path, metavar="FILE", help="also draw the table as SVG")
    add("--running-lab", action="store_true", help="use the lab that is up, and leave it up")
    arguments = parser.parse_args()
    for pattern in arguments.rows:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"no row matches {pattern!r}. The rows are {', '.join(names)}")
    if arguments.argo and not os.access(arguments.argo / "workflow-controller", os.X_OK):
        parser.error(f"{arguments.argo} holds no program named workflow-controller")
    if arguments.repeats is None:
        arguments.repeats = 1 if arguments.quick else 3
    return arguments


def due_trials(
    lines: Sequence[Line], samples: report.Samples, arguments: argparse.Namespace
) -> Iterator[Trial]:
    """Round by round, so that a slow spell of the machine falls on both sides of a ratio."""
    trials = dict.fromkeys(t for line in lines for figure in line.figures for t in figure.trials)
    for done in range(arguments.repeats):
        for trial in trials:
            is_possible = arguments.argo or trial.subject != "argo"
            if is_possible and len(samples.get(trial.name, ())) <= done:
                yield trial


def open_place(place: str, arguments: argparse.Namespace) -> AbstractContextManager[Measure]:
    if place == "machine":
        return nullcontext(machine.measure)
    return lab.open_lab(place, arguments.argo, is_running=arguments.running_lab)


def main() -> int:
    arguments = parse_arguments()
    lines = [
        line
        for name, row in rows(quick=arguments.quick).items()
        if any(fnmatch(name, pattern) for pattern in arguments.rows or ["*"])
        for line in row
    ]
    kept = arguments.samples
    samples = json.loads(kept.read_bytes())["samples"] if kept and kept.exists() else {}
    due, failures = list(due_trials(lines, samples, arguments)), 0

    def take(trial: Trial, measure: Measure) -> None:
        load = os.getloadavg()[0]
        sample = {name: round(value, 4) for name, value in measure(trial).items()}
        samples.setdefault(trial.name, []).append(sample | {"load before": round(load, 2)})
        print(time.strftime("%T"), trial.name, sample, file=sys.stderr, flush=True)
        if kept:
            kept.write_text(json.dumps({"format": 1, "samples": samples}, indent=1) + "\n")

    for place in dict.fromkeys(trial.place for trial in due):
        try:
            with open_place(place, arguments) as measure:
                for trial in (each for each in due if each.place == place):
                    try:
                        take(trial, measure)
                    except TrialFailed as error:
                        failures += 1
                        print(f"{trial.name} failed: {error}", file=sys.stderr)
        except TrialFailed as error:
            failures += 1
            print(f"The {place} rows cannot be measured: {error}", file=sys.stderr)
    print(report.table(lines, samples))
    if spent := report.cpu_table(lines, samples):
        print(f"\nCPU milliseconds a pod:\n\n{spent}")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(lines, samples))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
