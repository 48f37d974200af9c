"""Runs work off the main thread and brings its news back as Qt signals.

napari's generator workers are not used: a RuntimeError inside one, such as torch's out-of-memory
error, ends it without any signal.
"""

from __future__ import annotations

import gc
import logging
import sys
from collections.abc import Callable
from threading import Thread
from time import monotonic
from typing import Any, TypeVar, cast

from napari.utils.notifications import show_warning
from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal, Slot
from qtpy.QtWidgets import QApplication, QProgressDialog

from napari_strata.core.errors import StrataError
from napari_strata.core.notes import hearing_notes
from napari_strata.core.progress import Cancelled, Monitor
from napari_strata.gui.workspace.open_section import inert

T = TypeVar("T")
REPORT_SECONDS = 0.3  # looks alive without flooding the event loop


class Job(QObject):
    """Ends with ``returned`` or ``failed``, then ``finished``. Once cancelled it emits ``finished`` and no more.

    ``prepare`` turns a published partial result into what ``partial`` carries, still on the worker; None drops it.
    """

    progressed = Signal(str, int, int)
    partial = Signal(object)
    noted = Signal(str)
    returned = Signal(object)
    failed = Signal(object)
    finished = Signal()
    _news = Signal(str, object)

    def __init__(self, work: Callable[[], Any], prepare: Callable[[Any], Any] | None = None) -> None:
        super().__init__()
        self._work, self._prepare = work, prepare
        self._monitor = Monitor(self._send_progress, self._send_partial)
        self._reported = 0.0
        self._thread = Thread(target=self._run, name="strata-job")
        self._news.connect(self._deliver)
        self.noted.connect(lambda text: show_warning(inert(text)))
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.cancel)

    def start(self) -> None:
        _running.begin(self)
        QTimer.singleShot(0, self._thread.start)  # once the caller has set things up

    def abandon(self) -> None:
        """Cancel without a signal, for when nothing is left to hear one."""
        self._monitor.cancel()

    def cancel(self) -> None:
        """The worker stops at its next checkpoint; nobody waits for that."""
        if not self._monitor.cancelled.is_set():
            self._monitor.cancel()
            self.finished.emit()

    def _run(self) -> None:
        try:
            with self._monitor, hearing_notes(lambda text: self._send("noted", text)):
                self._send("returned", self._work())
        except Cancelled:
            pass
        except Exception as error:
            if not isinstance(error, StrataError):
                logging.getLogger(__name__).exception("A Strata job failed")
            self._send("failed", error)
        self._send("finished")

    def _send_progress(self, stage: str, done: int, total: int) -> None:
        """Not too often: each report repaints the window, which takes a core from the work."""
        if not done or monotonic() - self._reported > REPORT_SECONDS:
            self._reported = monotonic()
            self._send("progressed", stage, done, total)

    def _send_partial(self, result: Any) -> None:
        if self._prepare is not None and (prepared := self._prepare(result)) is not None:
            self._send("partial", prepared)

    def _send(self, signal: str, *arguments: Any) -> None:
        self._news.emit(signal, arguments)

    @Slot(str, object)
    def _deliver(self, signal: str, arguments: tuple[Any, ...]) -> None:
        if signal == "finished":
            self.cancel()
            _running.end(self)
        elif not self._monitor.cancelled.is_set():
            getattr(self, signal).emit(*arguments)


class Jobs(dict[Job, str]):
    """One owner's jobs, with their names. The next of a name overtakes the last."""

    def start(
        self,
        name: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object],
        prepare: Callable[[Any], Any] | None = None,
    ) -> Job:
        if name:
            self.drop(name)
        self[job := Job(work, prepare)] = name
        job.returned.connect(done)
        job.failed.connect(failed)
        job.finished.connect(lambda: self.pop(job))
        job.start()
        return job

    def drop(self, name: str) -> None:
        for job in [job for job, given in self.items() if given == name]:
            job.cancel()


class _Running:
    """Keeps jobs alive after their docks have closed, and the window responsive while there are any.

    A full garbage collection stops every thread for 200 ms in napari, and could destroy Qt objects on a
    worker, so it waits until things are quiet. Workers also hand over the GIL sooner.
    """

    QUIET_MS = 1000  # long enough to span the gap between one job and the next

    def __init__(self) -> None:
        self._jobs: set[Job] = set()
        self._usual: tuple[tuple[int, ...], float] | None = None

    def begin(self, job: Job) -> None:
        self._jobs.add(job)
        if self._usual is None:
            self._usual = gc.get_threshold(), sys.getswitchinterval()
            gc.set_threshold(*gc.get_threshold()[:2], 1_000_000)
            sys.setswitchinterval(0.0005)

    def end(self, job: Job) -> None:
        self._jobs.discard(job)
        QTimer.singleShot(self.QUIET_MS, self._restore)

    def _restore(self) -> None:
        if not self._jobs and self._usual is not None:
            gc.set_threshold(*self._usual[0])
            sys.setswitchinterval(self._usual[1])
            self._usual = None


_running = _Running()


def wait_for(work: Callable[[], T], text: str) -> T:
    """For napari's readers and samples, which must return layers: the window lives on while the work runs."""
    if QApplication.instance() is None:
        return work()
    dialog = QProgressDialog(text, "Cancel", 0, 0, QApplication.activeWindow())
    outcomes: list[Any] = [StrataError(f"{text} was cancelled.")]
    job = Job(work)
    job.returned.connect(outcomes.append)
    job.failed.connect(outcomes.append)
    job.finished.connect(dialog.accept)
    job.start()
    dialog.exec()
    job.cancel()
    dialog.deleteLater()
    if isinstance(outcomes[-1], Exception):
        raise outcomes[-1]
    return cast(T, outcomes[-1])
