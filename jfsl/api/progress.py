"""Progress on standard error."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

_SECONDS_BETWEEN_LINES = 15


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class _Pace:
    """The rate since the first report, which leaves out the time to compile."""

    def __init__(self, total: int, done: int, unit: str) -> None:
        self.total, self.done, self.unit = total, done, unit
        self.first: tuple[float, int] | None = None

    def advance(self, count: int) -> str:
        self.done += count
        self.first = self.first or (time.monotonic(), self.done)
        seconds, done = time.monotonic() - self.first[0], self.done - self.first[1]
        text = f"{self.done:,}/{self.total:,} {self.unit}"
        if not (done and seconds):
            return text
        left = timedelta(seconds=round((self.total - self.done) * seconds / done))
        return f"{text}, {done / seconds:,.1f}/s, {left} left"


@contextlib.contextmanager
def bar(shown: bool, title: str, total: int, unit: str, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount done. A terminal gets a bar, and a log a line now and then."""
    pace, last_line = _Pace(total, done, unit), time.monotonic()

    def write_line(count: int) -> None:
        nonlocal last_line
        text = pace.advance(count)
        if shown and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            say(f"{title}: {text}")
            last_line = time.monotonic()

    if not (shown and sys.stderr.isatty()):
        yield write_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(24), TextColumn("{task.fields[pace]}")
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task(title, total=total, completed=done, pace="compiling")
        yield lambda count: display.update(task, advance=count, pace=pace.advance(count))
