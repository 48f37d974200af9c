"""The jobs that train networks, warm, on the GPU and on the CPU of one machine."""

from functools import partial

from common import seconds, tasks

import napari_strata as strata

cells, spots, cortex = map(tasks.read, ["pdac_sc", "pdac_st", "dlpfc_151510"])
cortex.obs["drawn"] = cortex.obs["domain"].iloc[::10]
JOBS = {
    "mapping": lambda device: strata.map_cells(cells, spots, device=device).summary,
    "five backbones": lambda device: strata.compare_backbones(cells, "cell_type", device=device),
    "spagcn": lambda device: strata.sample_embeddings(cortex.copy(), samplers="spagcn", device=device),
    "resept": lambda device: strata.sample_embeddings(cortex.copy(), samplers="resept", device=device),
    "segmenter": lambda device: strata.segment(cortex.copy(), "drawn", method="resept", device=device),
}
for name, job in JOBS.items():
    job("cuda")
    print(name, *(f"{device} {seconds(partial(job, device)):.1f} s" for device in ("cuda", "cpu")), flush=True)
