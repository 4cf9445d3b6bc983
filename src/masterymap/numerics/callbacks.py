"""Compiled callbacks that are cheap to pass to a kernel."""

from typing import Any

import numba
from numba.core.types import WrapperAddressProtocol


class TypedCallback(WrapperAddressProtocol):
    """`callback`, from `compile_callback`, with its type inferred once.

    Numba otherwise infers it at every call, which takes longer than a small model's gradient.
    """

    def __init__(self, callback: Any) -> None:
        self._callback = callback
        self._numba_type_ = numba.typeof(callback)

    def __wrapper_address__(self) -> int:
        return int(self._callback.address)

    def signature(self) -> Any:
        return self._numba_type_.signature
