import pytest
from hypothesis import HealthCheck, settings

import napari_strata as strata

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def _simulated():
    return strata.simulate_section(n_spots=900, n_genes=200, depth=500)


@pytest.fixture
def section(_simulated):
    return _simulated.copy()


@pytest.fixture(scope="session")
def _reference():
    return strata.simulate_reference(n_cells=800, n_genes=200)


@pytest.fixture
def cells(_reference):
    return _reference.copy()
