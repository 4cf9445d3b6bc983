"""Functions whose implementation is chosen at compile time by the type of their first argument."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numba.extending import overload


def dispatch_on_type(kernels: Mapping[type, Callable[..., Any]]) -> Callable[..., Any]:
    """One function that stands for several kernels, at no cost at run time.

    `kernels` maps a named tuple class or a NumPy scalar type to the kernel that takes it as its first
    argument. Called from Python, the function runs that kernel's Python source.
    """

    def dispatch(first: Any, *arguments: Any) -> Any:
        kernel: Any = kernels[type(first) if isinstance(first, tuple) else np.asarray(first).dtype.type]
        return kernel.py_func(first, *arguments)

    def select_kernel(first: Any, *arguments: Any) -> Callable[..., Any]:
        kernel = kernels[getattr(first, "instance_class", None) or np.dtype(first.name).type]
        return lambda first, *arguments: kernel(first, *arguments)

    overload(dispatch, jit_options={"_nrt": False, "forceinline": True}, strict=False)(select_kernel)  # type: ignore[typeddict-unknown-key]
    return dispatch
