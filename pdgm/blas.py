"""Keep BLAS to one thread while pdgm's own threads call it; otherwise they fight for the cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """The setting is the whole process's, so the last of several callers to leave restores it."""
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            _limit.enter_context(_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.close()
