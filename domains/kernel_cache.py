"""Where compiled kernels are kept: in a folder that is named after all our source.

numba judges a kernel to be fresh by its own file alone, though the kernel holds code and constants
from many others. A folder for each version, unlike a stamp, also means that no process can pair a
new index with old code while another is writing them.
"""

import shutil
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

from domains.source import SOURCE_DIGEST


class _BySource:
    def get_cache_path(self) -> str:
        return _sole_folder(super().get_cache_path())  # type: ignore[misc]


# numba's own places, in its order: NUMBA_CACHE_DIR, __pycache__, and the user's cache.
class Chosen(_BySource, caching.UserProvidedCacheLocator): ...  # type: ignore[misc]


class InTree(_BySource, caching.InTreeCacheLocator): ...  # type: ignore[misc]


class UserWide(_BySource, caching.UserWideCacheLocator): ...  # type: ignore[misc]


LOCATORS = ",".join(f"{__name__}.{each.__name__}" for each in (Chosen, InTree, UserWide))

_kernels: list[Any] = []


def cached_njit(function: Any, **options: Any) -> Any:
    """`numba.njit`, with a cache if any of those places can be written."""
    # The setting is global, and the user's own functions must keep theirs.
    theirs, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, LOCATORS
    try:
        _kernels.append(numba.njit(cache=True, **options)(function))
        return _kernels[-1]
    except RuntimeError:  # "no locator available"
        return numba.njit(**options)(function)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = theirs


def load_compiled() -> None:
    """Load every version that is on disk of each kernel imported so far, and compile none."""
    for kernel in _kernels:
        for key in kernel._cache._cache_file._load_index():
            if key == kernel._cache._index_key(key[0], kernel.targetctx.codegen()):
                kernel.compile(key[0])


@cache
def _sole_folder(place: str) -> str:
    """Those of other versions are deleted. Each installation has places of its own."""
    folder = Path(place, f"kernels-{SOURCE_DIGEST}")
    for other in set(Path(place).glob("kernels-*")) - {folder}:
        shutil.rmtree(other, ignore_errors=True)
    return str(folder)
