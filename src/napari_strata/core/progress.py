"""Progress and cancellation, shared by the API, the command line and the docks.

Long work calls `track`, `checkpoint` and `publish`. Whoever started it listens through a `Monitor`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextvars import ContextVar
from threading import Event
from typing import Any, NamedTuple, Self, TypeVar

T = TypeVar("T")

_monitor: ContextVar[Monitor | None] = ContextVar("strata_monitor", default=None)


class Cancelled(Exception):  # noqa: N818 - not an error: the user asked for it
    """The work was stopped by `Monitor.cancel`."""


class Monitor:
    """Follows, and can cancel, the Strata calls made inside its ``with`` block.

    Parameters
    ----------
    on_progress
        Called with the stage, the steps done and their total.
    on_partial
        Called with results that are ready early, such as one row of a ranking.

    Examples
    --------
    >>> stages = []
    >>> with strata.Monitor(lambda stage, done, total: stages.append(stage)):
    ...     section = strata.simulate_section(n_spots=200)
    >>> "Simulating" in stages
    True
    """

    def __init__(
        self,
        on_progress: Callable[[str, int, int], object] = lambda *_: None,
        on_partial: Callable[[Any], object] = lambda _: None,
    ) -> None:
        self.on_progress = on_progress
        self.on_partial = on_partial
        self.cancelled = Event()

    def cancel(self) -> None:
        """From any thread. The call that is running raises `Cancelled` at its next step."""
        self.cancelled.set()

    def __enter__(self) -> Self:
        self._token = _monitor.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _monitor.reset(self._token)


def checkpoint() -> None:
    """Raise `Cancelled` if the work is no longer wanted."""
    if (monitor := _monitor.get()) and monitor.cancelled.is_set():
        raise Cancelled


def report(stage: str, done: int = 0, total: int = 0) -> None:
    """Say what is being done. A total of 0 means that its length is unknown."""
    checkpoint()
    if monitor := _monitor.get():
        monitor.on_progress(stage, done, total)


def publish(partial: object) -> None:
    if monitor := _monitor.get():
        monitor.on_partial(partial)


def track(items: Iterable[T], stage: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, reporting each as a step of the stage."""
    if total is None:
        total = len(items) if isinstance(items, Collection) else 0
    report(stage, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        report(stage, done, total)


class Loss(NamedTuple):
    """A point on a training curve, published as a partial result."""

    stage: str
    step: int
    value: float
