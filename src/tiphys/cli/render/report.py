"""Where a workflow's time, CPU and memory went."""

from tiphys.cli.render import amounts, text
from tiphys.expressions.durations import in_words
from tiphys.operations.written import listed
from tiphys.results.report import Report, StepUse, TemplateUse
from tiphys.spec.reuse import Use

_MOST_STEPS = 100
STEP_HEADINGS = (
    "STEP",
    "STATUS",
    "TIME",
    "CPU TIME",
    "CPUS",
    "REQUEST",
    "MEMORY",
    "REQUEST",
    "NOTE",
)
TEMPLATE_HEADINGS = ("TEMPLATE", "STEPS", "IN ALL", "LONGEST", "CPU TIME", "MEMORY")


def describe_report(report: Report, *, shows_all: bool) -> str:
    shown = report.steps if shows_all else notable(report.steps, _MOST_STEPS)
    rows = [
        (f"{'*' if step.is_critical else ' '} {step.name}", *step_cells(step)) for step in shown
    ]
    path = " -> ".join(report.critical_path[:_MOST_STEPS])
    more = len(report.critical_path) - _MOST_STEPS
    fields = [*facts(report), ("Critical path:", f"{path} -> {more:,} more" if more > 0 else path)]
    parts = [text.fields(field for field in fields if field[1])]
    if rows:
        notes = ["* is on the critical path. CPUS is the average in use, and MEMORY the peak."]
        if hidden := len(report.steps) - len(shown):
            notes.append(f"{hidden:,} shorter steps are not shown. Add --all for them.")
        notes += caveats(report)
        parts += [text.table([("  STEP", *STEP_HEADINGS[1:]), *rows]), "\n".join(notes)]
    if report.templates:
        parts.append(text.table([TEMPLATE_HEADINGS, *map(template_cells, report.templates)]))
    return "\n\n".join(parts)


def facts(report: Report) -> list[tuple[str, str]]:
    run, count = report.run, len(report.critical_path)
    steps = f"{count:,} step{'s' * (count != 1)}"
    origins = [step.origin.partition(" ")[0].rstrip(",") for step in report.steps if step.origin]
    unrun = [f"{origins.count(each):,} {each}" for each in dict.fromkeys(origins)]
    return [
        ("Name:", run.name),
        ("Status:", run.phase),
        ("Duration:", in_words(run.seconds or 0)),
        ("Not run:", listed(unrun)),
        *(_of_workers(report.workers) if report.workers else ()),
        (
            "Critical time:",
            f"{amounts.seconds(report.critical_seconds)} in {steps}" if count else "",
        ),
    ]


def notable(steps: list[StepUse], most: int) -> list[StepUse]:
    """In their order: failures, the critical path, and then the longest."""
    ranked = sorted(
        range(len(steps)),
        key=lambda at: (
            steps[at].phase == "Succeeded",
            not steps[at].is_critical,
            -(steps[at].seconds or 0),
        ),
    )
    return [steps[at] for at in sorted(ranked[:most])]


def caveats(report: Report) -> list[str]:
    if report.is_of_pods:
        return [
            "On a cluster, a step is measured if it has outputs or shares a pod, and runs for a "
            "second or more.",
            "Its memory is that of its largest process.",
        ]
    lacks_usage = report.templates and all(step.cpu_seconds is None for step in report.steps)
    return ["CPU and memory are not measured under Docker or Podman."] if lacks_usage else []


def is_over_request(step: StepUse) -> bool:
    return (step.peak_memory_bytes or 0) > (step.requested_memory_bytes or float("inf"))


def step_cells(step: StepUse) -> tuple[str, ...]:
    """For the headings after the first."""
    notes = (
        step.origin,
        step.waited_seconds and f"waited {amounts.seconds(step.waited_seconds)}",
        is_over_request(step) and "more memory than it requested",
        step.cache_miss and not step.origin and f"cache miss: {step.cache_miss}",
    )
    return (
        step.phase,
        amounts.seconds(step.seconds),
        amounts.seconds(step.cpu_seconds),
        amounts.cpus(amounts.cpus_used(step)),
        amounts.cpus(step.requested_cpus),
        amounts.peak(step),
        amounts.memory(step.requested_memory_bytes),
        "; ".join(str(each) for each in notes if each),
    )


def template_cells(use: TemplateUse) -> tuple[str, ...]:
    times = (use.seconds, use.longest_seconds, use.cpu_seconds)
    memory = amounts.memory(use.peak_memory_bytes)
    return (use.name, f"{use.steps:,}", *map(amounts.seconds, times), memory)


def _of_workers(use: Use) -> list[tuple[str, str]]:
    busy = f", busy {min(use.busy / use.ready, 1):.0%} of their time" if use.ready else ""
    return [
        ("Workers:", f"{use.workers:,}{busy}"),
        ("Steps in workers:", f"{use.steps:,}"),
        ("Time saved:", f"{use.saved:,.0f} s of starting pods, over all steps"),
    ]
