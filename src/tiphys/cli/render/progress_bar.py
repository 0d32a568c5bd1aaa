"""A bar that shows how far a command has come through many workflows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_BAR_FROM = 20  # Fewer are over too soon for one.


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yields a function of what is being done, how many are done, and of how many."""
    if not sys.stderr.isatty():
        yield lambda doing, done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task("", total=None)

    def advance(doing: str, done: int, total: int | None) -> None:
        bar.update(task, description=doing, completed=done, total=total)
        if (total or done) >= _BAR_FROM:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
