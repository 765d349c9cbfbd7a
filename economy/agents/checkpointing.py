"""The state of a user's agent as bytes. Reading them back can make only plain data, so a run
folder cannot be made to run code."""

import io
import pickle
from typing import Any

PLAIN = {
    "builtins": "bool bytearray bytes complex dict float frozenset int list range set str tuple",
    "collections": "Counter OrderedDict defaultdict deque",
    "economy.protocol.trader": "Auction Experience",
    "numpy": "dtype ndarray",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy._core.numeric": "_frombuffer",
    "numpy.random._mt19937": "MT19937",
    "numpy.random._pcg64": "PCG64",
    "numpy.random._pickle": "__bit_generator_ctor __generator_ctor __randomstate_ctor",
    "numpy.random.bit_generator": "SeedSequence __pyx_unpickle_SeedSequence",
    "random": "Random",
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in PLAIN.get(module, "").split():
            raise pickle.UnpicklingError(f"{name} is not plain data")
        return super().find_class(module, name)


def from_bytes(saved: bytes) -> Any:
    return _PlainUnpickler(io.BytesIO(saved)).load()


def to_bytes(state: Any) -> bytes:
    """Raises a ValueError, which names the part at fault, unless it can be read back."""
    try:
        from_bytes(saved := pickle.dumps(state))
    except Exception as error:
        for name, part in state.items() if isinstance(state, dict) else ():
            try:
                to_bytes(part)
            except ValueError:
                raise ValueError(
                    f"its {name}, a {type(part).__name__}, is not plain data"
                ) from error
        raise ValueError(f"its state, a {type(state).__name__}, is not plain data") from error
    return saved
