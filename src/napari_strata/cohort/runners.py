"""Where sections are analysed. Each runner yields a task with its row as soon as that is known."""

from __future__ import annotations

from asyncio import CancelledError
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor
from time import sleep
from typing import Any

from napari_strata.cohort.section import Row, Task
from napari_strata.core.errors import StrataError, message_of
from napari_strata.core.progress import checkpoint

Work = Callable[[Task], Row]
DIED = "The process that analysed it died, perhaps for lack of memory."
CONNECT_SECONDS = 10  # a live cluster answers at once, so a longer wait only hides a wrong address


def on_this_machine(work: Work, tasks: list[Task]) -> Generator[tuple[Task, Row], None, None]:
    """One at a time on every core, in a process whose death costs that section alone. No port is opened."""
    from loky import get_reusable_executor

    executor = None
    try:
        for task in tasks:
            executor = get_reusable_executor(max_workers=1)
            future = executor.submit(_guarded, work, task)
            _first_done([future])
            yield task, _row_of(future, BrokenExecutor)
    finally:
        if executor is not None:
            executor.shutdown(kill_workers=True)


def on_cluster(work: Work, tasks: list[Task], scheduler: str) -> Generator[tuple[Task, Row], None, None]:
    """Dask gives a dead worker's section to another, and gives up on one that keeps killing them."""
    from distributed import Client, KilledWorker

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StrataError(f"No Dask scheduler answers at {scheduler} ({error}); check its address.") from error
    with client:
        waiting = {client.submit(_guarded, work, task, pure=False): task for task in tasks}
        while waiting:
            future = _first_done(list(waiting))
            yield waiting.pop(future), _row_of(future, KilledWorker)


def _guarded(work: Work, task: Task) -> Row:
    try:
        return work(task)
    except Exception as error:  # whatever is wrong with one section, the others go on
        return {"error": message_of(error)}


def _first_done(futures: list[Any]) -> Any:
    while not (done := [future for future in futures if future.done()]):
        checkpoint()
        sleep(0.05)
    return done[0]


def _row_of(future: Any, death: type[Exception]) -> Row:
    try:
        return dict(future.result())
    except (Exception, CancelledError) as error:
        return {"error": DIED if isinstance(error, death) else message_of(error)}
