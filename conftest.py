import pytest


@pytest.fixture(autouse=True)
def _nothing_is_written_outside_the_test(request, monkeypatch, tmp_path_factory):
    """Commands and docks keep records in the user's data folder, and examples write where they run."""
    scratch = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("XDG_DATA_HOME", str(scratch))
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(scratch)
