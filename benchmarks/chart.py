"""The rows that have a limit, as bars: how near Tiphys and tuned Argo come to bare pods."""

from collections.abc import Iterable
from html import escape
from statistics import median

from benchmarks.report import Samples, values_of
from benchmarks.targets import Figure, Line

_WIDTH, _LEFT, _SCALE, _TOP, _ROW, _BAR = 760, 240, 420, 64, 46, 16
_SUBJECTS = (("Tiphys", "#1f6feb"), ("Tuned Argo", "#d9822b"))


def draw(lines: Iterable[Line], samples: Samples) -> str:
    on_pods = (line for line in lines if line.argo_trial and not line.figure.trial.reuse)
    shown = [line for line in on_pods if _share(line, line.figure, samples)]
    bottom = _TOP + _ROW * len(shown)
    parts = [_text(16, 26, "Speed, as a share of the same pods with no controller", weight="bold")]
    for index, (subject, colour) in enumerate(_SUBJECTS):
        parts += [_box(_LEFT + 110 * index, 38, 12, 12, colour)]
        parts += [_text(_LEFT + 110 * index + 18, 49, subject)]
    for percent in range(0, 101, 25):
        x = _LEFT + _SCALE * percent / 100
        parts += [_box(x, _TOP - 4, 1, bottom - _TOP, "#57606a" if percent == 100 else "#d8dee4")]
        parts += [_text(x, bottom + 14, f"{percent}%", anchor="middle")]
    for row, line in enumerate(shown):
        top = _TOP + _ROW * row
        parts += [_text(_LEFT - 10, top + _BAR + 5, line.label, anchor="end")]
        for index, figure in enumerate((line.figure, line.argo)):
            share, y = _share(line, figure, samples), top + index * (_BAR + 2)
            parts += [_box(_LEFT, y, _SCALE * share, _BAR, _SUBJECTS[index][1])]
            label = f"{share:.0%}" if share else "not measured"
            parts += [_text(_LEFT + _SCALE * share + 6, y + 13, label)]
    size = f'width="{_WIDTH}" height="{bottom + 28}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def _share(line: Line, figure: Figure | None, samples: Samples) -> float:
    """0 if it was not measured."""
    ours, bare = values_of(figure, samples), values_of(line.reference, samples)
    if not (ours and bare):
        return 0
    ratio = median(ours) / median(bare)
    return ratio if line.at_least else 1 / ratio


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def _text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    style = f'font-size="13" font-weight="{weight}" text-anchor="{anchor}" fill="#1f2328"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'
