import threading

import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import pdgm
from pdgm import blas


def threads():
    return {pool["num_threads"] for pool in blas._libraries().info()}


@pytest.fixture
def two_threads():
    before = max(threads())
    yield set_from_a_thread(2)
    set_from_a_thread(before)


def set_from_a_thread(count):
    setter = threading.Thread(target=threadpool_limits, args=[count])
    setter.start(), setter.join()
    return threads()


@pytest.mark.parametrize("leaving", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_overlapping_threads_leave_the_users_setting(two_threads, leaving):
    entered, done = threading.Semaphore(0), threading.Semaphore(0)
    leave, end = [threading.Event() for _ in leaving], threading.Event()

    def work(k):
        with blas.one_thread():
            entered.release()
            leave[k].wait()
        done.release()
        end.wait()  # as in a pool, the thread lives on

    for k in range(3):
        threading.Thread(target=work, args=[k], daemon=True).start()
        entered.acquire()
    during = threads()
    for k in leaving:
        leave[k].set()
        done.acquire()
    after = threads()
    end.set()
    assert during == {1} and after == two_threads


def test_a_tables_methods_run_on_one_thread_and_restore_it_after_an_error(two_threads):
    seen = []

    def columns():
        seen.append(threads())
        yield from ("a", "nowhere")

    with pytest.raises(pdgm.PdgmError):
        pd.DataFrame({"a": [1.0, 2, 4], "b": [1.0, 3, 2]}).gm.independence_graph(columns())
    assert seen == [{1}] and threads() == two_threads
