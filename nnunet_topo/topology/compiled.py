"""How the package's inner loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    """Compile without the GIL, and cache beside the source or, if that is read-only, in the user's cache folder."""
    try:
        return numba.njit(cache=True, nogil=True)(function)
    except RuntimeError:  # numba found no folder at all to write to
        return numba.njit(nogil=True)(function)
