"""A report as one web page. It has no script, and loads nothing."""

from html import escape
from pathlib import Path

from tiphys.cli.render import amounts
from tiphys.cli.render.report import (
    caveats,
    facts,
    is_over_request,
    notable,
    step_cells,
    template_cells,
)
from tiphys.cli.render.text import printable
from tiphys.results.report import Report, StepUse

_MOST_STEPS = 2000  # A browser is slow to lay out a longer table.
_START = '<!doctype html>\n<html lang="en">\n<meta name="generator" content="tiphys report">\n'
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STEP_HEADINGS = (
    "Status",
    "Time",
    "CPU time",
    "CPUs used",
    "CPUs asked",
    "Peak memory",
    "Memory asked",
)
_TEMPLATE_HEADINGS = ("Template", "Steps", "In all", "Longest", "CPU time", "Peak memory")


def report_page(reports: list[Report]) -> str:
    title = _text(", ".join(each.run.name for each in reports))
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return (
        f'{_START}<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title} · Tiphys report</title>\n<style>\n{style}</style>\n"
        f"<main>\n{''.join(map(_article, reports))}</main>\n</html>\n"
    )


def _article(report: Report) -> str:
    run, shown = report.run, notable(report.steps, _MOST_STEPS)
    cpu = [each.cpu_seconds for each in report.templates if each.cpu_seconds is not None]
    peak = max((each.peak_memory_bytes or 0 for each in report.templates), default=0)
    figures = [
        *((label.rstrip(":"), value) for label, value in facts(report)[2:]),
        ("Steps", f"{len(report.steps):,}"),
        ("CPU time", amounts.seconds(round(sum(cpu), 3)) if cpu else ""),
        ("Largest step", amounts.memory(peak) if peak else ""),
    ]
    tiles = "".join(f"<div><dt>{k}</dt><dd>{_text(v)}</dd></div>" for k, v in figures if v)
    notes = caveats(report)
    if hidden := len(report.steps) - len(shown):
        notes.append(f"{hidden:,} shorter steps are not shown.")
    if run.is_partial:
        notes.append("This try was too large to keep whole, and has only the steps that ran again.")
    bars = [(s.start_seconds, s.seconds or 0) for s in shown if s.start_seconds is not None]
    first = min((start for start, _ in bars), default=0)
    span = max((start + length for start, length in bars), default=0) - first
    started = f", started {run.started_at}" if run.started_at else ""
    path = "".join(f"<li>{_text(name)}</li>" for name in report.critical_path[:_MOST_STEPS])
    steps = "".join(_step_row(each, first, span or 1) for each in shown)
    templates = "".join(f"<tr>{_cells(template_cells(each))}</tr>\n" for each in report.templates)
    return f"""<article>
<header><h1>{_text(run.name)}</h1>{_phase(run.phase)}</header>
<p class="muted">Namespace {_text(run.namespace)}{_text(started)}</p>
<dl>{tiles}</dl>
<h2>Critical path</h2>
<p class="muted">Each of these waited for the one before it, and the last ended the run.</p>
<ol>{path}</ol>
<h2>Steps</h2>
{_table(("Step", *_STEP_HEADINGS, "Timeline"), steps)}
<p class="muted">Blue bars are the critical path. {" ".join(notes)}</p>
<h2>Templates</h2>
{_table(_TEMPLATE_HEADINGS, templates)}
</article>
"""


def _step_row(step: StepUse, first: float, span: float) -> str:
    phase, *figures, note = step_cells(step)
    bar = ""
    if step.start_seconds is not None:
        left, width = (step.start_seconds - first) / span, (step.seconds or 0) / span
        kind = ' class="critical"' if step.is_critical else ""
        bar = f'<i{kind} style="left:{left:.2%};width:{width:.2%}"></i>'
    note = note and f'<small class="{"over" * is_over_request(step)}">{_text(note)}</small>'
    return (
        f'<tr><th scope="row">{_text(step.name)}{note}</th><td>{_phase(phase)}</td>'
        f'{_cells(tuple(figures))}<td class="timeline"><div>{bar}</div></td></tr>\n'
    )


def _table(headings: tuple[str, ...], rows: str) -> str:
    head = "".join(f'<th scope="col">{each}</th>' for each in headings)
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead>\n{rows}</table></div>'


def _cells(cells: tuple[str, ...]) -> str:
    return "".join(f"<td>{_text(each)}</td>" for each in cells)


def _phase(phase: str) -> str:
    return f'<span data-phase="{_text(phase)}">{_text(phase)}</span>'


def _text(text: str) -> str:
    return escape(printable(text))
