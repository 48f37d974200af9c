"""Small controls that every dock uses. Each takes its tooltip, and shows users' text as text."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from qtpy.QtCore import QEvent, QSignalBlocker, QStringListModel, Qt, QTimer
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QCompleter,
    QDoubleSpinBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QWidget,
)
from superqt import QDoubleSlider

W = TypeVar("W", bound=QWidget)
TABLES = "Tables (*.csv *.tsv *.txt *.gz *.zip *.xlsx *.parquet);;All files (*)"
ALARM = "color: #f0705a; font-weight: bold"
MAIN_BUTTON = "QPushButton:enabled { background: #0072b2; color: white; font-weight: bold }"
MENU = "QMenu { border: 1px solid #808080 }"  # napari gives a menu the dock's own colour
FIGURES = "Figures (*.png *.svg *.pdf)"
DEVICE: Any = ("", "Device", "A torch device, such as cpu; empty uses CUDA where there is one.", {})


def plain_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML; this settles it, and lets long ones wrap."""
    return f"<p>{html.escape(text)}</p>"


def button(text: str, name: str, tooltip: str, action: Callable[[], object]) -> QPushButton:
    made = _named(QPushButton(text), name, tooltip)
    made.clicked.connect(lambda *_: action())
    return made


def label(name: str, text: str = "") -> QLabel:
    made = caption(text, name)
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    made.setWordWrap(True)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)  # a long path must not widen the dock
    return made


def caption(text: str, name: str = "") -> QLabel:
    """One line, as wide as its text."""
    made = QLabel(text)
    made.setObjectName(name)
    made.setTextFormat(Qt.TextFormat.PlainText)
    return made


def warn_in(message: QLabel, text: str, *, is_error: bool) -> None:
    """A label with nothing to say takes no room."""
    message.setText(text)
    message.setVisible(bool(text))
    if message.property("is_error") != is_error:
        message.setProperty("is_error", is_error)
        message.setStyleSheet(ALARM if is_error else "")


def menu_button(text: str, name: str, tooltip: str, **entries: tuple[str, Callable[[], object]]) -> QPushButton:
    """Each entry is ``name=(text, action)``."""
    made = button(f"{text} ▾", name, tooltip, lambda: menu.popup(made.mapToGlobal(made.rect().bottomLeft())))
    menu = QMenu(made)
    menu.setStyleSheet(MENU)
    for entry, (words, action) in entries.items():
        menu.addAction(words, action).setObjectName(entry)
    return made


def check_box(text: str, name: str, tooltip: str, toggled: Callable[[bool], object]) -> QCheckBox:
    made = _named(QCheckBox(text), name, tooltip)
    made.toggled.connect(toggled)
    return made


def slider(name: str, tooltip: str, low: float, high: float, moved: Callable[[float], object]) -> QDoubleSlider:
    made = _named(QDoubleSlider(Qt.Orientation.Horizontal), name, tooltip)
    made.setRange(low, high)
    made.setSingleStep((high - low) / 20)
    made.setPageStep((high - low) / 5)
    made.setMinimumWidth(40)
    made.valueChanged.connect(moved)
    return made


def spin_box(name: str, tooltip: str, low: int, high: int, value: int, suffix: str = "", lowest: str = "") -> QSpinBox:
    """``lowest`` is the word that stands for the lowest value, if that has a meaning of its own."""
    made = _named(QSpinBox(), name, tooltip)
    made.setRange(low, high)
    made.setValue(value)
    made.setSuffix(suffix)
    made.setSpecialValueText(lowest)
    made.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return made


def line_edit(name: str, tooltip: str, text: str = "", placeholder: str = "") -> QLineEdit:
    made = _named(QLineEdit(text), name, tooltip)
    made.setPlaceholderText(placeholder)
    return made


def _named(control: W, name: str, tooltip: str) -> W:
    control.setObjectName(name)
    control.setToolTip(plain_tooltip(tooltip))
    return control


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

    def paintEvent(self, event: QEvent | None) -> None:
        """Qt would cut a long name off in the middle of a letter."""
        painter, option, style = QStylePainter(self), QStyleOptionComboBox(), QStyle.ComplexControl.CC_ComboBox
        self.initStyleOption(option)
        room = self.style().subControlRect(style, option, QStyle.SubControl.SC_ComboBoxEditField, self).width()
        option.currentText = self.fontMetrics().elidedText(option.currentText, Qt.TextElideMode.ElideMiddle, room)
        painter.drawComplexControl(style, option)
        painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)

    def offer(self, options: Sequence[str], chosen: str | None = None) -> None:
        """Replace the options without signalling, keeping the current one unless another is chosen."""
        chosen = chosen or self.currentText()
        with QSignalBlocker(self):
            if list(options) != self.options:
                self.clear()
                self.addItems(options)
            self.setCurrentIndex(max(self.findText(chosen), 0))


class Search(QLineEdit):
    """Offers the options that contain what is typed. What is picked or entered goes to ``chosen``."""

    def __init__(self, name: str, tooltip: str, chosen: Callable[[str], object]) -> None:
        super().__init__()
        _named(self, name, tooltip).setPlaceholderText("Type to search")
        self._options, self._chosen = QStringListModel(self), chosen
        completer = QCompleter(self._options, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        completer.setMaxVisibleItems(14)
        completer.popup().setUniformItemSizes(True)  # or Qt measures every gene
        completer.popup().setParent(self, Qt.WindowType.Popup)  # so that it has napari's theme
        completer.popup().setStyleSheet("QListView::item { padding: 2px }")
        self.setCompleter(completer)
        completer.activated.connect(self._choose)
        self.returnPressed.connect(self._on_enter)
        self._emptying = timer(self, 0, self.clear)  # after the completer has written its choice into the box

    @property
    def options(self) -> list[str]:
        return list(self._options.stringList())

    def offer(self, options: Sequence[str]) -> None:
        self._options.setStringList(options)

    def suggest(self) -> None:
        self.setFocus()
        self.completer().setCompletionPrefix(self.text())
        self.completer().complete()

    def mouseReleaseEvent(self, event: QEvent | None) -> None:
        super().mouseReleaseEvent(event)
        if not self.text():
            self.suggest()

    def _on_enter(self) -> None:
        """Enter on a highlighted suggestion is the completer's to report."""
        popup = self.completer().popup()
        if not (popup.isVisible() and popup.currentIndex().isValid()):
            popup.hide()
            self._choose(self.text())

    def _choose(self, text: str) -> None:
        self._emptying.start()
        self._chosen(text.strip())


class Number(QDoubleSpinBox):
    """Calls ``entered`` when the user has finished typing, or steps with the arrow keys or the wheel."""

    def __init__(self, name: str, tooltip: str, entered: Callable[[], object]) -> None:
        super().__init__()
        _named(self, name, tooltip).setRange(-1e12, 1e12)
        self.setSpecialValueText(" ")
        self.setKeyboardTracking(False)
        self.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setStyleSheet("min-width: 56px; max-width: 56px; padding: 1px 3px")
        self.valueChanged.connect(lambda _: entered())

    def show_nothing(self) -> None:
        with QSignalBlocker(self):
            self.setValue(self.minimum())

    def show_value(self, value: float, span: float) -> None:
        """With as many decimals as tell a hundredth of the span."""
        step = 10.0 ** math.floor(math.log10(span if span > 0 else 1) - 1)
        with QSignalBlocker(self):
            self.setDecimals(max(1 - round(math.log10(step)), 0))
            self.setSingleStep(step)
            self.setValue(value)
