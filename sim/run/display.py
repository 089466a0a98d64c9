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
        self.is_brief = False  # news then only titles the progress bar
        self._news = ""

    def say(self, text: str) -> None:
        self._news = text.partition(":")[0] if self.is_brief else ""
        if not self.is_brief:
            self.out.print(text, soft_wrap=True)

    def warn(self, text: str) -> None:
        self._err.print(text, soft_wrap=True)

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[int], None]]:
        if self.out.quiet or not (self._err.is_terminal or self._err.is_jupyter):
            yield lambda count: None
            return
        from rich import progress

        title = progress.TextColumn("{task.description}", markup=False)
        columns = title, progress.BarColumn(), progress.MofNCompleteColumn(), "fits, ETA"
        with progress.Progress(
            *columns,
            progress.TimeRemainingColumn(),
            console=self._err,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task(self._news, total=total)
            yield lambda count: bar.advance(task, count)


class Failures:
    """Shows a method's first failures of each status as they happen, and its first warning."""

    def __init__(self, study: Study, display: Display) -> None:
        self._labels = {label.trial: label for label in reversed(study.labels)}
        self._display = display
        self._shown: dict[tuple[str, str], set[str]] = {}

    def notice(self, rows: list[Row]) -> None:
        for row in rows:
            if row.message or row.remark:
                message = "; ".join(filter(None, [row.message, row.remark]))
                label, warning = self._labels[row.trial], row.status in SUCCEEDED
                kind = "metric" if row.remark.startswith("the metric") else row.status
                shown = self._shown.setdefault((label.method, kind), set())
                gist = "".join(filter(str.isalpha, message))
                if len(shown) < (1 if warning else SHOWN_PER_METHOD) and gist not in shown:
                    shown.add(gist)
                    kind = "warning" if warning else row.status
                    self._display.warn(f"{kind}: {label} replicate={row.replicate}: {message}")
