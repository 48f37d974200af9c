import re
from pathlib import Path

import napari_strata as strata

PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")


def test_the_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    assert "Deep" in set(strata.read("result.h5ad").obs["strata_final"])


def test_every_public_function_is_listed():
    assert [
        name
        for name in strata.__all__
        if name.islower() and callable(getattr(strata, name)) and f"`{name}`" not in PAGE
    ] == []
