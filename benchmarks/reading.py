"""Reading Visium beside squidpy, refusing a broken file, and the first picture of a large slide: whole processes."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from common import DATA, seconds

SIDE, TILE = 40_000, 512
FOLDER = DATA / "vendor/visium_v1_scanpy"  # the one that has every file squidpy needs
SHOW = """
import resource, sys, napari_strata as strata
section = strata.simulate_section()
strata.add_image(section, sys.argv[1], image_scale=5)
viewer = strata.view(section, block=False)
assert viewer.screenshot(flash=False).std() > 1
print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB at most,", viewer.layers[0].data.shapes[0])
"""


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def timed(code, *arguments):
    return seconds(lambda: python(code, *arguments).check_returncode(), repeats=7)


ours = timed("import sys, napari_strata; napari_strata.read(sys.argv[1])", FOLDER)
theirs = timed("import sys, squidpy; squidpy.read.visium(sys.argv[1])", FOLDER)
print(f"Visium: {ours:.2f} s; squidpy: {theirs:.2f} s; ratio {theirs / ours:.1f}")

with tempfile.TemporaryDirectory() as scratch:
    broken, slide = Path(scratch, "broken.h5ad"), Path(scratch, "slide.ome.tif")
    broken.write_bytes((DATA / "sections/dlpfc_151510.h5ad").read_bytes()[:1_000_000])
    took = seconds(lambda: python("from napari_strata.cli.commands import app; app()", "domains", broken))
    print(f"A truncated file is refused in {took:.2f} s")

    tile = np.tile(np.arange(TILE, dtype=np.uint8)[:, None, None], (1, TILE, 3))
    with tifffile.TiffWriter(slide, bigtiff=True) as file:
        for side in (SIDE, SIDE // 4, SIDE // 16, SIDE // 32):
            tiles = (tile for _ in range((-(-side // TILE)) ** 2))
            level = {"subifds": 3} if side == SIDE else {"subfiletype": 1}
            file.write(tiles, shape=(side, side, 3), dtype=np.uint8, tile=(TILE, TILE), compression="zstd", **level)
    shown = python(SHOW, slide)
    print("The slide in a window:", shown.stdout or shown.stderr)
