"""The one way in which pdgm compiles a loop. Importing this module imports numba.

Kernels release the interpreter's lock, so threads run them side by side. numba's cache does not
notice a change in another file, so a kernel that calls into one must name it in `calls`.
"""

import inspect
import sys
import zlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numba
from numba.core import event
from numba.extending import intrinsic

_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
STEP_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}


def kernel(
    function: Callable[..., Any] | None = None, /, calls: Sequence[ModuleType] = (), **options: Any
) -> Any:
    """Compile a function that Python calls: `@kernel`, or `@kernel(fastmath=True)`.

    The machine code is kept beside the source, or else in the user's cache folder. Where neither
    can be written, each process compiles for itself.
    """
    if function is None:
        return lambda function: kernel(function, calls, **options)
    if calls:  # the cache's file is named after the function
        function.__qualname__ += f"_{zlib.crc32(''.join(map(inspect.getsource, calls)).encode())}"
    try:
        return numba.njit(function, cache=True, **_OPTIONS | options)
    except RuntimeError:
        return numba.njit(function, **_OPTIONS | options)


def instruction(function: Callable[..., Any]) -> Any:
    """Declare a step that is written in LLVM's instructions. Callers omit its first argument."""
    return intrinsic(function)


def step(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function that only kernels call, and that allocates no array.

    With no entry for Python and no reference counts, it compiles and runs faster than a kernel.
    """
    if function is None:
        return lambda function: step(function, **options)
    return numba.njit(function, **STEP_OPTIONS | options)


class _Notice(event.Listener):
    """Explain the wait, once for each file of kernels. A load from the cache raises no event."""

    def __init__(self) -> None:
        self.told: set[str] = set()

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        package, _, name = str(dispatcher.py_func.__module__).rpartition(".")
        entry = not dispatcher.targetoptions.get("no_cpython_wrapper")
        if package == __package__ and entry and name not in self.told:
            self.told.add(name)
            print(f"pdgm is compiling its {name} loops for this machine...", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
