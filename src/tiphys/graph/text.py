"""An outline in the languages of Mermaid and Graphviz."""

import re
from collections.abc import Iterator

from tiphys.graph.outline import Box

# Anything else could be read as Mermaid's syntax, as HTML or as Markdown.
_MERMAID_SPECIAL = re.compile(r"[^\w .,:/()=!'{}+-]")


def as_mermaid(root: Box, *, is_sideways: bool = False) -> str:
    direction = "LR" if is_sideways else "TB"
    return "\n".join([f"flowchart {direction}", *_mermaid_lines(root, "  ", direction)]) + "\n"


def as_dot(root: Box, *, is_sideways: bool = False) -> str:
    lines = [
        f"digraph {_dot_text(root.lines)} {{",
        f"  compound=true; rankdir={'LR' if is_sideways else 'TB'}; fontname=Helvetica;",
        "  node [shape=box, style=rounded, fontname=Helvetica];",
        "  edge [fontname=Helvetica, fontsize=10];",
        *_dot_lines(root, "  "),
        "}",
    ]
    return "\n".join(lines) + "\n"


def _mermaid_lines(parent: Box, indent: str, direction: str) -> Iterator[str]:
    for box in parent.boxes:
        if box.boxes:
            yield f"{indent}subgraph {box.id}[{_mermaid_text([', '.join(box.lines)])}]"
            yield f"{indent}  direction {direction}"
            yield from _mermaid_lines(box, f"{indent}  ", direction)
            yield f"{indent}end"
        elif not box.lines:
            yield f'{indent}{box.id}((" "))'
        else:
            label = _mermaid_text(box.lines)
            yield f"{indent}{box.id}[[{label}]]" if box.is_loop else f"{indent}{box.id}({label})"
        if box.is_conditional:
            yield f"{indent}style {box.id} stroke-dasharray: 5 3"
    for arrow in parent.arrows:
        label = f"|{_mermaid_text([arrow.label])}|" if arrow.label else ""
        yield f"{indent}{arrow.source} {'-.->' if arrow.is_hook else '-->'}{label} {arrow.target}"


def _mermaid_text(lines: list[str]) -> str:
    escaped = (_MERMAID_SPECIAL.sub(lambda match: f"#{ord(match[0])};", line) for line in lines)
    return f'"{"<br/>".join(escaped)}"'


def _dot_lines(parent: Box, indent: str) -> Iterator[str]:
    for box in parent.boxes:
        style = '"rounded,dashed"' if box.is_conditional else "rounded"
        if box.boxes:
            yield f"{indent}subgraph cluster_{box.id} {{"
            yield f"{indent}  label={_dot_text(box.lines)}; style={style};"
            yield from _dot_lines(box, f"{indent}  ")
            yield f"{indent}}}"
        elif not box.lines:
            yield f"{indent}{box.id} [shape=point];"
        else:
            more = f", style={style}" if box.is_conditional else ""
            more += ", peripheries=2" if box.is_loop else ""
            yield f"{indent}{box.id} [label={_dot_text(box.lines)}{more}];"
    # An arrow must end at a node, and Graphviz then cuts it short at the cluster's edge.
    tails = {box.id: _end_of(box, is_last=True) for box in parent.boxes}
    heads = {box.id: _end_of(box, is_last=False) for box in parent.boxes}
    for arrow in parent.arrows:
        tail, head = tails[arrow.source], heads[arrow.target]
        settings = [f"ltail=cluster_{arrow.source}"] if tail != arrow.source else []
        settings += [f"lhead=cluster_{arrow.target}"] if head != arrow.target else []
        settings += [f"label={_dot_text([arrow.label])}"] if arrow.label else []
        settings += ["style=dotted"] if arrow.is_hook else []
        listed = f" [{', '.join(settings)}]" if settings else ""
        yield f"{indent}{tail} -> {head}{listed};"


def _end_of(box: Box, *, is_last: bool) -> str:
    while box.boxes:
        inner = {arrow.source if is_last else arrow.target for arrow in box.arrows}
        ordered = reversed(box.boxes) if is_last else box.boxes
        box = next((each for each in ordered if each.id not in inner), box.boxes[0])
    return box.id


def _dot_text(lines: list[str]) -> str:
    escaped = (
        line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines
    )
    return '"' + "\\n".join(escaped) + '"'
