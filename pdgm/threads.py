"""Long runs: on all cores, with a progress bar, and stopped at once by Ctrl-C."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from pdgm import blas

Item = TypeVar("Item")
Result = TypeVar("Result")

QUIET_SECONDS = 2.0
_worker = threading.local()  # `stop` is set in the threads of `in_parallel` alone


def checkpoint() -> None:
    """End a worker whose run was interrupted. Call it often in anything that takes long."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise CancelledError


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Go through the items, with a bar once that has taken long. Workers show no bars."""
    started, bar = time.monotonic(), None
    try:
        for done, item in enumerate(items, 1):
            checkpoint()
            yield item
            if bar is not None:
                bar.update()
            elif time.monotonic() - started > QUIET_SECONDS and not hasattr(_worker, "stop"):
                from tqdm import tqdm

                total = len(items) if isinstance(items, Sized) else total
                bar = tqdm(desc=label, total=total, initial=done, leave=False)
    finally:
        if bar is not None:
            bar.close()


def cores() -> int:
    """Count the cores that this thread may use: one, if it is itself a worker."""
    if hasattr(_worker, "stop"):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], label: str
) -> list[Result]:
    """Give `[function(item) for item in items]`, computed by one thread for each core."""
    items = list(items)
    if min(cores(), len(items)) <= 1:
        return [function(item) for item in progress(items, label)]
    stop = threading.Event()
    pool = ThreadPoolExecutor(cores(), initializer=lambda: setattr(_worker, "stop", stop))
    try:
        with blas.one_thread():
            return list(progress(pool.map(function, items), label, len(items)))
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)
