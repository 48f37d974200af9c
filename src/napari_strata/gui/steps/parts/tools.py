"""The row of tools that select spots, and Undo."""

from __future__ import annotations

from functools import partial

from napari_strata.gui.canvas.selecting import BRUSH, LASSO, selecting_of
from napari_strata.gui.controls.basic import button
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.parts.selection import SelectionCard

HINTS = {
    LASSO: "Drag around spots. Shift adds, Ctrl takes away, and Esc lets you pan again.",
    BRUSH: "Paint over spots. Ctrl takes away, and Esc lets you pan again.",
}


class Tools(Column):
    def __init__(self, dock: Dock, card: SelectionCard) -> None:
        self._dock, self.selecting = dock, selecting_of(dock.presenter)
        self.tools = {
            tool: button(tool.title(), tool, hint, partial(self._toggle, tool)) for tool, hint in HINTS.items()
        }
        for control in self.tools.values():
            control.setCheckable(True)
        self.threshold = button(
            "Threshold",
            "threshold",
            "Select the spots where the gene or measure on show is high.",
            card.start_threshold,
        )
        self.selected = button("", "selected", "See what is selected, and correct it.", card.wanted.emit)
        undo = button("Undo", "undo", "Take back the last change.", lambda: dock.step(back=True))
        redo = button("Redo", "redo", "Make it again.", lambda: dock.step(back=False))
        super().__init__(
            row("Select", *self.tools.values(), self.threshold, self.selected, "", undo, redo, stretching=5),
            top_aligned=False,
        )
        self.selecting.tool_changed.connect(self._show_tool)
        self.selecting.drawn.connect(card.wanted)

    def on_selected(self) -> None:
        selection = self._dock.section.selection if self._dock.section else None
        self.selected.setVisible(selection is not None)
        self.selected.setText("" if selection is None else f"{selection.sum():,} ▸")

    def _toggle(self, tool: str) -> None:
        self.selecting.take("" if self.selecting.tool == tool else tool)
        self._dock.say(self._dock.worded(HINTS.get(self.selecting.tool, "")))

    def _show_tool(self) -> None:
        for tool, control in self.tools.items():
            control.setChecked(tool == self.selecting.tool)
        if not self.selecting.tool and self._dock.said in map(self._dock.worded, HINTS.values()):
            self._dock.say("")
