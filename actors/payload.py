"""Send the user's own code to an actor, which may be on a machine that cannot import it."""

import io
import pickle
import platform
import sys
import sysconfig
from annotationlib import ForwardRef
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any, TypeAliasType, TypeVar
from uuid import UUID, uuid4

import numpy as np
from numpy.typing import NDArray

from actors.cluster import ray
from domains.annotations import unannotated
from domains.errors import DomainError
from domains.gym.entry_point import EntryPoint
from domains.source import PACKAGES

cloudpickle: Any = ray.cloudpickle

LARGE_BYTES = 100 * 1024  # from which Ray sends a message through its object store


@dataclass(frozen=True)
class Payload:
    """Pickled by us, since Ray would hand the actor read-only arrays."""

    contents: bytes = field(compare=False)
    large: list[NDArray[np.uint8]] = field(compare=False)  # the bytes of its large arrays
    # Where its code may look for modules that it imports only when it runs.
    folders: list[str] = field(compare=False)
    identity: UUID = field(default_factory=uuid4)  # by which its copies are equal

    def unpack(self) -> Any:
        sys.path.extend(folder for folder in self.folders if folder not in sys.path)
        try:
            return pickle.loads(self.contents, buffers=[each.copy() for each in self.large])
        except ImportError as error:
            raise DomainError(
                f"your code cannot be loaded on the Ray node {platform.node()} ({error}): install "
                "the packages that it uses on every node"
            ) from error


def pack(things: Sequence[object], *, with_code: bool) -> list[Payload]:
    """`with_code` sends along the modules that they use and that are not installed."""
    modules = _uninstalled_modules() if with_code else []
    folders = sorted(
        {str(Path(module.__file__).parent) for module in modules if not module.__package__}
    )
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return [_payload(thing, folders) for thing in things]
    except Exception as error:
        remedy = "create that object where it is used, or use --runtime local"
        raise DomainError(f"your code cannot be sent to Ray ({error}): {remedy}") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves behind what Python evaluates lazily, since its names may exist only for a checker.
    Takes along what an entry point only names."""

    def reducer_override(self, thing: object) -> Any:
        match thing:
            case ForwardRef():  # as in a dataclass's fields; it holds its whole module
                return ForwardRef, (thing.__forward_arg__,)
            case EntryPoint():
                return EntryPoint, astuple(thing.with_copy(_pickled))
            case TypeVar():
                return TypeVar, (thing.__name__,)
            case TypeAliasType():
                return partial(TypeAliasType, type_params=thing.__type_params__), (
                    thing.__name__,
                    Any,
                )
            case FunctionType():
                try:
                    return super().reducer_override(thing)
                except Exception:  # an annotation is any expression, so it may raise anything
                    return super().reducer_override(unannotated(thing))
        return super().reducer_override(thing)


def _payload(thing: object, folders: list[str]) -> Payload:
    large = []

    def is_kept_inside(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes >= LARGE_BYTES:
            large.append(np.asarray(raw))
        return raw.nbytes < LARGE_BYTES

    return Payload(_pickled(thing, buffer_callback=is_kept_inside), large, folders)


def _pickled(thing: object, **options: Any) -> bytes:
    _Pickler(file := io.BytesIO(), **options).dump(thing)
    return file.getvalue()


def _uninstalled_modules() -> list[Any]:
    standard = Path(sysconfig.get_path("stdlib"))
    return [
        module
        for name, module in list(sys.modules.items())
        if (file := vars(module).get("__file__") if hasattr(module, "__dict__") else None)
        and name == module.__name__
        and name.partition(".")[0] not in PACKAGES
        and file.endswith(".py")
        and not Path(file).is_relative_to(standard)
        and not {"site-packages", "dist-packages"} & set(Path(file).parts)
    ]
