from concurrent.futures import ThreadPoolExecutor

import esda
import numpy as np
import pytest
from libpysal import weights
from threadpoolctl import threadpool_info

from napari_strata import StrataError
from napari_strata.numerics.parallel import serial_blas
from napari_strata.spatial.autocorrelation import gearys_c, morans_i
from napari_strata.spatial.graph import spatial_graph

ROWS, COLUMNS = np.indices((20, 20)).reshape(2, -1)
HEXAGONAL = np.column_stack([COLUMNS + ROWS % 2 / 2, ROWS * 3**0.5 / 2])
SQUARE = np.column_stack([COLUMNS, ROWS]).astype(float)
SCATTERED = np.random.default_rng(0).random((400, 2))


@pytest.mark.filterwarnings("ignore:The weights matrix is not fully connected")
@pytest.mark.parametrize("options", [{"radius": 0.05}, {"n_neighbors": 4}])
def test_statistics_match_esda(options):
    values = np.random.default_rng(1).normal(size=(400, 2)) + SCATTERED * [5, 0]
    theirs = weights.KNN(SCATTERED, 4) if "n_neighbors" in options else weights.DistanceBand(SCATTERED, 0.05)
    graph = spatial_graph(SCATTERED, **options)
    np.testing.assert_allclose(morans_i(graph, values), [esda.Moran(v, theirs, permutations=0).I for v in values.T])
    np.testing.assert_allclose(gearys_c(graph, values), [esda.Geary(v, theirs, permutations=0).C for v in values.T])


@pytest.mark.parametrize(("lattice", "degree"), [(HEXAGONAL, 6), (SQUARE, 4)])
def test_lattices_get_their_adjacent_spots_only(lattice, degree):
    jittered = (lattice + np.random.default_rng(0).normal(0, 0.02, lattice.shape)) * 137
    degrees = spatial_graph(jittered).sum(axis=1)
    inner = (ROWS % 19 > 0) & (COLUMNS % 19 > 0)
    assert (degrees[inner] == degree).all()
    assert degrees[0] == 2  # a corner does not reach across the tissue for more


def test_scattered_cells_get_mutual_neighbours():
    xy = np.vstack([SCATTERED, np.tile(SCATTERED[0], (9, 1))])
    graph = spatial_graph(xy)
    assert (graph != graph.T).nnz == 0
    assert not graph.diagonal().any()
    assert graph.sum(axis=1).min() >= 6


def test_a_radius_in_the_wrong_units_is_refused():
    with pytest.raises(StrataError, match="units of the coordinates"):
        spatial_graph(SQUARE * 100, radius=2**0.5)


def test_blas_is_serial_in_one_job_after_another_and_restored_between():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    usual = threads()
    assert serial_blas(threads)() == {1}
    with ThreadPoolExecutor(1) as other_thread:
        assert other_thread.submit(serial_blas(threads)).result() == {1}
    assert threads() == usual
