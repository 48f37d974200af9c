"""The view is saved with the section, which then opens as it was left."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from napari_strata.core import slots
from napari_strata.core.labelling import labellings, worked_on
from napari_strata.gui.workspace.display import View
from napari_strata.report.catalogue import COUNTS, Catalogue
from napari_strata.report.colouring import Subject
from napari_strata.report.look import Look

if TYPE_CHECKING:
    from anndata import AnnData


def record_view(section: AnnData, view: View, labelling: str) -> None:
    subjects = [each for each in view.items if isinstance(each, Subject)]
    known = [each.key for each in labellings(section)]
    state = json.dumps([subjects, asdict(view.look), labelling, known], default=sorted)
    slots.record(section, "view", state=state)


def first_view(catalogue: Catalogue) -> tuple[View, str | None]:
    """With its active labelling: the saved view; else the labels that were worked on since; else the counts."""
    done = worked_on(catalogue.section)
    with suppress(KeyError, ValueError):  # none was saved, or not by this release
        state = TypeAdapter(tuple[list[Subject], Look, str, list[str]])
        subjects, look, labelling, known = state.validate_json(slots.recorded(catalogue.section, "view")["state"])
        if any(each in catalogue for each in subjects) and (done is None or done.key in known):
            return View(tuple(subjects), look), labelling
    if done is not None:
        return View((Subject("labels", done.key),)), done.key
    return View((COUNTS,) if COUNTS in catalogue else tuple(catalogue.labels[:1])), None
