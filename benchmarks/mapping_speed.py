"""The eight mapping tasks beside Tangram, and 100,000 simulated cells onto 36,000 spots."""

import resource
import sys
from functools import partial

from common import run_peer, seconds
from mapping_accuracy import PAIRS, PLACEMENTS

import napari_strata as strata


def whole_job(cells, section):
    mapping = strata.map_cells(cells, section)
    mapping.impute(cells.var_names[:100])
    if "cell_type" in cells.obs:
        mapping.transfer_labels("cell_type")


cases = [(task.cells, task.section) for task in (*PAIRS.values(), *PLACEMENTS.values())]
print(f"The first task, with imports: {seconds(partial(whole_job, *cases[0])):.1f} s")
ours = sum(seconds(partial(whole_job, *case)) for case in cases)
print(f"Eight tasks: {ours:.1f} s", flush=True)
theirs = sum(run_peer("tangram", *case)[0] for case in cases)
print(f"Tangram: {theirs:.0f} s, ratio {theirs / ours:.1f}", flush=True)

large = strata.simulate_reference(n_cells=100_000, n_genes=1000), strata.simulate_section(n_spots=36_000, n_genes=1000)
took = seconds(partial(whole_job, *large))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
print(f"100,000 cells onto 36,000 spots: {took:.0f} s; the process peaked at {peak:.1f} GB, inputs included")
