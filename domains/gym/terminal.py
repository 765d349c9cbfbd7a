"""A Gymnasium task in which the observation that terminates an episode is a state like any other.

END hides that observation, and a reward machine must read its labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from domains.domain import Domain
from domains.gym.listing import Listing
from domains.gym.live import GymEpisode, GymSimulator
from domains.simulator import Episode, Transition
from domains.space import StateSpace
from domains.subtask import Subtask
from domains.table import ENDED
from domains.translation import NO_STATE, TERMINATED


def with_terminal_states(task: Domain) -> Domain:
    """Its last variable is 1 once the environment has terminated."""
    space, simulator, until = task.space, task.simulator, task.root and task.root.until
    assert isinstance(simulator, GymSimulator)
    listing = task.step if isinstance(task.step, Listing) and task.step.has_true_ends else None
    views = zip(task.actions, task.action_views, strict=True)
    return replace(
        task,
        variables={**task.variables, TERMINATED: 2},
        actions={name: [*(space.names[at] for at in view), TERMINATED] for name, view in views},
        step=(lambda s, action: listing.with_ends(s[:-1], action)) if listing else None,
        start=(lambda s: not s[-1] and listing.start(s[:-1])) if listing else None,
        simulator=_Simulator(simulator, space),
        root=Subtask(
            "Root",
            list(task.actions),
            until=lambda s: s[-1] or (until and until(space.make(s[:-1]))),
        ),
    )


@dataclass(frozen=True)
class _Simulator:
    environment: GymSimulator
    space: StateSpace

    def open(self, space: StateSpace, actions: Sequence[str]) -> Episode:
        return _Episode(self.environment.open(self.space, actions))


@dataclass(frozen=True)
class _Episode:
    episode: GymEpisode

    def reset(self, seed: int) -> int:
        return 2 * self.episode.reset(seed)

    def step(self, action: int) -> Transition:
        state, reward, cut_short = transition = self.episode.step(action)
        if state == ENDED and (final := self.episode.final_state) != NO_STATE:
            return Transition(2 * final + 1, reward)
        return transition if state < 0 else Transition(2 * state, reward, cut_short)

    def close(self) -> None:
        self.episode.close()
