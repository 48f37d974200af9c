"""Asks the user what the files leave open."""

from __future__ import annotations

from typing import Any

from qtpy.QtWidgets import QApplication, QInputDialog

from napari_strata.core.errors import Ambiguous
from napari_strata.gui.controls.basic import plain_tooltip

ASKED = {
    "bin_size": "Which size of bin?",
    "expression": "Which file holds the counts?",
    "genes_in": "Where are the genes?",
    "image": "Which picture shows the tissue?",
    "image_scale": "How many of its pixels make one unit of the coordinates?",
    "layer": "Which matrix holds the counts?",
    "library": "Which section?",
    "section_key": "Which column tells the sections apart?",
    "x": "Which column runs across the picture?",
    "y": "Which column runs down the picture?",
}


def answer(question: Ambiguous) -> dict[str, Any] | None:
    """The option that settles it, or None if the user declines or there is no window to ask in."""
    if QApplication.instance() is None:
        return None
    asked = (
        QApplication.activeWindow(),
        "Strata",
        plain_tooltip(f"{question.question}. {ASKED.get(question.option, f'Which {question.option}?')}"),
    )
    if question.choices:
        names = list(map(str, question.choices))
        name, accepted = QInputDialog.getItem(*asked, names, 0, False)
        return {question.option: question.choices[names.index(name)]} if accepted else None
    number, accepted = QInputDialog.getDouble(*asked, 1.0, 1e-6, 1e6, 6)
    return {question.option: number} if accepted else None
