"""Settings shared by the tests, the docstrings' examples and the manual's."""

import matplotlib.pyplot as plt
import pytest

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def _clean_slate(request, monkeypatch):
    """Run an example in an empty folder, and close the figures that any test leaves open."""
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
    yield
    plt.close("all")
