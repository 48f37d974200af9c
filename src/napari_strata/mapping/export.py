"""A mapping's results as files in a folder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from napari_strata.io.write import write
from napari_strata.io.writing import write_table, writing_folder

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.mapping.result import Mapping


def export_mapping(mapping: Mapping, section: AnnData, folder: Path, labels: str | None, genes: Sequence[str]) -> None:
    """The tables, the mapping itself and the section with its results. They appear together or not at all."""
    with writing_folder(folder) as scratch:
        tables = {"cell_positions": mapping.positions.rename_axis("cell"), "self_check": mapping.check}
        tables |= {"spot_unexplained": mapping.unexplained.rename_axis("barcode").to_frame()}
        tables |= {"unexplained_genes": mapping.unexplained_genes}
        if labels is not None:
            tables["type_verdicts"] = mapping.type_verdicts(labels)
            tables["spot_labels"] = mapping.transfer_labels(labels).rename_axis("barcode")
            tables["spot_proportions"] = mapping.proportions(labels).rename_axis("barcode")
        if genes:
            tables["imputed_genes"] = mapping.impute(genes).add_suffix(" (imputed)").rename_axis("barcode")
        for name, table in tables.items():
            write_table(table, scratch / f"{name}.csv")
        mapping.write_into(section=section, labels=labels, genes=genes)
        mapping.save(scratch / "mapping.h5")
        write(section, scratch / "section_mapped.h5ad")
