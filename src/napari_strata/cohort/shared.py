"""Domains that a cohort shares: fitted on tiles of every section, and then learnt by each section from its own."""

from __future__ import annotations

from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import anndata
import pandas as pd

import napari_strata as strata
from napari_strata.cohort.section import SUMS, Row, Task
from napari_strata.core import slots
from napari_strata.core.labelling import DOMAINS, Labelling, colours_of
from napari_strata.core.log import set_entries
from napari_strata.core.notes import hearing_notes
from napari_strata.io.edited import sparing_edits
from napari_strata.spatial.spot_graph import MOST_FITTED
from napari_strata.study.coarse import ROW, coarse

FEWEST_TILES = 300  # for each section, however many there are


def tiles_of(task: Task, n_sections: int) -> Row:
    with hearing_notes(lambda _: None):  # labelling the section will say the same
        section = strata.read(task.source, **task.reading)
    return {"tiles": coarse(section, max(MOST_FITTED // n_sections, FEWEST_TILES), task.finding["seed"])}


def with_shared_domains(tiles: dict[Task, anndata.AnnData]) -> list[Task]:
    """The tasks with their tiles' domains, and with inputs that change when any section's domains do."""
    study = strata.join({task.name: table for task, table in tiles.items()})
    domains = strata.find_domains(study, **next(iter(tiles)).finding)
    confidence = study.obs[Labelling(DOMAINS).confidence_key]
    found = pd.DataFrame({"domain": domains.array, "confidence": confidence.array}, study.obs[ROW].to_numpy())
    digest, tasks, start = sha256(found["domain"].cat.codes.to_numpy().tobytes()).hexdigest(), [], 0
    for task, table in tiles.items():
        own = found.iloc[start : (start := start + table.n_obs)]
        tasks.append(replace(task, inputs=f"{task.inputs} {digest}", tiles=own, colours=colours_of(study, DOMAINS)))
    return tasks


def gather_sums(tasks: list[Task], table: pd.DataFrame | None, out: Path) -> None:
    """From each section's file of sums."""
    parts = {task.name: anndata.read_h5ad(task.folder / SUMS) for task in tasks}
    with hearing_notes(lambda _: None):  # joining the tiles has said it
        sums = strata.join(parts, table=None if table is None else table.loc[list(parts)])
    sums.obs[DOMAINS] = pd.Categorical(sums.obs.pop("domain"), list(tasks[0].colours))
    sums.uns[f"{DOMAINS}_colors"] = list(tasks[0].colours.values())
    sums.obsm[slots.SPATIAL][:, 1] = sums.obs[slots.SECTION].cat.codes
    set_entries(sums, [])  # no script can build it from the sections
    with sparing_edits():
        strata.write(sums, out / SUMS)
