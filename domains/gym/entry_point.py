"""What makes a registered environment, for a process that may be unable to import it."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, Self

from domains.errors import DomainError


@dataclass(frozen=True)
class EntryPoint:
    name: str  # MODULE:ATTRIBUTE
    copy: bytes | None = None  # what that names, pickled with its code
    obstacle: str = ""  # why there is no copy

    def with_copy(self, pickled: Callable[[object], bytes]) -> Self:
        """One that cannot be pickled still serves wherever it can be imported."""
        try:
            return type(self)(self.name, pickled(self.creator))
        except Exception as error:
            return type(self)(self.name, obstacle=str(error))

    @cached_property
    def creator(self) -> Any:
        """The module itself comes first, since importing it may do more, such as register ids."""
        module, _, attribute = self.name.partition(":")
        try:
            return getattr(import_module(module), attribute)
        except (ImportError, AttributeError) as error:  # another process has another __main__
            if self.copy is not None:
                return pickle.loads(self.copy)
            raise DomainError(
                f"{self.name} can be neither imported ({error}) nor sent ({self.obstacle}): "
                "install its module on every node"
            ) from error
