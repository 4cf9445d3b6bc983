"""The one place that decides how kernels are compiled and where they are cached."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

import numba
from platformdirs import user_cache_path

from masterymap.sources import compute_code_digest

# Every fast-math flag but those that assume there is no infinity or NaN: a log density needs both.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
_NUMBA: Any = numba.config
_CACHE = _NUMBA.CACHE_DIR or str(user_cache_path("masterymap"))


def njit_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, cached, and free of the interpreter lock."""
    return _compile_kernel(function)


def njit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A small kernel that is written into its callers, so that their loops still vectorize."""
    return _compile_kernel(function, inline="always")


def njit_without_refcounts[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that allocates nothing, so it counts no references: quicker to compile and to call."""
    return _compile_kernel(function, _nrt=False)


def njit_internal[Function: Callable[..., Any]](function: Function) -> Function:
    """An `njit_without_refcounts` kernel that only other kernels call, so it needs no code to unpack Python's
    objects.
    """
    return _compile_kernel(function, _nrt=False, no_cpython_wrapper=True)


@cache
def compile_callback(function: Callable[..., Any], signature: Any) -> Any:
    """`function` compiled as a value to pass to kernels. Its type is its signature, so they stay cached."""
    with _use_module_cache_directory(function):
        return numba.cfunc(signature, **_OPTIONS)(function)


def _compile_kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    with _use_module_cache_directory(function):
        # A callee that is not inlined exists twice, optimized to round differently, and which copy runs
        # depends on whether it was compiled in this process or loaded from the cache.
        options |= {"nogil": True, "no_cfunc_wrapper": True, "forceinline": True}
        return cast(Function, numba.njit(**_OPTIONS, **options)(function))


@contextmanager
def _use_module_cache_directory(function: Callable[..., Any]) -> Iterator[None]:
    # Numba's own cache misses an edit to a callee in another file, so the directory is named for all the
    # code that the kernel's module imports. Numba reads this setting when it decorates.
    previous = _NUMBA.CACHE_DIR
    _NUMBA.CACHE_DIR = f"{_CACHE}/{compute_code_digest(function.__module__)[:16]}"
    try:
        yield
    finally:
        _NUMBA.CACHE_DIR = previous


def map_in_threads[Job, Result](
    apply: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> list[Result]:
    """`apply` on each job, in order. Cut jobs without regard to `threads`, so no result depends on it."""
    if threads <= 1:
        return [apply(job) for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(apply, jobs))
