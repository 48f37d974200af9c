"""The one-line key to what is on the screen, at the foot of every dock."""

from __future__ import annotations

from html import escape

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSizePolicy

from napari_strata.report.colouring import Colouring
from napari_strata.report.colours import number_colours
from napari_strata.report.summaries import as_text

MOST_LABELS = 16  # more would push the dock's controls out of sight


class Key(QLabel):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("key")
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setWordWrap(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def explain(self, colouring: Colouring | None) -> None:
        self.setVisible(colouring is not None)
        if colouring is None:
            return
        text = "three dimensions as red, green and blue"
        if colouring.key is not None:
            entries = list(colouring.key.items())
            text = " ".join(f"<nobr>{_swatch(colour)} {escape(name)}</nobr>" for name, colour in entries[:MOST_LABELS])
            text += " …" * (len(entries) > MOST_LABELS)
        elif colouring.limits is not None:
            steps = (number_colours(np.linspace(0, 1, 32), 0, 1)[:, :3] * 255).astype(np.uint8)
            bar = "".join(_swatch(f"#{bytes(step).hex()}", 1) for step in steps)
            text = f"&nbsp;{bar}&nbsp;".join(as_text(float(limit)) for limit in colouring.limits)
        self.setText(f"<b>{escape(colouring.title)}</b>: {text}")


def _swatch(colour: str, width: int = 3) -> str:
    return f'<span style="background-color: {colour}">{"&nbsp;" * width}</span>'
