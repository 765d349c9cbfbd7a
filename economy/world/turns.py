"""One round of play: each world in turn follows the standing orders for a few steps."""

from domains.arrays import kernel
from domains.sampling.environments import Environment
from economy.world.control import begin, decide, observe
from economy.world.orders import WAIT
from economy.world.state import BETWEEN_EPISODES, SOUND, Venue

MOST_IDLE_STARTS = 16  # with nothing to explore, before the explorers must be asked again


@kernel
def take_turns(venue: Venue, environment: Environment, turns: int, until: int) -> None:
    """Give each world up to `turns` turns, stopping at step `until`."""
    status = venue.status[0]
    for _ in range(len(venue.worlds)):
        index = int(status["next_world"])
        world = venue.worlds[index]
        for _ in range(turns):
            if status["steps"] >= until or status["fault"] != SOUND:
                return
            if world["depth"] == BETWEEN_EPISODES:
                is_idle = status["idle_starts"] > MOST_IDLE_STARTS + len(venue.worlds)
                if status["is_closing"] or (status["is_exploring"] and is_idle):
                    break
                begin(venue, index, environment.start(index, world, int(status["episodes"])))
            action = decide(venue, index)
            if action == WAIT:
                break
            if action >= 0:
                state, reward, cut = environment.take(index, world, world["state"], action)
                observe(venue, index, action, state, reward, cut)
        status["next_world"] = (index + 1) % len(venue.worlds)
