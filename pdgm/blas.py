"""Keep BLAS to one thread during pdgm's work.

Its matrices are many and small, and it runs threads of its own. BLAS's threads would wait for each
other at every product, which on a busy machine takes many times as long as the product.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_owner = threading.Lock()


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS, unless another call has done so.

    The setting is the whole process's, and only the thread that changed it can restore it. So the
    first caller does both, and those that overlap with it do neither.
    """
    if not _owner.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=1):
            yield
    finally:
        _owner.release()


def limit_methods(cls: type) -> None:
    """Make the public methods that a class defines run under `one_thread`."""

    def limited(method: Callable) -> Callable:
        @functools.wraps(method)
        def call(*args: Any, **options: Any) -> Any:
            with one_thread():
                return method(*args, **options)

        return call

    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(cls, name, limited(method))
