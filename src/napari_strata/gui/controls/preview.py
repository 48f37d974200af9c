"""A Matplotlib figure in the window. It is drawn on a worker, which would take the window too long."""

from __future__ import annotations

from collections.abc import Callable
from io import BytesIO
from typing import TYPE_CHECKING

from qtpy.QtCore import QRect, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_strata.core.errors import message_of
from napari_strata.gui.controls.basic import plain_tooltip
from napari_strata.gui.controls.jobs import Jobs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FITTED = Qt.AspectRatioMode.KeepAspectRatio


class Preview(QWidget):
    drawn = Signal()

    def __init__(self, name: str, tooltip: str, dpi: int | None = None) -> None:
        """Without ``dpi``, the figure's own."""
        super().__init__()
        self.setObjectName(name)
        self.setToolTip(plain_tooltip(tooltip))
        self.picture, self._dpi, self._note = QImage(), dpi, ""
        self.make: Callable[[], Figure] | None = None
        self._jobs = Jobs()

    def draw(self, make: Callable[[], Figure] | None) -> None:
        """The last picture stays until this one is ready."""
        self._jobs.drop("figure")
        self.make, self._note, dpi = make, "Drawing…" if make else "", self._dpi
        if make is None:
            self.picture = QImage()
        else:

            def work() -> QImage:
                make().savefig(png := BytesIO(), format="png", dpi=dpi or "figure")
                return QImage.fromData(png.getvalue())

            self._jobs.start("figure", work, self._take, self._explain)
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter = QPainter(self)
        if self.picture.isNull():
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self._note)
            return
        size = self.picture.size().scaled(self.size(), FITTED)
        area = QRect(
            (self.width() - size.width()) // 2, (self.height() - size.height()) // 2, size.width(), size.height()
        )
        painter.fillRect(area, QColor("#c8c8c8"))  # shows where a figure is transparent
        painter.drawImage(
            area,
            self.picture.scaled(size * self.devicePixelRatio(), FITTED, Qt.TransformationMode.SmoothTransformation),
        )

    def _take(self, picture: QImage) -> None:
        self.picture = picture
        self.drawn.emit()
        self.update()

    def _explain(self, error: Exception) -> None:
        self.picture, self._note = QImage(), message_of(error)
        self.update()
