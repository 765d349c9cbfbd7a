"""State as plain named arrays, which can be stored without pickling and restored exactly.

A class says what a checkpoint must hold of it by annotating attributes as `Saved[...]`. Each is an
array, a named tuple of arrays, another such object, or anything that JSON can hold. Of a named
tuple, the fields marked `Saved` are kept, or all if none is.

A snapshot shares its arrays with their owner, so store or copy it before the owner moves on.

What a snapshot lacks is left as it is. So an older one needs only its names brought up to date.
"""

import json
from annotationlib import get_annotations
from typing import Annotated, Any, Protocol, get_args, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Snapshot = dict[str, NDArray[Any]]
type Saved[Value] = Annotated[Value, "in snapshots"]


@runtime_checkable
class Restorable(Protocol):
    def snapshot(self) -> Snapshot: ...

    def restore(self, snapshot: Snapshot) -> None: ...


class Stateful:
    def snapshot(self) -> Snapshot:
        whole: Snapshot = {}
        for name in _saved(type(self)):
            whole |= flatten(name, getattr(self, name))
        return whole

    def restore(self, snapshot: Snapshot) -> None:
        for name, kind in _saved(type(self)).items():
            setattr(self, name, refill(name, getattr(self, name), snapshot, kind))


def flatten(name: str, value: Any) -> Snapshot:
    if isinstance(value, np.ndarray):
        return {name: value}
    if isinstance(value, Restorable):
        return nest(name, value.snapshot())
    if fields := _array_fields(value):
        parts = (flatten(f"{name}/{field}", getattr(value, field)) for field in fields)
        return {path: array for part in parts for path, array in part.items()}
    return {name: as_json(value)}


def refill[Value](name: str, value: Value, snapshot: Snapshot, kind: Any = Any) -> Value:
    """The saved value. Objects are restored in place, and so are arrays whose shape is the same."""
    if isinstance(value, Restorable):
        value.restore(unnest(name, snapshot))
        return value
    restored: Any = value
    if fields := _array_fields(value):
        parts = {each: refill(f"{name}/{each}", getattr(value, each), snapshot) for each in fields}
        restored = restored._replace(**parts)
    elif name in snapshot and isinstance(value, np.ndarray):
        restored = _overwritten(value, snapshot[name])
    elif name in snapshot:
        restored = from_json(snapshot[name], kind)
    return restored  # type: ignore[no-any-return]


def as_json(value: Any) -> NDArray[np.uint8]:
    text = json.dumps(value, default=_plain)
    return np.frombuffer(text.encode(), np.uint8)


def from_json[Value](array: NDArray[Any], kind: type[Value]) -> Value:
    from pydantic import TypeAdapter  # which an actor then loads only to recover

    return TypeAdapter(kind).validate_python(json.loads(array.tobytes()))


def nest(prefix: str, part: Snapshot) -> Snapshot:
    return {f"{prefix}/{name}": array for name, array in part.items()}


def unnest(prefix: str, whole: Snapshot) -> Snapshot:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in whole.items() if name.startswith(start)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return sorted(value) if isinstance(value, set) else vars(value)


def _saved(owner: type) -> dict[str, Any]:
    """The type of each attribute that is marked `Saved`."""
    hints = (hint for base in reversed(owner.__mro__) for hint in get_annotations(base).items())
    return {
        name: get_args(hint)[0]
        for name, hint in hints
        if getattr(hint, "__origin__", None) is Saved
    }


def _array_fields(value: Any) -> list[str]:
    if not (isinstance(value, tuple) and any(isinstance(part, np.ndarray) for part in value)):
        return []
    return list(_saved(type(value)) or value._fields)  # type: ignore[attr-defined]


def _overwritten(array: NDArray[Any], saved: NDArray[Any]) -> NDArray[Any]:
    """It keeps the exact type that kernels were compiled for."""
    if array.shape != saved.shape:
        array = np.zeros(saved.shape, array.dtype)
    if array.dtype.names is None:
        array[...] = saved
    for field in set(array.dtype.names or ()) & set(saved.dtype.names or ()):
        array[field] = saved[field]
    return array
