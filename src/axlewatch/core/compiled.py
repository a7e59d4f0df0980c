"""Numba decorators for the loops that carry state from frame to frame.

Kernels never allocate: callers hand them every array. That lets them run without Numba's reference counting,
which would otherwise cost more per frame than the checks themselves.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import numpy.typing as npt
from numba.core import event
from numba.extending import register_jitable

type Array = npt.NDArray[Any]
type Table = Any  # a NumPy structured array
type Record = Any  # one row of a Table; kernels reach its fields as attributes

GOLDEN = -0x61C8864680B583EB  # 2**64 over the golden ratio, as a signed number
_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(r"^from (axlewatch[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _fingerprint(module: str) -> str:
    """Digest of a module's source and of all that it imports from this package."""
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    imported = []
    for origin, names in _OWN_IMPORT.findall(source.decode()):
        folder = _SOURCE_ROOT.joinpath(*origin.split("."))
        members = [name for name in re.findall(r"\w+", names) if folder.is_dir() and (folder / f"{name}.py").exists()]
        imported += [origin, *(f"{origin}.{name}" for name in members)]
    return hashlib.sha256(source + "".join(map(_fingerprint, imported)).encode()).hexdigest()[:12]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    # Numba's cache misses edits to imported helpers and constants, so an upgrade could run stale code.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline a function into the kernels that call it. Called from Python, it runs as it is written."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def on_first_compile(announce: Callable[[], None]) -> None:
    """Call `announce` if a kernel turns out not to be in the cache, which costs some seconds once."""
    once = cache(announce)
    methods = {"on_start": lambda self, started: once(), "on_end": lambda self, ended: None}
    event.register("numba:compile", type("Announcer", (event.Listener,), methods)())


@helper
def signed(value: Any) -> int:
    """Numba turns a mix of unsigned and signed integers into floats, so widen table values with this."""
    return np.int64(value)  # type: ignore[return-value]


@helper
def scattered(value: int) -> int:
    """Fibonacci hashing to 24 bits, which spreads neighbouring values over a table."""
    return (value * GOLDEN >> 40) & 0xFFFFFF


@helper
def count_bits(word: int) -> int:
    bits = 0
    while word:
        word &= word - 1
        bits += 1
    return bits
