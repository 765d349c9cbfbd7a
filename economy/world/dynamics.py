"""One round of play in every world, on a domain's table or on live copies of its simulator."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Protocol

from domains.arrays import Records, kernel
from domains.hierarchy import Hierarchy
from domains.sampling.generator import uniform
from domains.sampling.outcomes import Starts, outcome_at, start_at, starts_of
from domains.sampling.replay import (
    Recorder,
    difference,
    from_array,
    not_restored,
    opened,
    record,
    to_array,
)
from domains.simulator import REFUSED, Simulator, Transition, episode_seed
from domains.table import ENDED, Table
from economy.learning.snapshots import Snapshot
from economy.world.control import WAIT, begin, decide, observe
from economy.world.state import BETWEEN_EPISODES, SOUND, Venue


class Dynamics(Protocol):
    def play(self, venue: Venue, turns: int, until: int) -> None:
        """Give each world up to `turns` turns, in order, stopping at step `until`."""

    def snapshot(self) -> Snapshot: ...

    def restore(self, snapshot: Snapshot, states: Mapping[int, int] | None = None) -> None:
        """`states` are where the caller has each world that is in an episode."""

    def close(self) -> None: ...


class Tabulated:
    def __init__(self, table: Table) -> None:
        self.table, self.starts = table, starts_of(table)

    def play(self, venue: Venue, turns: int, until: int) -> None:
        _play(venue, self.table, self.starts, turns, until)

    def snapshot(self) -> Snapshot:
        return {}

    def restore(self, snapshot: Snapshot, states: Mapping[int, int] | None = None) -> None:
        pass

    def close(self) -> None:
        pass


@kernel
def _play(venue: Venue, table: Table, starts: Starts, turns: int, until: int) -> None:
    status = venue.status[0]
    for _ in range(len(venue.worlds)):
        index = status.next_world
        world = venue.worlds[index]
        for _ in range(turns):
            if status.steps >= until or status.fault != SOUND:
                return
            if world.depth == BETWEEN_EPISODES:
                begin(venue, index, start_at(starts, uniform(world)))
            action = decide(venue, index)
            if action == WAIT:
                break
            if action >= 0:
                site = world.state * venue.layout.actions + action
                outcome, last = table.first[site], table.first[site + 1] - 1
                if outcome < last:
                    outcome = outcome_at(table.probability, outcome, last, uniform(world))
                state, reward = table.next_state[outcome], table.reward[outcome]
                observe(venue, index, action, state, reward, False)
        status.next_world = (index + 1) % len(venue.worlds)


class Simulated:
    """Each world's episode is recorded, and is restored by a replay.

    A sample of random play is saved too, since episodes that have just begun would show little of
    a simulator that has changed.
    """

    def __init__(self, simulator: Simulator, hierarchy: Hierarchy, worlds: int, seed: int) -> None:
        self.space, self.seed = hierarchy.space, seed
        with ExitStack() as copies:  # on a failure, those that were made are closed
            self.episodes = [
                Recorder(copies.enter_context(opened(simulator, hierarchy))) for _ in range(worlds)
            ]
            self.sample = record(hierarchy, self.episodes[0].episode)
            self._copies = copies.pop_all()

    def reset(self, index: int, episode: int) -> int:
        """Begin the run's episode of this number in one world, and return its first state."""
        self.episodes[index].calls.clear()
        return self.episodes[index].reset(episode_seed(self.seed, episode))

    def step(self, index: int, action: int) -> Transition:
        return self.episodes[index].step(action)

    def play(self, venue: Venue, turns: int, until: int) -> None:
        status = venue.status[0]
        for _ in self.episodes:
            index = int(status["next_world"])
            world = venue.worlds[index]
            for _ in range(turns):
                if status["steps"] >= until or status["fault"] != SOUND:
                    return
                if world["depth"] == BETWEEN_EPISODES:
                    begin(venue, index, self.reset(index, int(status["episodes"])))
                action = decide(venue, index)
                if action == WAIT:
                    break
                if action >= 0:
                    observe(venue, index, action, *self.step(index, action))
            status["next_world"] = (index + 1) % len(self.episodes)

    def snapshot(self) -> Snapshot:
        own = {f"calls/{index}": to_array(each.calls) for index, each in enumerate(self.episodes)}
        return own | {"sample": to_array(self.sample)}

    def restore(self, snapshot: Snapshot, states: Mapping[int, int] | None = None) -> None:
        if "sample" not in snapshot:
            for index, episode in enumerate(self.episodes):
                self._follow(episode, snapshot[str(index)].tolist(), (states or {}).get(index))
            return
        self._replay(self.episodes[0], snapshot["sample"])
        for index, episode in enumerate(self.episodes):
            self._replay(episode, snapshot[f"calls/{index}"])

    def close(self) -> None:
        self._copies.close()

    def _replay(self, episode: Recorder, saved: Records) -> None:
        episode.calls.clear()
        if evidence := difference(self.space, from_array(saved), episode):
            raise not_restored(evidence)

    def _follow(self, episode: Recorder, history: list[int], saved_state: int | None) -> None:
        """Replay a checkpoint that holds a seed and actions, but none of the answers."""
        episode.calls.clear()
        if not history:
            return
        seed, *actions = history
        state = episode.reset(seed)
        for action in actions:
            if state == ENDED:
                raise not_restored(f"the episode with seed {seed} now ends sooner")
            if (after := episode.step(action).next_state) != REFUSED:
                state = after
        if saved_state not in (None, state):
            raise not_restored(f"the episode with seed {seed} now leads to another state")
