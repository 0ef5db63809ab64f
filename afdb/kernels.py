"""Compiling the inner loops with numba."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without Python's lock. The machine code is kept, if any folder can take it."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # The install is read-only, and so is the home folder.
            return numba.njit(nogil=True, **options)(function)

    return compiled
