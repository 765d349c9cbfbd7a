"""How a user writes a reward machine."""

from os import PathLike
from pathlib import Path
from typing import Self

from domains.domain import Domain
from domains.errors import DomainError
from domains.machines.automaton import Automaton
from domains.machines.files import read_machine
from domains.machines.product import Labelling, product


class RewardMachine(Automaton):
    """A task's rewards, as an automaton that reads the labels of each state that a step reaches.

    Args:
        edges: Each is (state, formula, next state, reward). The first whose formula holds is
            taken, and if none does, the episode ends.
        initial: The state in which each episode starts.
        terminal: The states that end an episode.
    """

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """From a text file, in the format of Toro Icarte and others."""
        edges, initial, terminal = read_machine(Path(path))
        try:
            return cls(edges, initial=initial, terminal=terminal)
        except DomainError as error:
            raise DomainError(f"{path}: {error}") from None

    def __repr__(self) -> str:
        return f"RewardMachine({len(self.states)} states, labels {sorted(self.labels)})"

    def on(self, domain: Domain, labels: Labelling) -> Domain:
        """The task of earning this machine's rewards in a domain, as well as the domain's own.

        Args:
            labels: Gives the set of labels that hold in one of the domain's states.
        """
        return product(self, domain, labels)
