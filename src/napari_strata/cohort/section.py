"""One section of a cohort: its folder of results, and whether that is up to date."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import DOMAINS, Labelling, labelling_of, set_labels, update_final
from napari_strata.core.notes import hearing_notes
from napari_strata.domains.pool import taking_part
from napari_strata.io.edited import sparing_edits
from napari_strata.io.files import section_name
from napari_strata.io.read import files_read
from napari_strata.io.writing import writing
from napari_strata.study.sums import summed

if TYPE_CHECKING:
    from anndata import AnnData

RESULT, REPORT, RECORD, SUMS = "result.h5ad", "report.html", "record.json", "sums.h5ad"
TILE_DOMAINS = "strata_tile_domain"
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    source: Path
    folder: Path
    reading: dict[str, Any]
    finding: dict[str, Any]
    inputs: str  # changes with the section's files and with the settings
    tiles: pd.DataFrame | None = None  # by the row of each tile's middle spot, its shared domain and the confidence
    colours: dict[str, str] = field(default_factory=dict)  # of the shared domains

    def earlier_row(self) -> Row | None:
        record = _record_in(self.folder)
        files = (RESULT, REPORT) if self.tiles is None else (RESULT, REPORT, SUMS)
        is_whole = record.get("inputs") == self.inputs and all((self.folder / name).exists() for name in files)
        return record["row"] if is_whole else None


def tasks_for(
    sources: dict[Path, str | None], out: Path, reading: dict[str, Any], finding: dict[str, Any]
) -> list[Task]:
    """Each section gets a folder of its given or own name, unless that holds something else."""
    tasks: dict[str, Task] = {}
    for source, given in sources.items():
        name = section_name(source) if given is None else re.sub(r"^\.|[^\w .+-]", "_", given)
        distinct = f"{name}_{sha256(str(source).encode()).hexdigest()[:6]}"
        is_free = not (out / name).exists() or _record_in(out / name).get("source") == str(source)
        folder = out / (name if is_free and name.lower() not in tasks and not (out / distinct).exists() else distinct)
        if source.is_relative_to(folder):
            raise StrataError(f"{source} lies where its results would go; choose another folder for them.")
        inputs = sha256(
            repr((_stamps(source, out, reading), sorted(reading.items()), sorted(finding.items()))).encode()
        )
        tasks[folder.name.lower()] = Task(given or folder.name, source, folder, reading, finding, inputs.hexdigest())
    return list(tasks.values())


def analyse(task: Task) -> Row:
    """The record is completed last, so a run that dies half way is done again."""
    notes: list[str] = []
    with sparing_edits(task.folder / RESULT, task.folder / REPORT), hearing_notes(notes.append):
        section = strata.read(task.source, **task.reading)
        facts = _find(section, task) if task.tiles is None else _learn(section, task, task.tiles)
    _keep_record(task)
    with sparing_edits(), hearing_notes(notes.append):
        strata.write(section, task.folder / RESULT)
        strata.write_report(section, task.folder / REPORT, title=task.name)
        if task.tiles is not None:
            strata.write(summed(section), task.folder / SUMS)
    row = facts | {
        "spots": section.n_obs,
        "genes": section.n_vars,
        "domains": section.obs[DOMAINS].nunique(),
        "confidence": round(float(section.obs[labelling_of(section).confidence_key].mean()), 3),
        "notes": " ".join(notes) or None,
    }
    _keep_record(task, inputs=task.inputs, row=row)
    return row


def _find(section: AnnData, task: Task) -> Row:
    strata.find_domains(section, **task.finding)
    found = slots.recorded(section, "domains")
    return {"structured": found["structured"], "best_embedding": found["keys"][0]}


def _learn(section: AnnData, task: Task, tiles: pd.DataFrame) -> Row:
    """The tiles' middle spots are the dabs, so nothing of another section is needed here."""
    codes, confidence_key = np.full(section.n_obs, -1), Labelling(DOMAINS).confidence_key
    codes[tiles.index] = tiles["domain"].cat.codes
    set_labels(section, TILE_DOMAINS, pd.Categorical.from_codes(codes, list(task.colours)), task.colours)
    if tiles["domain"].nunique() > 1:
        strata.segment(section, TILE_DOMAINS, seed=task.finding["seed"], key_added=DOMAINS)
    else:
        everywhere = np.where(taking_part(section), codes.max(), -1)
        set_labels(section, DOMAINS, pd.Categorical.from_codes(everywhere, list(task.colours)), task.colours)
        section.obs[confidence_key] = np.where(everywhere < 0, np.nan, 1)
        update_final(section)
    # A spot is no surer of a domain than the tiles that taught it were.
    of_domains = tiles.groupby("domain", observed=True)["confidence"].mean()
    section.obs[confidence_key] *= section.obs[DOMAINS].map(of_domains).astype(float)
    return {}


def _keep_record(task: Task, **entries: Any) -> None:
    with writing(task.folder / RECORD) as partial:
        partial.write_text(json.dumps({"source": str(task.source), **entries}, indent=1))


def _record_in(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / RECORD).read_text()))
    except (OSError, ValueError, TypeError):
        return {}


def _stamps(source: Path, out: Path, reading: dict[str, Any]) -> list[tuple[str, int, int]]:
    """Of the source and all that it holds, and of the files beside it or behind a link that are read with it."""
    inside = (source, *sorted(source.rglob("*")))
    files = [file for file in dict.fromkeys((*inside, *files_read(source, **reading))) if file.is_file()]
    results = out if out.is_relative_to(source) else None
    return [
        (file.name, (stat := file.stat()).st_size, stat.st_mtime_ns)
        for file in files
        if not (results and file.is_relative_to(results))
    ]
