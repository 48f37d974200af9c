"""Wrote the files beside it, all simulated. Run it in a new folder, with a released version on the path."""

from pathlib import Path

import numpy as np
import pandas as pd

import napari_strata as strata

section = strata.simulate_section(n_spots=80, n_genes=24)
cells = strata.simulate_reference(n_cells=60, n_genes=24)
library = section.uns["spatial"]["simulated"]
library["images"]["hires"] = library["images"]["hires"][::20, ::20].copy()
library["scalefactors"]["tissue_hires_scalef"] /= 20
section.obsm = {key: section.obsm[key] for key in ("spatial", "noise_0.3")}

strata.find_domains(section, 3, keys=["noise_0.3"])
strata.merge_domains(section, ["1"], "Écorce")
strata.assign(section, section.obs_names[:5], "Necrosis")
strata.exclude(section, section.obs_names[-3:])
strata.recolour(section, "strata_final", "Necrosis", "#123456")
strata.place_image(section, [[1, 0, 30], [0, 1, 20], [0, 0, 1]])
mapping = strata.map_cells(cells, section)
mapping.write_into(section=section, labels="cell_type", genes=["Gene1"])
strata.write(section, "section.h5ad")
mapping.save("mapping.h5")
mapping.positions.to_csv("positions.csv")
mapping.impute(["Gene1"]).join(mapping.transfer_labels("cell_type")).to_csv("spots.csv")

ids = pd.DataFrame({"fov": 1, "cell_ID": [1, 2, 3, 4]})
centres = np.array([[100, 100], [300, 150], [120, 400], [350, 900]])
corners = (centres[:, None] + [[-20, -20], [20, -20], [20, 20], [-20, 20]]).reshape(-1, 2)
Path("cosmx").mkdir()
ids.assign(CenterX_global_px=centres[:, 0], CenterY_global_px=centres[:, 1]).to_csv(
    "cosmx/metadata_file.csv", index=False
)
ids.loc[ids.index.repeat(4)].assign(x_global_px=corners[:, 0], y_global_px=corners[:, 1]).to_csv(
    "cosmx/polygons.csv", index=False
)
cosmx = strata.read("cosmx")
cosmx.uns["strata"]["outlines"]["path"] = "cosmx/polygons.csv"  # so that the file holds no path of this machine
strata.write(cosmx, "cosmx.h5ad")
