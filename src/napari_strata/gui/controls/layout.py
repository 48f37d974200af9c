"""Rows, columns, folds and other ways to arrange controls."""

from __future__ import annotations

from typing import Any

from magicgui.widgets import Container, create_widget
from qtpy.QtWidgets import QFrame, QHBoxLayout, QMainWindow, QScrollArea, QStackedWidget, QVBoxLayout, QWidget

from napari_strata.gui.controls.basic import Choice, button, caption, plain_tooltip

SPACING = 4  # pixels between controls: a dock has to fit on a screen 768 high
FOLD = "QPushButton, QPushButton:checked { background: transparent; text-align: left; padding: 2px 0 }"


def row(*parts: QWidget | str, stretching: int | tuple[int, ...] | None = None) -> QWidget:
    """Controls side by side; a string is a caption. Spare width goes to the parts so numbered, or to all."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    wide = (stretching,) if isinstance(stretching, int) else stretching
    for number, part in enumerate(parts):
        is_wide = not isinstance(part, str) if wide is None else number in wide
        layout.addWidget(caption(part) if isinstance(part, str) else part, stretch=is_wide)
    return holder


class Column(QWidget):
    """Controls one under another. Spare height goes to ``stretching`` while that shows, or stays below them."""

    def __init__(self, *parts: QWidget, stretching: QWidget | None = None, top_aligned: bool = True) -> None:
        super().__init__()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        for part in parts:
            layout.addWidget(part, stretch=1000 * (part is stretching))
        if top_aligned:
            layout.addStretch(1)


class Fold(Column):
    """What few need, under a heading that opens it."""

    def __init__(self, heading: str, content: QWidget) -> None:
        self._heading, self._content = heading, content
        self.toggle = button("", "fold", "Show or hide this part.", lambda: None)
        self.toggle.setCheckable(True)
        self.toggle.setStyleSheet(FOLD)
        super().__init__(self.toggle, content, top_aligned=False)
        self.toggle.toggled.connect(self._open)
        self._open(False)

    def _open(self, is_open: bool) -> None:
        self.toggle.setText(f"{'▾' if is_open else '▸'} {self._heading}")
        self._content.setVisible(is_open)


class Settings(Fold):
    """A folded form. Each field is ``name=(default, caption, tooltip, magicgui options)``."""

    def __init__(self, *below: QWidget, **fields: tuple[Any, str, str, dict[str, Any]]) -> None:
        self.form = Container()
        for name, (default, words, tooltip, options) in fields.items():
            field = create_widget(
                default, name=name, label=words, options=options | {"tooltip": plain_tooltip(tooltip)}
            )
            field.native.setObjectName(name)
            self.form.append(field)
        self.form.margins = (0, 0, 0, 0)
        super().__init__("Advanced settings", Column(self.form.native, *below, top_aligned=False))

    def values(self) -> dict[str, Any]:
        return dict(self.form.asdict())


class Views(QStackedWidget):
    """Shows the one that its ``choice`` names."""

    def __init__(self, name: str, tooltip: str, views: dict[str, QWidget]) -> None:
        super().__init__()
        self.choice = Choice(name, tooltip, list(views))
        for view in views.values():
            self.addWidget(view)
        self.choice.currentIndexChanged.connect(self.setCurrentIndex)

    @property
    def current(self) -> str:
        return str(self.choice.currentText())

    def turn_to(self, name: str) -> None:
        self.choice.setCurrentText(name)


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(content)
    return area


def main_window_of(widget: QWidget) -> QMainWindow | None:
    window = widget.parentWidget()
    while window is not None and not isinstance(window, QMainWindow):
        window = window.parentWidget()
    return window
