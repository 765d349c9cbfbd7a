"""One round of play in every world, on a domain's table or on live copies of its simulator."""

from contextlib import ExitStack, closing
from typing import Protocol

import numpy as np

from domains.arrays import kernel
from domains.draws import Starts, outcome_at, start_at, starts_of
from domains.hierarchy import Hierarchy
from domains.simulator import Simulator, Transition
from domains.table import Table
from economy.snapshots import Snapshot
from economy.world.chance import uniform
from economy.world.control import WAIT, begin, decide, observe
from economy.world.state import BETWEEN_EPISODES, SOUND, Floor


class Dynamics(Protocol):
    def play(self, floor: Floor, turns: int, until: int) -> None:
        """Give each world up to `turns` turns, in order, stopping at step `until`."""

    def snapshot(self) -> Snapshot: ...

    def restore(self, snapshot: Snapshot) -> None: ...

    def close(self) -> None: ...


class Tabulated:
    def __init__(self, table: Table) -> None:
        self.table, self.starts = table, starts_of(table)

    def play(self, floor: Floor, turns: int, until: int) -> None:
        _play(floor, self.table, self.starts, turns, until)

    def snapshot(self) -> Snapshot:
        return {}

    def restore(self, snapshot: Snapshot) -> None:
        pass

    def close(self) -> None:
        pass


@kernel
def _play(floor: Floor, table: Table, starts: Starts, turns: int, until: int) -> None:
    status = floor.status[0]
    for _ in range(len(floor.worlds)):
        index = status.next_world
        world = floor.worlds[index]
        for _ in range(turns):
            if status.steps >= until or status.fault != SOUND:
                return
            if world.depth == BETWEEN_EPISODES:
                begin(floor, index, start_at(starts, uniform(world)))
            action = decide(floor, index)
            if action == WAIT:
                break
            if action >= 0:
                site = world.state * floor.layout.actions + action
                outcome, last = table.first[site], table.first[site + 1] - 1
                if outcome < last:
                    outcome = outcome_at(table.probability, outcome, last, uniform(world))
                state, reward = table.next_state[outcome], table.reward[outcome]
                observe(floor, index, action, state, reward, False)
        status.next_world = (index + 1) % len(floor.worlds)


class Simulated:
    """A simulator's state cannot be copied, so each episode's seed and actions stand for it."""

    def __init__(self, simulator: Simulator, hierarchy: Hierarchy, worlds: int, seed: int) -> None:
        with ExitStack() as copies:  # if one cannot be made, those before it are closed
            self.episodes = [
                copies.enter_context(closing(simulator.open(hierarchy.space, hierarchy.actions)))
                for _ in range(worlds)
            ]
            self._copies = copies.pop_all()
        self.first_seed = int(np.random.SeedSequence(seed).generate_state(1)[0]) << 30
        self.histories: list[list[int]] = [[] for _ in range(worlds)]  # a seed, then actions

    def reset(self, index: int, episode: int) -> int:
        """Begin the run's episode of this number in one world, and return its first state."""
        self.histories[index] = [seed := self.first_seed + episode]
        return self.episodes[index].reset(seed)

    def step(self, index: int, action: int) -> Transition:
        self.histories[index].append(action)
        return self.episodes[index].step(action)

    def play(self, floor: Floor, turns: int, until: int) -> None:
        status = floor.status[0]
        for _ in self.episodes:
            index = int(status["next_world"])
            world = floor.worlds[index]
            for _ in range(turns):
                if status["steps"] >= until or status["fault"] != SOUND:
                    return
                if world["depth"] == BETWEEN_EPISODES:
                    begin(floor, index, self.reset(index, int(status["episodes"])))
                action = decide(floor, index)
                if action == WAIT:
                    break
                if action >= 0:
                    observe(floor, index, action, *self.step(index, action))
            status["next_world"] = (index + 1) % len(self.episodes)

    def snapshot(self) -> Snapshot:
        return {str(index): np.array(past, np.int64) for index, past in enumerate(self.histories)}

    def restore(self, snapshot: Snapshot) -> None:
        self.histories = [snapshot[str(index)].tolist() for index in range(len(self.episodes))]
        for episode, history in zip(self.episodes, self.histories, strict=True):
            if history:
                episode.reset(history[0])
            for action in history[1:]:
                episode.step(action)

    def close(self) -> None:
        self._copies.close()
