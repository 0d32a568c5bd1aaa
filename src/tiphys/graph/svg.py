"""An outline as a picture that needs no other program, font or script."""

from collections.abc import Iterator
from html import escape
from itertools import pairwise

from tiphys.graph.layout import Layout, Point, arrange
from tiphys.graph.outline import Arrow, Box

# Text is monospaced, so that its width is known without measuring it.
_CHARACTER = 7.3
_LINE = 16
_PADDING = 12
_JUNCTION = 8
_GAP = 44
_HEAD = """<style>
text{font:12px ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;fill:#57606a}
.name{font-weight:bold;fill:#1f2328}
.label{text-anchor:middle;paint-order:stroke;stroke:#fff;stroke-width:4}
rect{stroke:#57606a;fill:#fff;rx:6}
.group{fill:#0969da;fill-opacity:.06;stroke:#8c959f}
.conditional{stroke-dasharray:5 3}
.arrow{fill:none;stroke:#57606a;marker-end:url(#tip)}
.hook{stroke-dasharray:2 3}
</style>
<defs><marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
 orient="auto"><path d="M0 0L8 4L0 8z" fill="#57606a"/></marker></defs>"""


def as_svg(root: Box, *, is_sideways: bool = False) -> str:
    painter = _Painter(is_sideways)
    width, height = (side + 2 * _PADDING for side in painter.measure_inside(root))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" style="background:#fff" role="img">',
        f"<title>{escape(root.lines[0])}</title>",
        _HEAD,
        *painter.paint_inside(root, _PADDING, _PADDING),
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


class _Painter:
    def __init__(self, is_sideways: bool) -> None:
        self._is_sideways = is_sideways
        self._sizes: dict[str, Point] = {}
        self._layouts: dict[str, Layout] = {}

    def measure_inside(self, parent: Box) -> Point:
        sizes = {box.id: self._turned(self._measure(box)) for box in parent.boxes}
        longest = max((len(arrow.label) for arrow in parent.arrows), default=0)
        gap = _GAP + (longest * _CHARACTER if self._is_sideways else _LINE * bool(longest))
        arrows = [(arrow.source, arrow.target) for arrow in parent.arrows]
        self._layouts[parent.id] = layout = arrange(sizes, arrows, gap)
        return self._turned(layout.size)

    def paint_inside(self, parent: Box, left: float, top: float) -> Iterator[str]:
        layout = self._layouts[parent.id]
        yield f'<g transform="translate({left:.1f} {top:.1f})">'
        for arrow, route in zip(parent.arrows, layout.routes, strict=True):
            yield from self._paint_arrow(arrow, route)
        for box in parent.boxes:
            yield from self._paint(box, *self._turned(layout.centres[box.id]))
        yield "</g>"

    def _measure(self, box: Box) -> Point:
        width = max((_width(line) for line in box.lines), default=0) + 2 * _PADDING
        height: float = len(box.lines) * _LINE + _PADDING
        if box.boxes:
            inner_width, inner_height = self.measure_inside(box)
            width, height = max(width, inner_width + 2 * _PADDING), height + inner_height + _PADDING
        self._sizes[box.id] = (width, height) if box.lines else (_JUNCTION, _JUNCTION)
        return self._sizes[box.id]

    def _paint(self, box: Box, x: float, y: float) -> Iterator[str]:
        if not box.lines:
            yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{_JUNCTION / 2}" fill="#57606a"/>'
            return
        width, height = self._sizes[box.id]
        left, top = x - width / 2, y - height / 2
        classes = ("group " if box.boxes else "") + ("conditional" if box.is_conditional else "")
        for shift in (4, 0) if box.is_loop else (0,):
            yield (
                f'<rect class="{classes.strip()}" x="{left + shift:.1f}" y="{top + shift:.1f}" '
                f'width="{width:.1f}" height="{height:.1f}"/>'
            )
        for index, line in enumerate(box.lines):
            name = "" if index else ' class="name"'
            baseline = top + _PADDING / 2 + _LINE * (index + 0.75)
            yield f'<text{name} x="{left + _PADDING:.1f}" y="{baseline:.1f}">{escape(line)}</text>'
        if box.boxes:
            inner_width = self._turned(self._layouts[box.id].size)[0]
            inner_top = top + len(box.lines) * _LINE + _PADDING
            yield from self.paint_inside(box, x - inner_width / 2, inner_top)

    def _paint_arrow(self, arrow: Arrow, route: list[Point]) -> Iterator[str]:
        path = f"M{self._text(route[0])}"
        for start, end in pairwise(route):
            middle = (start[1] + end[1]) / 2
            if start != end:
                bend = f"{self._text((start[0], middle))} {self._text((end[0], middle))}"
                path += f"C{bend} {self._text(end)}"
        yield f'<path class="arrow{" hook" if arrow.is_hook else ""}" d="{path}"/>'
        if arrow.label:
            start, end = route[-3], route[-2]
            x, y = self._turned(((start[0] + end[0]) / 2, (start[1] + end[1]) / 2))
            yield f'<text class="label" x="{x:.1f}" y="{y + 4:.1f}">{escape(arrow.label)}</text>'

    def _turned(self, point: Point) -> Point:
        return (point[1], point[0]) if self._is_sideways else point

    def _text(self, point: Point) -> str:
        return "{:.1f} {:.1f}".format(*self._turned(point))


def _width(line: str) -> float:
    # From U+2E80 on, most characters are twice as wide.
    return _CHARACTER * sum(2 if character >= "\u2e80" else 1 for character in line)
