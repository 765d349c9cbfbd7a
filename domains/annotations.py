"""Hand a user's function to a library that evaluates annotations, though it has no use for them.

Python evaluates an annotation only when asked, so it may name what is imported under
`TYPE_CHECKING` alone. numba and cloudpickle both ask, and would fail.
"""

from types import FunctionType


def unannotated(function: FunctionType) -> FunctionType:
    """A copy that shares the function's code, globals and closure."""
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    for name in ("__module__", "__qualname__", "__doc__", "__dict__"):
        setattr(copy, name, getattr(function, name))
    return copy
