"""The colour range, and how strongly and in what shape the histology and the spots are drawn."""

from __future__ import annotations

from qtpy.QtCore import QSignalBlocker

from napari_strata.gui.controls.basic import Number, caption, check_box, slider
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.look import Look, adjustable

SMALLEST, LARGEST = 0.2, 3  # a spot's size on its slider, as a share of the usual one


class Appearance(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.low = Number("low", "The value at the dark end of the colours.", self._set_range)
        self.high = Number("high", "The value at the bright end of the colours.", self._set_range)
        self.unit = caption("", "unit")
        self.ticks = {
            field: check_box(text, field, tooltip, lambda ticked, field=field: dock.restyle(**{field: ticked}))  # type: ignore[misc]
            for field, text, tooltip in [
                ("hides_zeros", "Hide zeros", "Leave spots with a value of zero transparent."),
                ("outlined", "Outlines", "Draw the borders of the domains over every panel."),
                ("filled", "Fill", "Close the gaps between the spots."),
            ]
        }
        self.sliders = {
            field: slider(field, tooltip, *limits, lambda value, field=field: dock.restyle(**{field: value}))  # type: ignore[misc]
            for field, tooltip, limits in [
                ("histology_opacity", "How strongly the histology is drawn.", (0.0, 1.0)),
                ("spot_opacity", "How opaque the spots are. The key O hides and shows them.", (0.0, 1.0)),
                ("spot_size", "How large the spots are drawn.", (SMALLEST, LARGEST)),
            ]
        }
        self.ticks["outlined"].pressed.connect(dock.labels_key)
        self._range = row("Range", self.low, "to", self.high, self.unit, self.ticks["hides_zeros"], stretching=4)
        self._histology, self._noun = row("H&E", self.sliders["histology_opacity"]), caption("Spots")
        drawing = row(
            self._histology,
            row(self._noun, self.sliders["spot_opacity"], stretching=1),
            row("Size", self.sliders["spot_size"]),
            self.ticks["filled"],
            self.ticks["outlined"],
            stretching=(0, 1, 2),
        )
        super().__init__(self._range, drawing, top_aligned=False)

    def on_shown(self) -> None:
        section = self._dock.section
        look, scale = (section.view.look, adjustable(section.display.panels)) if section else (Look(), None)
        self._range.setEnabled(scale is not None)  # hiding it would move the list from under the mouse
        self.unit.setText(scale.unit if scale else "")
        if scale is None or scale.limits is None:
            self.low.show_nothing()
            self.high.show_nothing()
        else:
            for number, limit in zip((self.low, self.high), scale.limits, strict=True):
                number.show_value(limit, span=scale.limits[1] - scale.limits[0])
        self._histology.setVisible(bool(section and section.scene.histologies))
        if section is not None and section.display.catalogue is not None:
            self._noun.setText(section.scene.noun.title())
        catalogue = section.display.catalogue if section else None
        self.ticks["outlined"].setEnabled(look.outlined or bool(catalogue and catalogue.labels))
        for field, tick in self.ticks.items():
            with QSignalBlocker(tick):
                tick.setChecked(getattr(look, field))
        for field, control in self.sliders.items():
            if not control.isSliderDown():
                with QSignalBlocker(control):
                    control.setValue(getattr(look, field))

    def _set_range(self) -> None:
        if self.low.value() < self.high.value():
            self._dock.forgive()
            self._dock.restyle(limits=(self.low.value(), self.high.value()))
        else:
            self._dock.say("The range must run from a lower number to a higher one.", error=True)
