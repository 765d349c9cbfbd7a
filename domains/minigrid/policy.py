"""A learned policy, in the real MiniGrid environment."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from domains.errors import EhqError
from domains.minigrid.layouts import Layout, layout_of, vetted
from domains.minigrid.reader import Reader, real_action
from domains.policy import Policy

LAYOUTS_KEPT = 256


class MiniGridPolicy:
    """It reads the environment itself, and not an observation. Reset it with the environment."""

    def __init__(self, reader: Reader, policy: Policy, plan: Callable[[Reader], Policy]) -> None:
        """`plan` gives the policy for a layout that was not learned on."""
        self._learned, self._plan = (reader, policy), plan
        self._players = lru_cache(LAYOUTS_KEPT)(self._player)
        self._playing: tuple[Reader, Policy, int] | None = None

    def reset(self) -> None:
        self._playing = None

    def act(self, env: Any) -> int:
        """MiniGrid's number for the action to take."""
        if not hasattr(grid := getattr(env, "unwrapped", None), "agent_pos"):
            raise EhqError(
                "a MiniGrid policy sees the whole grid: call act(env), not act(observation)"
            )
        if self._playing is None or grid.step_count == 0:  # type: ignore[union-attr]
            self._playing = self._players(layout_of(grid))
            self._playing[1].reset()
        reader, policy, layout = self._playing
        return real_action(grid, policy.act(reader.state(grid, layout)))

    def _player(self, layout: Layout) -> tuple[Reader, Policy, int]:
        reader, policy = self._learned
        if layout in reader.layouts:
            return reader, policy, reader.layouts.index(layout)
        own = Reader((vetted(layout),), reader.kinds)
        if own.space.sizes[1:] != reader.space.sizes[1:] or not {*"".join(layout)} <= reader.kinds:
            raise EhqError("the grid is of another size than was learned on, or has other objects")
        return own, self._plan(own), 0
