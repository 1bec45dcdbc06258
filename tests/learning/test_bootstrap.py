import numpy as np
import pandas as pd
import pytest

from pdgm import threads
from pdgm.learning.bootstrap import bootstrap
from pdgm.sources.frame import FrameSource


def test_resamples_do_not_depend_on_the_number_of_cores(monkeypatch):
    source = FrameSource(pd.DataFrame({"x": np.random.default_rng(0).normal(size=400)}))
    means = []
    for cores in (1, 4):
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        means.append(bootstrap(source, lambda s: s.moments([0]).mean[0], 200, rng=3))
    assert means[0] == means[1]
    assert np.std(means[0]) == pytest.approx(1 / 20, rel=0.2)
