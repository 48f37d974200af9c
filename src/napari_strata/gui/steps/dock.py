"""What every dock can do to the picture: colour it, select in it, and correct the labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QEvent, Signal
from qtpy.QtWidgets import QOpenGLWidget, QStackedWidget

from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import column_or_empty, labelling_of, labellings
from napari_strata.gui.canvas.annotations import Annotations
from napari_strata.gui.canvas.selecting import selecting_of
from napari_strata.gui.controls.closing import guard_closing
from napari_strata.gui.controls.jobs import Job
from napari_strata.gui.controls.layout import main_window_of
from napari_strata.gui.steps.dropping import join_what_is_dropped
from napari_strata.gui.steps.job_dock import NO_SECTION, JobDock
from napari_strata.gui.workspace.display import Item
from napari_strata.io.scene import Scene, scene_of
from napari_strata.report.colouring import Subject

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = ["NO_SECTION", "Dock"]


class Dock(JobDock):
    leads_to = Signal(str)  # the name of another step
    needs_attention = Signal()  # it has found something that spoils every other step

    def lead_to(self, step: str) -> None:
        """The Strata dock turns to it, and a step that stands alone opens it as another dock."""
        if isinstance(self.parentWidget(), QStackedWidget):
            self.leads_to.emit(step)
        else:
            self.viewer.window.add_plugin_dock_widget("napari-strata", step, tabify=True)[0].raise_()

    def colour_by(self, *items: Item) -> None:
        """One panel for each. Unless the active labelling is among them, the first that is becomes the active one."""
        if (section := self.section) is None:
            return
        self.forgive()
        labels = [each for each in items if isinstance(each, Subject) and each.kind == "labels"]
        if labels and section.active_labels not in labels:
            section.activate_labelling(labels[0].name)
        self.presenter.colour_by(*items, failed=self.say_why)

    def restyle(self, **changes: Any) -> None:
        """Change these fields of the `Look`."""
        self.presenter.restyle(**changes)

    def show_gene(self, gene: str) -> None:
        self.colour_by(Subject("gene", gene))

    def show_labelling(self, key: str | None = None) -> None:
        """With its corrections; by default the active one."""
        if (section := self.section) is not None and section.is_loaded:
            section.activate_labelling(key or section.labelling.key)
            if self.active_key():
                self.colour_by(section.active_labels)

    def reveal_labelling(self, key: str | None = None) -> None:
        """Show it, unless it can be seen already in a panel or as outlines."""
        if (section := self.section) is not None and section.is_loaded:
            section.activate_labelling(key or section.labelling.key)
            if section.active_labels not in section.view.items and not section.view.look.outlined:
                self.show_labelling()

    def active_key(self) -> str | None:
        """The active labelling, as ``key=``; None if it has no labels yet."""
        section = self.section
        if section is None or not section.is_loaded or not section.labelling.is_in(section.data):
            return None
        return section.labelling.shown_key(section.data)

    def label_names(self) -> list[str]:
        """Those of the active labelling."""
        key = self.active_key()
        return list(column_or_empty(self.section.data, key).categories) if self.section and key else []

    def labels_key(self) -> str | None:
        """For a tool that needs labels: if the active labelling has none, the first that has some takes its place."""
        section = self.section
        if section and section.is_loaded and not self.active_key() and (others := labellings(section.data)):
            section.activate_labelling(others[0].key)
        return self.active_key()

    def select(self, spots: np.ndarray | None) -> None:
        self.presenter.select(spots)

    def correct(self, change: Callable[[AnnData, str], object], key: str | None = None) -> bool:
        """Correct a labelling, by default the active one, whose key ``change`` gets. Returns whether it worked.

        It is done at once, even while a job runs.
        """
        section = self.section
        if section is None or not section.is_loaded:
            self.say(NO_SECTION, error=True)
            return False
        key = labelling_of(section.data, key).key if key else section.labelling.key
        try:
            section.change(lambda data: change(data, key))
        except StrataError as error:
            self.say_why(error)
            return False
        self.say("")
        return True

    def edit_picture(self, change: Callable[[AnnData], object]) -> Job | None:
        """Like `edit`, for work that adds or moves a picture."""

        def work(data: AnnData) -> Scene:
            change(data)
            return scene_of(data)

        def done(scene: Scene) -> None:
            assert self.section is not None
            self.section.show_scene(scene)
            self.section.changed.emit()

        return self.edit(work, done)

    def step(self, *, back: bool) -> None:
        """Undo or redo the section's last change, whichever dock made it."""
        is_done = self.section is not None and self.section.is_loaded and self.section.step(back=back)
        self.say("" if is_done else f"There is nothing to {'undo' if back else 'redo'}.")

    def showEvent(self, event: QEvent | None) -> None:
        """What the window needs once, and keeps when the dock is closed."""
        if (window := main_window_of(self)) is not None:
            guard_closing(window, self.workspace)
            join_what_is_dropped(window, self.presenter.painter.viewer)
            canvas = window.centralWidget().findChild(QOpenGLWidget)
            if canvas is not None and canvas.findChild(Annotations) is None:
                selecting_of(self.presenter).traced.connect(Annotations(canvas, self.presenter.painter).trace)
        super().showEvent(event)
