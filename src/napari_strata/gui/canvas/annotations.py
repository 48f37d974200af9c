"""Each panel's title, legend and scale bar, on a clear sheet over napari's canvas.

napari's own overlays have no legend for labels, and its scale bar needs every layer in µm.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from qtpy.QtCore import QEvent, QObject, QPoint, QPointF, QRect, Qt
from qtpy.QtGui import QColor, QFont, QFontMetrics, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_strata.gui.canvas.camera import look_at_section, panel_size, shows_all
from napari_strata.gui.canvas.layers import open_sections
from napari_strata.gui.canvas.painter import GAP, Painter
from napari_strata.gui.controls.table import pixmap
from napari_strata.report.colouring import EMBEDDING_KEY, Colouring
from napari_strata.report.colours import ramp
from napari_strata.report.numbers import scale_bar, short

MARGIN, PADDING, SWATCH, RAMP, LONGEST_BAR, LONGEST_NAME = 5, 6, 11, 70, 110, 170  # pixels
NARROWEST_TITLE = 24  # pixels; less shows only dots
TALLEST_KEY = 0.2  # of a panel; the list in the dock has the labels that do not fit
PLATE, INK = QColor(20, 22, 26, 205), QColor("white")
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class Entry(NamedTuple):
    """One item of a key."""

    width: int
    draw: Callable[[QPainter, QRect], None]


class Annotations(QWidget):
    def __init__(self, canvas: QWidget, painter: Painter) -> None:
        super().__init__(canvas)
        self.setObjectName("annotations")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._painter, self._viewer = painter, painter.viewer
        self._trail, self._trail_width = QPolygonF(), 0.0
        self._viewer.canvas.overlays.text.update({"opacity": 0, "box": False})  # the titles here take its place
        canvas.installEventFilter(self)
        painter.painted.connect(self.update)
        self._viewer.scene.camera.events.zoom.connect(self._on_change)
        self._viewer.scene.camera.events.center.connect(self._on_pan)
        self._viewer.canvas.grid.events.connect(self._on_change)
        self.setGeometry(canvas.rect())
        self.show()

    def panels(self) -> list[tuple[Colouring, QRect]]:
        """Those on show, each with its part of the canvas."""
        viewer, found = self._viewer, []
        width, height = map(int, panel_size(viewer))
        for panel, layer in self._painter.panels:
            if layer.visible and layer in viewer.layers:
                row, column = viewer.canvas.grid.position(viewer.layers.index(layer), viewer.layers)
                found.append((panel, QRect(column * (width + GAP), row * (height + GAP), width, height)))
        return found

    def scale_reading(self) -> tuple[int, str] | None:
        """The bar's length on the screen, and its caption."""
        section, zoom = self._painter.section, self._viewer.scene.camera.zoom
        if section is None or not section.scene.microns or not zoom > 0:
            return None
        length, caption = scale_bar(LONGEST_BAR / zoom, section.scene.microns)
        return round(length * zoom), caption

    def section_names(self) -> list[tuple[str, str, QRect]]:
        """In each panel of a study: a section's name, as much of its title as fits, and the title's place."""
        section, camera, metrics = self._painter.section, self._viewer.scene.camera, self.fontMetrics()
        if section is None:
            return []
        found = []
        for _, area in self.panels():
            for name, frame in section.scene.frames.items():
                room = int(min(frame.room * camera.zoom, area.width())) - PADDING
                title = metrics.elidedText(frame.title, Qt.TextElideMode.ElideMiddle, room)
                x, y = (frame.title_place - [0, section.scene.spot_diameter] - camera.center[:0:-1]) * camera.zoom
                if room >= NARROWEST_TITLE and abs(x) < area.width() / 2 and abs(y) < area.height() / 2:
                    box = QRect(0, 0, self._width(title) + PADDING, metrics.height())
                    box.moveCenter(area.center() + QPoint(round(x), round(y) - box.height() // 2))
                    found.append((name, title, box))
        return found

    def trace(self, points: list[tuple[float, float]], width: float) -> None:
        """Show the path of a lasso or a brush."""
        self._trail, self._trail_width = QPolygonF([QPointF(*point) for point in points]), width
        self.update()

    def eventFilter(self, canvas: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.Resize:
            self.setGeometry(self.parentWidget().rect())
        if event is not None and event.type() == QEvent.Type.MouseButtonPress:
            return self._go_to_title_at(event.position().toPoint())
        return False

    def _go_to_title_at(self, point: QPoint) -> bool:
        """A click on a section's title goes to it, and from there back to all."""
        section = self._painter.section
        names = [name for name, _, box in self.section_names() if box.contains(point)]
        if section is not None and names:
            look_at_section(self._viewer, section, names[0] if shows_all(self._viewer, section) else None)
        return bool(names)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if (section := self._painter.section) is None:
            return
        pen, panels = QPainter(self), self.panels()
        pen.setRenderHint(QPainter.RenderHint.Antialiasing)
        outlined = section.display.outlines.labels if section.display.outlines else None
        is_one_of_several = len(open_sections(self._viewer)) > 1
        for _, title, box in self.section_names():
            _draw_plate(pen, box)
            pen.drawText(box, Qt.AlignmentFlag.AlignCenter, title)
        for number, (panel, area) in enumerate(panels):
            entries = self._entries_of(panel)
            if number == 0 and outlined and outlined.name not in (each.name for each, _ in panels):
                entries += [self._text("Outlines:"), *self._entries_of(outlined)]
            self._draw_key(pen, area, entries)
            self._draw_title(pen, area, f"{section.name} · " * is_one_of_several + panel.title)
        if reading := self.scale_reading():
            self._draw_scale_bar(pen, panels[0][1] if panels else self.rect(), *reading)
        for colour, extra in ((QColor(0, 0, 0, 130), 2), (QColor(255, 255, 255, 170), 0)):
            line = QPen(colour, self._trail_width + extra, cap=Qt.PenCapStyle.RoundCap, join=Qt.PenJoinStyle.RoundJoin)
            pen.setPen(line)
            pen.drawPolyline(self._trail)

    def _on_change(self, _event: object) -> None:
        self.update()

    def _on_pan(self, _event: object) -> None:
        if self._painter.section is not None and self._painter.section.scene.frames:
            self.update()

    def _draw_title(self, pen: QPainter, area: QRect, title: str) -> None:
        bold = QFont(self.font())
        bold.setBold(True)
        metrics = QFontMetrics(bold)
        title = metrics.elidedText(title, Qt.TextElideMode.ElideMiddle, area.width() - LONGEST_BAR - 90)
        box = QRect(
            area.left() + MARGIN,
            area.top() + MARGIN,
            metrics.horizontalAdvance(title) + 2 * PADDING,
            metrics.height() + PADDING,
        )
        _draw_plate(pen, box)
        pen.setFont(bold)
        pen.drawText(box, Qt.AlignmentFlag.AlignCenter, title)
        pen.setFont(self.font())

    def _draw_scale_bar(self, pen: QPainter, area: QRect, length: int, caption: str) -> None:
        width, height = length + self._width(caption) + 3 * PADDING, self.fontMetrics().height() + PADDING
        box = QRect(area.right() - MARGIN - width, area.top() + MARGIN, width, height)
        _draw_plate(pen, box)
        pen.fillRect(box.left() + PADDING, box.center().y() - 1, length, 3, INK)
        pen.drawText(box.adjusted(length + 2 * PADDING, 0, 0, 0), LEFT, caption)

    def _draw_key(self, pen: QPainter, area: QRect, entries: list[Entry]) -> None:
        """The entries run along the foot of the panel, and wrap like words."""
        line, room = self.fontMetrics().height() + 2, area.width() - 2 * (MARGIN + PADDING) - self._width("…")
        most_rows, places, left, row = max(int(TALLEST_KEY * area.height() / line), 2), [], 0, 0
        for entry in entries:
            if left and left + entry.width > room:
                if row + 1 == most_rows:
                    places.append((self._text("…"), left - PADDING, row))
                    break
                left, row = 0, row + 1
            places.append((entry, left, row))
            left += entry.width + 2 * PADDING
        if not places:
            return
        width, height = max(at + entry.width for entry, at, _ in places) + 2 * PADDING, (row + 1) * line + PADDING
        box = QRect(area.left() + MARGIN, area.bottom() - MARGIN - height, width, height)
        _draw_plate(pen, box)
        for entry, left, row in places:
            entry.draw(
                pen, QRect(box.left() + PADDING + left, box.top() + PADDING // 2 + row * line, entry.width, line)
            )

    def _entries_of(self, colouring: Colouring) -> list[Entry]:
        if colouring.key is not None:
            return [
                self._swatch(name, colour) for name, colour in colouring.key.items() if name not in colouring.hidden
            ]
        if not colouring.scales:
            return [self._text(EMBEDDING_KEY)]
        return [
            *map(self._bar, colouring.scales),
            *(self._text(each.unit) for each in colouring.scales[:1] if each.unit),
        ]

    def _text(self, text: str) -> Entry:
        return Entry(self._width(text), lambda pen, box: pen.drawText(box, LEFT, text))

    def _swatch(self, name: str, colour: str) -> Entry:
        name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, LONGEST_NAME)

        def draw(pen: QPainter, box: QRect) -> None:
            pen.fillRect(box.left(), box.center().y() - SWATCH // 2 + 1, SWATCH, SWATCH, QColor(colour))
            pen.drawText(box.adjusted(SWATCH + 4, 0, 0, 0), LEFT, name)

        return Entry(SWATCH + 4 + self._width(name), draw)

    def _bar(self, scale: Colouring) -> Entry:
        assert scale.limits is not None
        low, high = f"{scale.title}  " * bool(scale.tint) + f"{short(scale.limits[0])} ", f" {short(scale.limits[1])}"

        def draw(pen: QPainter, box: QRect) -> None:
            left = box.left() + self._width(low)
            pen.drawText(box, LEFT, low)
            pen.drawPixmap(
                QRect(left, box.center().y() - SWATCH // 2 + 1, RAMP, SWATCH), pixmap(ramp(scale.tint)[None])
            )
            pen.drawText(box.adjusted(self._width(low) + RAMP, 0, 0, 0), LEFT, high)

        return Entry(self._width(low) + RAMP + self._width(high), draw)

    def _width(self, text: str) -> int:
        return int(self.fontMetrics().horizontalAdvance(text)) + 1


def _draw_plate(pen: QPainter, box: QRect) -> None:
    """Dark, so that white text reads on any histology."""
    pen.setPen(Qt.PenStyle.NoPen)
    pen.setBrush(PLATE)
    pen.drawRoundedRect(box, 4, 4)
    pen.setPen(INK)
