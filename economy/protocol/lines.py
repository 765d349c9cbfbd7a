"""What the lines of a user's agent stand for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from economy.protocol.messages import Terms


class Labels(NamedTuple):
    """The names that go with a subtask's terms."""

    variables: tuple[str, ...]
    arguments: tuple[str | None, ...]  # by sheet
    children: tuple[str, ...]


class Lines:
    def __init__(self, terms: Terms, labels: Labels, seed: Sequence[int]) -> None:
        self.terms, self.labels, self.seed = terms, labels, seed
        self.subsidies = np.zeros(len(terms.is_exit))  # at the exits
        self.is_schedule_read = False  # if so, its bids may rest on that
        values = np.unravel_index(terms.seen, terms.sizes) if len(terms.sizes) else ()
        self._values = [np.append(each, -1) for each in values]
        self._arguments = np.array(labels.arguments, object)

    def view(self, line: Any) -> dict[str, Any]:
        values = (each[np.asarray(line) % self.terms.width] for each in self._values)
        return dict(
            zip(self.labels.variables, values if np.ndim(line) else map(int, values), strict=True)
        )

    def argument(self, line: Any) -> Any:
        return self._arguments[np.asarray(line) // self.terms.width]

    def schedule(self, line: int) -> dict[int, float]:
        first, self.is_schedule_read = line - line % self.terms.width, True
        exits = first + np.flatnonzero(self.terms.is_exit[first : first + self.terms.width])
        return dict(zip(exits.tolist(), self.subsidies[exits].tolist(), strict=True))
