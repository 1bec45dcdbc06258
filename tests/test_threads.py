import signal
import threading
import time

import pytest

from pdgm import threads


def test_a_bar_shows_only_on_a_long_run(monkeypatch, capsys):
    assert list(threads.progress(range(3), "Counting")) == [0, 1, 2]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(threads, "QUIET_SECONDS", -1)
    assert list(threads.progress(range(3), "Counting")) == [0, 1, 2]
    assert "Counting" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_an_interrupt_ends_the_workers_too(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 2)
    ended = threading.Event()

    def endless(item):
        try:
            if item == 1:
                time.sleep(0.05)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            for _ in range(20_000):
                threads.checkpoint()
                time.sleep(0.001)
        finally:
            ended.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threads.in_parallel(endless, range(2), "Waiting")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert ended.wait(5)
