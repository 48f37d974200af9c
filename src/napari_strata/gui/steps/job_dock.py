"""What every dock shares: the section it works on, one job at a time, progress, Cancel and messages."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QPushButton, QSizePolicy, QVBoxLayout, QWidget

from napari_strata.core.errors import Ambiguous, message_of
from napari_strata.gui.canvas.placement import keep_placements
from napari_strata.gui.canvas.presenter import presenter_of
from napari_strata.gui.controls.basic import MAIN_BUTTON, button, label, save_path, timer, warn_in
from napari_strata.gui.controls.jobs import Job, Jobs
from napari_strata.gui.controls.layout import SPACING, Column, row, scrolling
from napari_strata.gui.controls.progress import Progress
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
    """A subclass calls `finish_building`, and overrides `run`.

    `refresh`, `forget`, `on_shown` and `on_selected` reach every control in the dock that has a method of that name.
    """

    def __init__(self, viewer: ViewerModel, run_text: str = "", run_tooltip: str = "") -> None:
        """Without ``run_text`` there is no main button."""
        super().__init__()
        self.viewer, self.presenter = viewer, presenter_of(viewer)
        self.workspace = self.presenter.workspace
        self.section: OpenSection | None = None  # the workspace's active one
        self.starters: list[QWidget] = []  # the other controls that start the main job
        self._waiting: dict[OpenSection, Callable[[], object]] = {}  # results to show when their section is active
        self._jobs = Jobs()
        self._main_job: Job | None = None
        self._controls: list[QWidget] = []
        self._is_stale, self._noun = False, "spots"

        self.message = label("message")
        self.run_button = button(run_text, "run", run_tooltip, self.run)
        self.run_button.setStyleSheet(MAIN_BUTTON)
        self.run_button.setMinimumHeight(28)
        self._progress = Progress()
        self._working = row(
            self._progress,
            button("Cancel", "cancel", "Stop the job. The section stays as it was.", self.cancel),
            stretching=0,
        )
        self._footer = [self.message, self._working, *([self.run_button] if run_text else [])]
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(6, 2, 6, 4)
        self._layout.setSpacing(SPACING)
        self.setMinimumWidth(400)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        self._refresh_soon = timer(self, 30, self._on_changed)  # after the canvas, which matters more
        jobs = self._jobs
        self.destroyed.connect(lambda: list(map(Job.abandon, jobs)))
        self.workspace.changed.connect(self._on_workspace)
        self.presenter.failed.connect(self.say_why)

    def sizeHint(self) -> QSize:
        return QSize(430, 640)

    def run(self) -> None:
        """The main button's job."""
        raise NotImplementedError

    def refresh(self, data: AnnData) -> None:
        """Bring the controls up to date with the section, once it is loaded and whenever it changes."""
        self._tell("refresh", data)

    def forget(self) -> None:
        """Clear whatever belongs to the section that the dock worked on until now."""
        self._tell("forget")

    def on_shown(self) -> None:
        """The canvas shows something else."""
        self._tell("on_shown")

    def on_selected(self) -> None:
        """Other spots are selected."""
        self._tell("on_selected")

    def add_to_header(self, *parts: QWidget) -> None:
        for part in parts:
            self._layout.addWidget(part)

    def finish_building(self, *parts: QWidget, stretching: QWidget | None = None, scrolls: bool = True) -> None:
        self._layout.addWidget(scrolling(Column(*parts, stretching=stretching)) if scrolls else parts[0], stretch=1)
        for part in self._footer:
            self._layout.addWidget(part)
        self._controls = [each for each in self.findChildren(QWidget) if getattr(each, "_dock", None) is self]
        self._show_busy(False)
        self.message.hide()
        self._work_on(self.workspace.active)

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs) or self._refresh_soon.isActive()

    @property
    def said(self) -> str:
        return str(self.message.text())

    def say(self, text: str, *, error: bool = False) -> None:
        warn_in(self.message, text, is_error=error)

    def say_why(self, error: Exception) -> None:
        self.say(message_of(error), error=True)

    def say_written(self, path: str) -> None:
        self.say(f"Saved {Path(path).name}.")

    def forgive(self) -> None:
        """Clear an error about what was asked for before."""
        if self.message.property("is_error"):
            self.say("")

    def worded(self, text: str) -> str:
        """A text of Strata's own, with "cells" or "bins" for "spots" where the section has those."""
        return re.sub(
            r"\b([Ss])pot(?=s?\b)", lambda found: self._noun[:-1] if found[1] == "s" else self._noun[:-1].title(), text
        )

    def launch(
        self, work: Callable[[], T], done: Callable[[T], object], prepare: Prepare = None, name: str = ""
    ) -> Job:
        """Run a small job beside the main one. The next of its name overtakes it, as does a change of section."""
        return self._jobs.start(name, work, done, self.say_why, prepare)

    def drop(self, name: str) -> None:
        self._jobs.drop(name)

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
        self._progress.start()
        self._on_progress("Starting", 0, 0)
        return job

    def edit(self, work: Callable[[AnnData], T], done: Callable[[T], object], prepare: Prepare = None) -> Job | None:
        """Run work on a draft of the section, and on success write what it changed into the section."""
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

        return self.start(on_draft, commit, prepare)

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
            self.launch(lambda: write_table(table, path), lambda _: self.say_written(path))

    def showEvent(self, event: QEvent | None) -> None:
        if self._is_stale:
            self._on_changed()
        super().showEvent(event)

    def changeEvent(self, event: QEvent | None) -> None:
        if event is not None and event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.cancel()  # how napari closes a dock
        super().changeEvent(event)

    def _tell(self, method: str, *arguments: object) -> None:
        for control in self._controls:
            if hasattr(control, method):
                getattr(control, method)(*arguments)

    def _on_finished(self) -> None:
        self._main_job = None
        self._show_busy(False)
        self._refresh_later()  # some controls wait for the job to end

    def _on_progress(self, stage: str, done: int, total: int) -> None:
        self.say(self.worded(f"{stage}: {done:,} of {total:,}" if total else f"{stage}…"))
        self._progress.advance(stage, done, total)

    def _show_busy(self, busy: bool) -> None:
        self.run_button.setEnabled(not busy)
        self._working.setVisible(busy)
        for control in self.starters:
            control.setEnabled(not busy)

    def _on_workspace(self) -> None:
        self._waiting = {section: show for section, show in self._waiting.items() if section in self.workspace.sections}
        if self.workspace.active is not self.section:
            self._work_on(self.workspace.active)

    def _work_on(self, section: OpenSection | None) -> None:
        if self.section is not None:
            for signal, slot in self._slots(self.section):
                signal.disconnect(slot)
        is_still_open = self.section in self.workspace.sections
        for job in self._jobs.copy():
            if job is not self._main_job or not is_still_open:
                job.cancel()
        self.section = section
        self.say("")
        self.forget()
        self.on_shown()
        self.on_selected()
        if section is not None:
            for signal, slot in self._slots(section):
                signal.connect(slot)
            if section.is_loaded:
                self._on_changed()
                self._waiting.pop(section, lambda: None)()

    def _slots(self, section: OpenSection) -> list[tuple[Any, Callable[[], None]]]:
        return [
            (section.changed, self._refresh_later),
            (section.shown, self.on_shown),
            (section.selected, self.on_selected),
        ]

    def _refresh_later(self) -> None:
        self._refresh_soon.start()

    def _on_changed(self) -> None:
        """A page that does not show waits until it does, since its tables may take seconds to fill."""
        self._refresh_soon.stop()
        self._is_stale = self.isHidden() and self.parent() is not None
        if self.section is not None and self.section.is_loaded and not self._is_stale:
            self._reword_tooltips(self.section.scene.noun)
            self.refresh(self.section.data)

    def _reword_tooltips(self, noun: str) -> None:
        if noun != self._noun:
            self._noun = noun
            for control in self.findChildren(QWidget):
                control.setProperty("tooltip", control.property("tooltip") or control.toolTip())
                control.setToolTip(self.worded(control.property("tooltip")))
