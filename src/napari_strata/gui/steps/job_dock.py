"""What every dock shares: the section it works on, one job at a time, progress, Cancel and messages."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QFrame, QProgressBar, QPushButton, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from napari_strata.core.errors import Ambiguous, message_of
from napari_strata.gui.canvas import layers, spots
from napari_strata.gui.canvas.follower import workspace_of
from napari_strata.gui.canvas.placement import keep_placements
from napari_strata.gui.controls.basic import ALARM, Choice, Column, button, label, row, save_path, timer
from napari_strata.gui.controls.closing import guard_closing
from napari_strata.gui.controls.jobs import Job
from napari_strata.gui.controls.questions import answer
from napari_strata.gui.workspace.history import Draft
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.io.writing import write_table

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

T = TypeVar("T")
Prepare = Callable[[Any], Any] | None

NO_SECTION = "Open a section first: drop it on the window, or use File > Open Sample > Strata."


class JobDock(QWidget):
    """A subclass calls `finish_building`, and overrides `run`, `refresh` and `forget`."""

    def __init__(self, viewer: ViewerModel, run_text: str, run_tooltip: str) -> None:
        super().__init__()
        self.viewer, self.workspace = viewer, workspace_of(viewer)
        self.section: OpenSection | None = None  # the workspace's active one
        self._waiting: dict[OpenSection, Callable[[], object]] = {}  # results to show when their section is active
        self._jobs: list[Job] = []
        self._main_job: Job | None = None
        self._view_job: Job | None = None
        self.starters: list[QWidget] = []  # the other controls that start the main job

        self._chooser = Choice("section", "The section that the canvas shows and every dock works on.")
        self._chooser.activated.connect(lambda index: self.workspace.activate(self.workspace.sections[index]))
        self.unsaved = label("unsaved")
        self._chooser_row = row("Section", self._chooser, self.unsaved)
        self.run_button = button(run_text, "run", run_tooltip, self.run)
        self._cancel = button("Cancel", "cancel", "Stop the job. The section stays as it was.", self.cancel)
        self._progress = QProgressBar()
        self._progress.setToolTip("How far the current step has come.")
        self._progress.setTextVisible(False)
        self._progress.setMaximumHeight(8)
        self.message = label("message")

        scroll = self._scroll = QScrollArea()
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        layout = QVBoxLayout(self)
        self.footer = QVBoxLayout()
        layout.addWidget(self._chooser_row)
        layout.addWidget(scroll, stretch=1)
        layout.addLayout(self.footer)
        for part in (self.message, self._progress, row(self.run_button, self._cancel)):
            layout.addWidget(part)
        self.setMinimumWidth(380)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self._show_busy(False)

        self._load_soon = timer(self, 30, self._load)  # after the first picture, which it would slow down
        self._refresh_soon = timer(self, 100, self._on_changed)
        jobs = self._jobs
        self.destroyed.connect(lambda: list(map(Job.abandon, jobs)))
        self.workspace.changed.connect(self._on_workspace)

    def sizeHint(self) -> QSize:
        return QSize(440, 640)

    def run(self) -> None:
        """The main button's job."""
        raise NotImplementedError

    def refresh(self, data: AnnData) -> None:
        """Bring the controls up to date with the section, once it is loaded and whenever it changes."""

    def forget(self) -> None:
        """Clear whatever belongs to the section that the dock worked on until now."""

    def on_loaded(self) -> None:
        """The section's AnnData has arrived."""
        self._on_changed()

    def on_shown(self) -> None:
        """The section shows another colouring."""

    def on_selected(self) -> None:
        """Other spots are selected."""

    def finish_building(self, *parts: QWidget, stretching: QWidget | None = None) -> None:
        self._scroll.setWidget(Column(*parts, stretching=stretching))
        self.forget()
        self.on_shown()
        self._on_workspace()

    def say(self, text: str, *, error: bool = False) -> None:
        self.message.setText(text)
        self.message.setStyleSheet(ALARM if error else "")

    def launch(self, work: Callable[[], T], done: Callable[[T], object], prepare: Prepare = None) -> Job:
        """Run a small job beside the main one. Its result is dropped if the dock leaves the section."""
        job, jobs = Job(work, prepare), self._jobs
        jobs.append(job)
        job.returned.connect(done)
        job.failed.connect(self._on_failed)
        job.finished.connect(lambda: jobs.remove(job))
        job.start()
        return job

    def view(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Prepare something to look at. Whatever is asked for next overtakes it."""
        self.drop_view()
        self._view_job = self.launch(work, done)

    def drop_view(self) -> None:
        if self._view_job is not None:
            self._view_job.cancel()

    def start(self, work: Callable[[], T], done: Callable[[T], object], prepare: Prepare = None) -> Job:
        """Run the dock's main job, with progress and Cancel."""
        self.cancel()  # a job that starts the next one from its result is over

        def finish(result: T) -> None:
            self.say("")
            done(result)

        job = self._main_job = self.launch(work, finish, prepare)
        job.progressed.connect(self._on_progress)
        job.finished.connect(self._on_finished)
        self._show_busy(True)
        self._on_progress("Starting", 0, 0)
        return job

    def edit(
        self, work: Callable[[AnnData], T], done: Callable[[T], object], prepare: Prepare = None, shows: str = ""
    ) -> Job | None:
        """Run work on a draft of the section, and on success write what it changed into the section.

        ``shows`` is the role of the layer that will show the result. It is made now, while the cores are
        idle, because making it and first drawing it in one go would stall the window.
        """
        section = self.section
        if section is None:
            self.say(NO_SECTION, error=True)
            return None

        keep_placements(self.viewer, section)

        def on_draft() -> tuple[Draft, T]:
            draft = section.draft()
            return draft, work(draft.data)

        def commit(outcome: tuple[Draft, T]) -> None:
            section.commit(outcome[0])
            self._show_result(section, lambda: done(outcome[1]))

        job = self.start(on_draft, commit, prepare)
        if shows and section.is_loaded:
            viewer, window = self.viewer, self.window()
            window.setUpdatesEnabled(False)  # repainting for the new layer takes as long again, so it waits a moment
            reserved = spots.overlay(viewer, section, shows, np.empty((0, 2)) if shows == layers.CELLS else None)
            timer(window, 15, lambda: window.setUpdatesEnabled(True)).start()
            job.finished.connect(lambda: spots.discard_if_unused(viewer, reserved))
        return job

    def read(self, work: Callable[[AnnData], T], done: Callable[[T], object]) -> Job | None:
        """Run work that changes nothing in the section."""
        if (section := self.section) is None:
            self.say(NO_SECTION, error=True)
            return None
        keep_placements(self.viewer, section)
        return self.start(
            lambda: work(section.draft().data), lambda result: self._show_result(section, lambda: done(result))
        )

    def follow(self, job: Job, show: Callable[[Any], object]) -> None:
        """Show the job's partial results, for as long as its section is the active one."""
        section = self.section
        job.partial.connect(lambda result: self.section is section and show(result))

    def _show_result(self, section: OpenSection, show: Callable[[], object]) -> None:
        """This dock catches up at once, and the others after the result has been drawn."""
        if section is self.section:
            self._on_changed()
            show()
        else:
            self._waiting[section] = show
            self.say(f"Finished on {section.name}. Choose that section to see the result.")

    def asking(self, job: Job | None, again: Callable[[dict[str, Any]], object]) -> None:
        """If the job finds its files ambiguous, ask the user and go again with the answer."""

        def ask(error: Exception) -> None:
            if isinstance(error, Ambiguous) and (given := answer(error)):
                again(given)

        if job is not None:
            job.failed.connect(ask)

    def cancel(self) -> None:
        if self._main_job is not None:
            self._main_job.cancel()
            self.say("Cancelled.")

    def export_button(self, name: str, what: str, stem: str, table: Callable[[], pd.DataFrame]) -> QPushButton:
        return button("Export…", name, f"Save {what} as CSV.", lambda: self.export(table(), stem))

    def export(self, table: pd.DataFrame, name: str) -> None:
        if path := save_path(self, f"{name}.csv", "CSV (*.csv)"):
            self.launch(lambda: write_table(table, path), lambda _: self.say(f"Wrote {path}."))

    def showEvent(self, event: QEvent | None) -> None:
        guard_closing(self, self.workspace)
        super().showEvent(event)

    def changeEvent(self, event: QEvent | None) -> None:
        if event is not None and event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.cancel()  # how napari closes a dock
        super().changeEvent(event)

    def _on_failed(self, error: Exception) -> None:
        self.say(message_of(error), error=True)

    def _on_finished(self) -> None:
        self._main_job = None
        self._show_busy(False)

    def _on_progress(self, stage: str, done: int, total: int) -> None:
        self.say(f"{stage}: {done:,} of {total:,}" if total else f"{stage}…")
        self._progress.setRange(0, total or 1)
        self._progress.setValue(done)

    def _show_busy(self, busy: bool) -> None:
        self.run_button.setEnabled(not busy)
        self._cancel.setEnabled(busy)
        self._progress.setVisible(busy)
        for control in self.starters:
            control.setEnabled(not busy)

    def _on_workspace(self) -> None:
        sections, active = self.workspace.sections, self.workspace.active
        self._waiting = {section: show for section, show in self._waiting.items() if section in sections}
        self._chooser.offer([section.name for section in sections])
        self._chooser.setCurrentIndex(-1 if active is None else sections.index(active))
        self._chooser_row.setVisible(bool(sections))
        self._work_on(active)

    def _work_on(self, section: OpenSection | None) -> None:
        if section is self.section:
            return
        if self.section is not None:
            for signal, slot in self._slots(self.section):
                signal.disconnect(slot)
        is_still_open = self.section in self.workspace.sections
        for job in self._jobs.copy():
            if job is not self._main_job or not is_still_open:
                job.cancel()
        self.section = section
        self.say("")
        self.unsaved.setText("")
        self.forget()
        self.on_shown()
        if section is not None:
            for signal, slot in self._slots(section):
                signal.connect(slot)
            if section.is_loaded:
                self._on_changed()
                self._waiting.pop(section, lambda: None)()
            else:
                self._load_soon.start()

    def _slots(self, section: OpenSection) -> list[tuple[Any, Callable[[], None]]]:
        return [
            (section.changed, self._refresh_later),
            (section.shown, self.on_shown),
            (section.selected, self.on_selected),
        ]

    def _load(self) -> None:
        if (section := self.section) is not None:
            self.launch(lambda: section.data, lambda _: self.on_loaded())

    def _refresh_later(self) -> None:
        self._refresh_soon.start()

    def _on_changed(self) -> None:
        self._refresh_soon.stop()
        self.unsaved.setText("Unsaved changes" if self.section is not None and self.section.is_unsaved else "")
        if self.section is not None and self.section.is_loaded:
            self.refresh(self.section.data)
