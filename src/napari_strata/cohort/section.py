"""One section of a cohort: its folder of results, and whether that is up to date."""

from __future__ import annotations

import json
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.errors import StrataError, message_of
from napari_strata.core.labelling import labelling_of
from napari_strata.core.notes import hearing_notes
from napari_strata.io.edited import sparing_edits
from napari_strata.io.files import section_name
from napari_strata.io.read import files_read
from napari_strata.io.writing import writing

RESULT, REPORT, RECORD = "result.h5ad", "report.html", "record.json"
Row = dict[str, Any]


@dataclass(frozen=True)
class Task:
    source: Path
    folder: Path
    reading: dict[str, Any]
    finding: dict[str, Any]
    inputs: str  # changes with the section's files and with the settings

    def earlier_row(self) -> Row | None:
        record = _record_in(self.folder)
        is_whole = record.get("inputs") == self.inputs and all(
            (self.folder / name).exists() for name in (RESULT, REPORT)
        )
        return record["row"] if is_whole else None


def tasks_for(sources: list[Path], out: Path, reading: dict[str, Any], finding: dict[str, Any]) -> list[Task]:
    """Each section gets a folder of its own name, unless that holds something else."""
    tasks: dict[str, Task] = {}
    for source in dict.fromkeys(sources):
        name = section_name(source)
        distinct = f"{name}_{sha256(str(source).encode()).hexdigest()[:6]}"
        is_free = not (out / name).exists() or _record_in(out / name).get("source") == str(source)
        folder = out / (name if is_free and name.lower() not in tasks and not (out / distinct).exists() else distinct)
        if source.is_relative_to(folder):
            raise StrataError(f"{source} lies where its results would go; choose another folder for them.")
        inputs = sha256(
            repr((_stamps(source, out, reading), sorted(reading.items()), sorted(finding.items()))).encode()
        )
        tasks[folder.name.lower()] = Task(source, folder, reading, finding, inputs.hexdigest())
    return list(tasks.values())


def analyse(task: Task) -> Row:
    """The record is completed last, so a run that dies half way is done again."""
    try:
        notes: list[str] = []
        with sparing_edits(task.folder / RESULT, task.folder / REPORT), hearing_notes(notes.append):
            section = strata.read(task.source, **task.reading)
            strata.find_domains(section, **task.finding)
        _keep_record(task)
        with sparing_edits(), hearing_notes(notes.append):
            strata.write(section, task.folder / RESULT)
            strata.write_report(section, task.folder / REPORT, title=task.folder.name)
        found = slots.recorded(section, "domains")
        row = {
            "spots": section.n_obs,
            "genes": section.n_vars,
            "domains": found["n_domains"],
            "structured": found["structured"],
            "confidence": round(float(section.obs[labelling_of(section).confidence_key].mean()), 3),
            "best_embedding": found["keys"][0],
            "notes": " ".join(notes) or None,
        }
        _keep_record(task, inputs=task.inputs, row=row)
    except Exception as error:  # whatever is wrong with one section, the others go on
        return {"error": message_of(error)}
    return row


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
