"""What a run says while it works: news on standard output, trouble on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from sim.status import SUCCEEDED
from sim.study import Row, Study

SHOWN_PER_METHOD = 3


class Display:
    def __init__(self, quiet: bool = False) -> None:
        self.out = Console(markup=False, highlight=False, emoji=False, quiet=quiet)
        self._err = Console(markup=False, highlight=False, emoji=False, stderr=True)

    def say(self, text: str) -> None:
        self.out.print(text, soft_wrap=True)

    def warn(self, text: str) -> None:
        self._err.print(text, soft_wrap=True)

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[int], None]]:
        if self.out.quiet or not (self._err.is_terminal or self._err.is_jupyter):
            yield lambda count: None
            return
        from rich import progress

        columns = progress.BarColumn(), progress.MofNCompleteColumn(), "fits, ETA"
        with progress.Progress(
            *columns,
            progress.TimeRemainingColumn(),
            console=self._err,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task("", total=total)
            yield lambda count: bar.advance(task, count)


class Failures:
    """Shows a method's first failures of each status as they happen, and its first warning."""

    def __init__(self, study: Study, display: Display) -> None:
        self._labels = {label.trial: label for label in reversed(study.labels)}
        self._display = display
        self._shown: dict[tuple[str, str], set[str]] = {}

    def notice(self, rows: list[Row]) -> None:
        for row in rows:
            if row.message:
                label, warning = self._labels[row.trial], row.status in SUCCEEDED
                shown = self._shown.setdefault((label.method, row.status), set())
                gist = "".join(filter(str.isalpha, row.message))
                if len(shown) < (1 if warning else SHOWN_PER_METHOD) and gist not in shown:
                    shown.add(gist)
                    kind = "warning" if warning else row.status
                    self._display.warn(f"{kind}: {label} replicate={row.replicate}: {row.message}")
