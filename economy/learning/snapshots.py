"""State as plain named arrays, which can be stored without pickling and restored exactly."""

from typing import Any

from numpy.typing import NDArray

Snapshot = dict[str, NDArray[Any]]


def nest(prefix: str, part: Snapshot) -> Snapshot:
    return {f"{prefix}/{name}": array for name, array in part.items()}


def unnest(prefix: str, whole: Snapshot) -> Snapshot:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in whole.items() if name.startswith(start)}


def copy_of(arrays: Snapshot) -> Snapshot:
    return {name: array.copy() for name, array in arrays.items()}


def overwrite(arrays: Snapshot, saved: Snapshot) -> None:
    for name, array in arrays.items():
        array[...] = saved[name]
