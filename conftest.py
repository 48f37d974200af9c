import pytest

import napari_strata


@pytest.fixture(autouse=True)
def _nothing_is_written_outside_the_test(request, monkeypatch, tmp_path_factory, doctest_namespace):
    """Commands and docks keep records in the user's data folder, and examples write where they run."""
    scratch = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("XDG_DATA_HOME", str(scratch))
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(scratch)
        doctest_namespace["strata"] = napari_strata
        if request.node.name.endswith("read_outlines"):  # the one example that needs an instrument's folder
            from instruments import random_section, xenium

            (scratch / "xenium").mkdir()
            xenium(random_section(0), scratch / "xenium")
