"""The live tree that a terminal shows while workflows run."""

import asyncio
import time
from collections.abc import Callable, Collection
from itertools import islice
from typing import TYPE_CHECKING, TextIO

from tiphys.cli.render import text
from tiphys.cli.render.progress import Progress
from tiphys.cli.render.tree import Row, Tree
from tiphys.cli.render.workflow import MARKS, Style, status_of, step_lines
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, Phase

if TYPE_CHECKING:
    from rich.live import Live

_FRAME_SECONDS = 0.1
_LAYOUT_SHARE = 0.05  # Of the time, so that a large workflow's tree is laid out less often.
_BAR_WIDTH = 24
# Ever tighter layouts: how many members a group shows, and whether what succeeded is closed.
_FOLDS = ((20, False), (8, False), (8, True), (4, True), (2, True), (1, True))


class LiveProgress(Progress):
    def __init__(self, stream: TextIO, shown: Callable[[Node], bool] | None = None) -> None:
        super().__init__(stream)
        self._shown = shown
        self._colour = text.wants_colour(stream)
        # Only read, between the controller's turns, and only while it drives them.
        self._workflows: dict[str, Workflow] = {}
        self._trees: dict[str, list[str]] = {}
        self._next_layout = 0.0
        self._live: Live | None = None
        # A workflow that ends before the first frame is spared the import of rich.
        self._timer = asyncio.get_running_loop().call_later(_FRAME_SECONDS, self._draw)

    def loaded(self, workflow: Workflow) -> None:
        self._workflows[workflow.metadata.uid] = workflow

    def saved(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        self.loaded(workflow)

    def left(self, workflow: ObjectMeta) -> None:
        self._workflows.pop(workflow.uid, None)

    def say(self, message: str) -> None:
        if self._live is None:
            super().say(message)
        else:
            self._live.console.out(message, highlight=False)

    def close(self) -> None:
        self._timer.cancel()
        if self._live is not None:
            self._live.stop()
            self._live = None

    def _draw(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        if self._live is None:
            console = Console(file=self._stream)
            self._live = Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        frame = "\n".join(self._lines(self._live.console.height - 2))
        self._live.update(Text.from_ansi(frame, no_wrap=True, overflow="ellipsis"), refresh=True)
        self._timer = asyncio.get_running_loop().call_later(_FRAME_SECONDS, self._draw)

    def _lines(self, height: int) -> list[str]:
        visible = dict(islice(self._workflows.items(), max(height, 0)))
        if (began := time.monotonic()) >= self._next_layout:
            room = height // max(len(self._workflows), 1) - 2
            self._trees = {uid: self._tree(each, room) for uid, each in visible.items()}
            self._next_layout = began + (time.monotonic() - began) / _LAYOUT_SHARE
        lines = []
        for uid, workflow in visible.items():
            lines += [self._headline(workflow), *self._trees.get(uid, ())]
        return lines[:height]

    def _headline(self, workflow: Workflow) -> str:
        status = workflow.status
        state = status_of(workflow) if len(status.nodes) < 1000 else status.phase
        if workflow.spec.shutdown and status.phase == Phase.RUNNING:
            state = "Stopping" if workflow.spec.shutdown == "Stop" else "Terminating"
        done, _, total = (status.progress or "0/0").partition("/")
        share = int(done) / int(total) if done.isdecimal() and total.strip("0").isdecimal() else 0
        filled = int(min(share, 1) * _BAR_WIDTH)
        minutes, seconds = divmod(int(text.elapsed(status.started_at, status.finished_at)), 60)
        pieces = (
            (f"{text.printable(workflow.metadata.name)}  ", "bold"),
            (f"{state}  ", MARKS.get(status.phase, MARKS[Phase.PENDING])[1]),
            ("━" * filled, "green"),
            ("─" * (_BAR_WIDTH - filled), "dim"),
            (text.printable(f"  {done}/{total}  {minutes}:{seconds:02}  {status.message}"), ""),
        )
        return "".join(
            text.coloured(piece, colour if self._colour else "") for piece, colour in pieces
        )

    def _tree(self, workflow: Workflow, room: int) -> list[str]:
        if room < 2 or not workflow.status.nodes:
            return []
        tree = Tree(workflow)
        for fold_at, fold_succeeded in _FOLDS:
            found = tree.rows(shown=self._shown, fold_at=fold_at, fold_succeeded=fold_succeeded)
            rows = list(islice(found, room + 1))
            if len(rows) <= room:
                break
        else:
            rows[room - 1 :] = [Row(" ", None, "more than fits")]
        return step_lines(workflow, rows, "live", Style(colour=self._colour, fold_at=fold_at))
