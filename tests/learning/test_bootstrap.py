import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest

from pdgm.data.frame import FrameSource
from pdgm.learning import bootstrap as runs


def test_resamples_do_not_depend_on_the_number_of_cores(monkeypatch):
    source = FrameSource(pd.DataFrame({"x": np.random.default_rng(0).normal(size=400)}))
    means = []
    for cores in (1, 4):
        monkeypatch.setattr(runs, "cores", lambda cores=cores: cores)
        means.append(runs.bootstrap(source, lambda s: s.moments([0]).mean[0], 200, rng=3))
    assert means[0] == means[1]
    assert np.std(means[0]) == pytest.approx(1 / 20, rel=0.2)


def test_a_bar_shows_only_on_a_long_run(monkeypatch, capsys):
    assert list(runs.progress(range(3), "Counting")) == [0, 1, 2]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(runs, "QUIET_SECONDS", -1)
    assert list(runs.progress(range(3), "Counting")) == [0, 1, 2]
    assert "Counting" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_an_interrupt_ends_the_workers_too(monkeypatch):
    monkeypatch.setattr(runs, "cores", lambda: 2)
    ended = threading.Event()

    def endless(item):
        try:
            if item == 1:
                time.sleep(0.05)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            for _ in range(20_000):
                runs.checkpoint()
                time.sleep(0.001)
        finally:
            ended.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            runs.in_parallel(endless, range(2), "Waiting")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert ended.wait(5)
