"""Small controls that every dock uses. Each takes its tooltip, and shows users' text as text."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, create_widget
from qtpy.QtCore import QSignalBlocker, QStringListModel, Qt, QTimer
from qtpy.QtWidgets import (
    QComboBox,
    QCompleter,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

TABLES = "Tables (*.csv *.tsv *.txt *.gz *.zip *.xlsx *.parquet);;All files (*)"
ALARM = "color: #e5533d; font-weight: bold"
FIGURES = "Figures (*.png *.svg *.pdf)"
DEVICE: Any = ("", "Device", "A torch device, such as cpu; empty uses CUDA where there is one.", {})


def plain_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML; this settles it, and lets long ones wrap."""
    return f"<p>{html.escape(text)}</p>"


def button(text: str, name: str, tooltip: str, action: Callable[[], object]) -> QPushButton:
    made = QPushButton(text)
    made.setObjectName(name)
    made.setToolTip(plain_tooltip(tooltip))
    made.clicked.connect(lambda *_: action())
    return made


def label(name: str, text: str = "") -> QLabel:
    made = QLabel(text)
    made.setObjectName(name)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    made.setWordWrap(True)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)  # a long path must not widen the dock
    return made


def row(*parts: QWidget | str) -> QWidget:
    """Controls side by side; a string is a caption."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        layout.addWidget(QLabel(part) if isinstance(part, str) else part, stretch=not isinstance(part, str))
    return holder


class Column(QWidget):
    """Controls one under another. Spare height goes to ``stretching``, or stays below them."""

    def __init__(self, *parts: QWidget, stretching: QWidget | None = None, top_aligned: bool = True) -> None:
        super().__init__()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 2, 0, 0)
        for part in parts:
            layout.addWidget(part, stretch=part is stretching)
        if stretching is None and top_aligned:
            layout.addStretch()


def tabs(**pages: QWidget) -> QTabWidget:
    made = QTabWidget()
    for name, page in pages.items():
        made.addTab(page, name)
    return made


def timer(parent: QWidget, milliseconds: int, action: Callable[[], object]) -> QTimer:
    """Runs the action once, that long after each start."""
    made = QTimer(parent)
    made.setSingleShot(True)
    made.setInterval(milliseconds)
    made.timeout.connect(action)
    return made


def save_path(parent: QWidget, suggested: str, kinds: str) -> str:
    """Ask where to save; empty if the user declines. The dialog asks before it overwrites."""
    path = QFileDialog.getSaveFileName(parent, "Save", suggested, kinds)[0]
    if path and not Path(path).suffix:  # Linux's dialogs add none, and so could not ask about that file
        whole = path + Path(suggested).suffix
        return save_path(parent, whole, kinds) if Path(whole).exists() else whole
    return path


class Choice(QComboBox):
    def __init__(self, name: str, tooltip: str, options: Sequence[str] = ()) -> None:
        super().__init__()
        self.setObjectName(name)
        self.setToolTip(plain_tooltip(tooltip))
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.addItems(options)

    @property
    def options(self) -> list[str]:
        return [self.itemText(at) for at in range(self.count())]

    def offer(self, options: Sequence[str], chosen: str | None = None) -> None:
        """Replace the options without signalling, keeping the current one unless another is chosen."""
        chosen = chosen or self.currentText()
        with QSignalBlocker(self):
            self.clear()
            self.addItems(options)
            self.setCurrentIndex(max(self.findText(chosen), 0))


class Search(QLineEdit):
    """Offers the options that contain what is typed, and calls ``chosen`` with one that is picked or entered."""

    def __init__(self, name: str, tooltip: str, chosen: Callable[[str], object]) -> None:
        super().__init__()
        self.setObjectName(name)
        self.setToolTip(plain_tooltip(tooltip))
        self.setPlaceholderText("Type to search")
        self._options = QStringListModel(self)
        completer = QCompleter(self._options, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        self.setCompleter(completer)
        completer.activated.connect(chosen)
        self.returnPressed.connect(lambda: self._is_picking(completer) or chosen(self.text().strip()))

    @staticmethod
    def _is_picking(completer: QCompleter) -> bool:
        """Whether Enter means a highlighted suggestion, which the completer reports itself."""
        popup = completer.popup()
        return popup.isVisible() and popup.currentIndex().isValid()

    @property
    def has_options(self) -> bool:
        return bool(self._options.rowCount())

    def offer(self, options: Sequence[str]) -> None:
        self._options.setStringList(sorted(options, key=len))  # so that an exact match comes first


class Settings(QCollapsible):
    """A folded form. Each field is ``name=(default, caption, tooltip, magicgui options)``."""

    def __init__(self, **fields: tuple[Any, str, str, dict[str, Any]]) -> None:
        super().__init__("Advanced settings")
        self.toggleButton().setToolTip("Show or hide the settings. The defaults suit most sections.")
        self.form = Container()
        for name, (default, caption, tooltip, options) in fields.items():
            field = create_widget(
                default, name=name, label=caption, options=options | {"tooltip": plain_tooltip(tooltip)}
            )
            field.native.setObjectName(name)
            self.form.append(field)
        self.form.margins = (0, 0, 0, 0)
        self.addWidget(self.form.native)
        self.collapse(animate=False)

    def values(self) -> dict[str, Any]:
        return dict(self.form.asdict())
