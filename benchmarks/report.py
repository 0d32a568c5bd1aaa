"""From the samples of trials to the lines of the table."""

from collections.abc import Iterable, Mapping
from statistics import median

from benchmarks.targets import Figure, Line
from benchmarks.trials import Sample

Samples = Mapping[str, list[Sample]]  # By the name of the trial.

_HEADINGS = ("Load", "Figure", "Measured", "Against", "Ratio", "Target", "Met", "Tuned Argo")
_PROCESSES = {
    "controller": "Controller",
    "API server": "API server",
    "etcd": "etcd",
    "all": "Whole machine",
}


def values_of(figure: Figure | None, samples: Samples) -> list[float]:
    if figure is None:
        return []
    values = [sample[figure.name] for sample in samples.get(figure.trial.name, ())]
    if figure.less is None:
        return values
    others = values_of(Figure(figure.less, figure.name), samples)
    return [value - other for value, other in zip(values, others, strict=False)]


def judged_value(line: Line, samples: Samples) -> float | None:
    """What the target is set on: the ratio of two medians, or else one median."""
    ours, theirs = values_of(line.figure, samples), values_of(line.reference, samples)
    if not ours or (line.reference and not theirs):
        return None
    return median(ours) / median(theirs) if line.reference else median(ours)


def is_met(line: Line, samples: Samples) -> bool | None:
    """None if the line has no target, or was not measured."""
    if (value := judged_value(line, samples)) is None:
        return None
    if line.at_most is not None:
        return value <= line.at_most
    return None if line.at_least is None else value >= line.at_least


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(lines: Iterable[Line], samples: Samples) -> str:
    rows = [_HEADINGS, ("---",) * len(_HEADINGS), *(_cells(line, samples) for line in lines)]
    return _markdown(rows)


def cpu_table(lines: Iterable[Line], samples: Samples) -> str:
    """Where the time goes: the median CPU milliseconds a pod, by process."""
    rows = [("Trial", *_PROCESSES.values()), ("---",) * (len(_PROCESSES) + 1)]
    trials = (figure.trial for line in lines for figure in line.figures)
    for name in dict.fromkeys(trial.name for trial in trials):
        runs = samples.get(name, ())
        spent = [
            [run[key] for run in runs if (key := f"{process} CPU ms a pod") in run]
            for process in _PROCESSES
        ]
        if any(spent):
            rows.append((name, *(number(median(each)) if each else "" for each in spent)))
    return _markdown(rows) if len(rows) > 2 else ""


def _markdown(rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cells(line: Line, samples: Samples) -> tuple[str, ...]:
    def cell(figure: Figure | None) -> str:
        return _with_spread(values_of(figure, samples)) if figure else ""

    value = judged_value(line, samples)
    return (
        line.label,
        line.figure.name,
        cell(line.figure),
        f"{line.reference_label}: {cell(line.reference)}" if line.reference else "",
        number(value) if line.reference and value is not None else "",
        f"≤ {line.at_most:g}" if line.at_most else f"≥ {line.at_least:g}" if line.at_least else "",
        {True: "yes", False: "**no**", None: ""}[is_met(line, samples)],
        cell(line.argo),
    )


def _with_spread(values: list[float]) -> str:
    if not values:
        return "not measured"
    spread = f"{number(min(values))} to {number(max(values))}, " if len(values) > 1 else ""
    return f"{number(median(values))} ({spread}n={len(values)})"
