"""Seurat objects, of versions 3 to 5."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, choose
from napari_strata.core.notes import listed, note
from napari_strata.io.r.values import Value

if TYPE_CHECKING:
    from anndata import AnnData

IMAGE = "seurat_image"  # the column that says which of several a spot is in
GRID = {"tissue": "in_tissue", "row": "array_row", "col": "array_col"}


def claims(value: Value) -> bool:
    return bool(value["assays"] and value["meta.data"])


def table_of(seurat: Value, path: Path, assay: str | None) -> AnnData:
    """The counts of one assay, with the metadata and the reductions."""
    from anndata import AnnData

    assays = seurat["assays"].entries
    assay = choose(path, "assays", "sample", assay or _measured_assay(seurat), list(assays))
    if len(assays) > 1:
        note(f"The assay {assay} is used, of {listed(list(assays))}. For another, set sample=.")
    counts, cells, genes = _counts(assays[assay], path)
    obs, identities = seurat["meta.data"].frame(), seurat["active.ident"]
    active = pd.Series(identities.column, identities["names"].array).reindex(obs.index)
    if active.nunique() > 1 and not any(active.astype(str).equals(obs[name].astype(str)) for name in obs):
        obs["active.ident"] = active
    var = (assays[assay]["meta.features"] or assays[assay]["meta.data"]).frame(genes)
    order = np.argsort(obs.index.get_indexer(cells), kind="stable")
    table = AnnData(counts if (np.diff(order) > 0).all() else counts[order], obs.reindex(cells[order]), var)
    for name, reduction in seurat["reductions"].entries.items():
        stored = reduction["cell.embeddings"]
        if (rows := pd.DataFrame(stored.shaped, stored.names_along(0)).reindex(table.obs_names)).notna().any(axis=None):
            table.obsm[f"X_{name}"] = rows.to_numpy()
    return table


def _measured_assay(seurat: Value) -> str:
    """The active one, unless that was corrected, integrated or sketched from another."""
    assays, active = seurat["assays"].entries, str(seurat["active.assay"].array[0])
    imaged = {str(name) for image in seurat["images"].entries.values() for name in image["assay"].array}

    def merit(name: str) -> tuple[bool, ...]:
        assay = assays[name]
        has_counts = bool(len(assay["counts"].names_along(0)) or _layers(assay, "counts"))
        is_derived = assay.kind == "SCTAssay" or name in ("SCT", "sketch") or len(assay["assay.orig"].array) > 0
        return has_counts, not is_derived, name in imaged or name == "RNA", name == active

    return max(assays, key=merit)


def _layers(assay: Value, kind: str) -> dict[str, Value]:
    return {name: layer for name, layer in assay["layers"].entries.items() if name.split(".")[0] == kind}


def _counts(assay: Value, path: Path) -> tuple[sparse.csr_matrix, pd.Index, pd.Index]:
    """Without counts, the normalised values. Split layers are joined, as by JoinLayers."""
    if not assay["layers"]:
        stored = assay["counts"] if len(assay["counts"].names_along(0)) else assay["data"]
        return stored.cells_by_genes(), stored.names_along(1), stored.names_along(0)
    has_cell, has_gene = (
        pd.DataFrame(each.shaped, each.names_along(0), each.names_along(1)).astype(bool)
        for each in (assay["cells"], assay["features"])
    )
    if not (layers := _layers(assay, "counts") or _layers(assay, "data")):
        raise StrataError(f"{path} has no layer of counts or data in that assay; name another with sample=.")
    parts = []
    for name, layer in layers.items():
        part, columns = layer.cells_by_genes(), np.flatnonzero(has_gene[name]).astype(np.int32)
        parts.append(sparse.csr_matrix((part.data, columns[part.indices], part.indptr), (part.shape[0], len(has_gene))))
    cells = pd.Index(np.concatenate([has_cell.index[has_cell[name]] for name in layers]))
    counts, is_first = sparse.vstack(parts, "csr"), ~cells.duplicated()  # a joined layer may lie beside its parts
    return counts if is_first.all() else counts[is_first], cells[is_first], has_gene.index


def place(section: AnnData, seurat: Value, _: Path) -> None:
    """Each image is a section. One that was cropped from another adds no spots, and is left out."""
    images = {name: (image, _positions(image)) for name, image in seurat["images"].entries.items()}
    xy, source = np.full((section.n_obs, 2), np.nan), np.full(section.n_obs, None)
    grid = pd.DataFrame(np.nan, section.obs_names, list(GRID.values()))
    for name, (image, positions) in sorted(images.items(), key=lambda each: -len(each[1][1])):
        positions = positions[~positions.index.duplicated()].reindex(section.obs_names)
        if (is_new := positions["x"].notna().to_numpy() & pd.isna(source)).any():
            xy[is_new], source[is_new] = positions[["x", "y"]][is_new], name
            grid.loc[is_new] = positions.reindex(columns=grid.columns)[is_new].astype(float)
            slots.set_library(section, name, _library(image, xy[is_new]))
    if not (used := [name for name in images if name in slots.libraries(section)]):
        return
    section.obsm[slots.SPATIAL] = xy
    section.obs = section.obs.assign(**grid.dropna(axis=1).astype(int))
    if len(used) > 1:
        section.obs[IMAGE] = pd.Categorical(source, used)


def _positions(image: Value) -> pd.DataFrame:
    """``x`` across the picture and ``y`` down it, by cell."""
    if image["coordinates"]:
        return image["coordinates"].frame().rename(columns={"imagecol": "x", "imagerow": "y", **GRID})
    boundaries = image["boundaries"].items
    if centroids := next((each for each in boundaries if each["coords"]), None):
        xy, cells = centroids["coords"].shaped[:, :2], centroids["cells"].array
    else:
        polygons = boundaries[0]["polygons"].items
        xy, cells = (
            np.array([each["labpt"].array for each in polygons]),
            np.array([each["ID"].array[0] for each in polygons]),
        )
    # Until Seurat 5.4, which says so in this slot, a Visium picture's x ran down it.
    is_turned = bool(image["scale.factors"]) and "horizontal" not in list(image["coords_x_orientation"].array)
    return pd.DataFrame(xy, cells, ["y", "x"] if is_turned else ["x", "y"])


def _library(image: Value, xy: np.ndarray) -> dict[str, Any]:
    """The object does not say which of Space Ranger's pictures it holds: the largest in which its spots lie."""
    stated = {name: float(value.array[0]) for name, value in image["scale.factors"].entries.items() if len(value.array)}
    if not stated or len(image["image"]["dim"].array) < 2:
        return {}
    pixels = (image["image"].shaped.clip(0, 1) * 255).round().astype(np.uint8, order="C")
    scales = sorted(stated[name] for name in ("lowres", "hires") if name in stated)
    fitting = [scale for scale in scales if (xy * scale < pixels.shape[1::-1]).all(axis=1).mean() > 0.95]
    factors = {"tissue_hires_scalef": max(fitting, default=scales[0])}
    if stated.get("spot", 0) > 1:  # before version 4.3 that slot held a scale factor
        factors |= {f"{name}_diameter_fullres": stated[name] for name in ("spot", "fiducial") if name in stated}
    return {"images": {"hires": pixels}, "scalefactors": factors}
