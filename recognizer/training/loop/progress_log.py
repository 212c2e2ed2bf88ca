"""What a run says of its progress: a bar on a terminal, and otherwise a line now and then."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from recognizer.runtime import ranks
from synthgen.common.console import progress

if TYPE_CHECKING:
    from tqdm import tqdm

logger = logging.getLogger(__name__)

FORECAST_SECONDS = 3.0  # of steps, from which the length of the run is first told
LINE_SECONDS = 30.0
BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class ProgressLog:
    def __init__(self, bar: "tqdm") -> None:
        self._bar = bar
        self._loss = ""
        self._due = FORECAST_SECONDS

    def note_loss(self, loss: float) -> None:
        self._loss = f", loss {loss:.3f}"

    def update(self, step: int, done: float, seconds: float, seconds_left: float) -> None:
        """`done` is the share of the run that is over, and `seconds` the time that this command has spent on steps."""
        self._bar.set_postfix_str(f"step {step}{self._loss}", refresh=False)
        self._bar.update(done - self._bar.n)
        if seconds < self._due or done == 1:
            return
        if self._due == FORECAST_SECONDS:
            logger.info("This will take about %s. Ctrl-C stops it, and the same command resumes.", spoken(seconds_left))
        elif self._bar.disable:
            logger.info("Step %d, %d%% done%s, about %s left.", step, 100 * done, self._loss, spoken(seconds_left))
        self._due = seconds + LINE_SECONDS


@contextmanager
def progress_log(done: float) -> Iterator[ProgressLog]:
    hidden = None if ranks.is_leader() else True
    with progress(desc="Training", total=1.0, initial=done, bar_format=BAR, disable=hidden) as bar:
        yield ProgressLog(bar)


def spoken(seconds: float) -> str:
    """Say a rough length of time."""
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"
