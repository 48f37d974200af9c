import pytest

import napari_strata

BRIEF = {
    "mapping.chain.STEPS": dict.fromkeys(range(1, 5), 15),
    "mapping.placement.STEPS": 20,
    "domains.members.MEMBERS": {"mixture": 8, "kmeans": 4, "leiden": 2},
    "ranking.fidelity.WIDTHS": (20,),
    "ranking.fidelity.SCALES": (1.0,),
}


@pytest.fixture
def brief_models(monkeypatch):
    """For tests of what is done with a result, not of how good it is."""
    for name, value in BRIEF.items():
        monkeypatch.setattr(f"napari_strata.{name}", value)


@pytest.fixture(autouse=True)
def _nothing_is_written_outside_the_test(request, monkeypatch, tmp_path_factory, doctest_namespace):
    """Commands and docks keep records in the user's data folder, and examples write where they run."""
    scratch = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("XDG_DATA_HOME", str(scratch))
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(scratch)
        request.getfixturevalue("brief_models")
        doctest_namespace["strata"] = napari_strata
        if request.node.name.endswith("read_outlines"):  # the one example that needs an instrument's folder
            from instruments import random_section, xenium

            (scratch / "xenium").mkdir()
            xenium(random_section(0), scratch / "xenium")
