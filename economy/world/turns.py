"""One pass of a round: each world in turn follows the agents' orders for a few steps."""

from domains.arrays import kernel
from domains.sampling.environments import Environment
from economy.world.control import begin, decide, observe
from economy.world.orders import ASKED, WAIT
from economy.world.state import BETWEEN_EPISODES, SOUND, Venue

MOST_IDLE_STARTS = 16  # with nothing to explore, before the explorers must be asked again
MOST_BIDS = 65_536  # in the journal, beyond those of one turn


@kernel
def take_turns(venue: Venue, environment: Environment, until: int) -> bool:
    """Let each world use its turns, or ask a question. It stops at step `until`.

    Returns whether it has only paused, for the journal's bids to be taken out.
    """
    status = venue.status[0]
    while status["unserved"]:
        index = int(status["next_world"])
        world = venue.worlds[index]
        while world["turns"] > 0:
            if status["steps"] >= until or status["fault"] != SOUND:
                return False
            if max(status["offers"], status["results"]) > MOST_BIDS:
                return True
            if world["depth"] == BETWEEN_EPISODES:
                is_idle = status["idle_starts"] > MOST_IDLE_STARTS + len(venue.worlds)
                if status["is_closing"] or (status["is_exploring"] and is_idle):
                    break
                begin(venue, index, environment.start(index, world, int(status["episodes"])))
            action = decide(venue, index)
            if action == ASKED:
                break
            world["turns"] = 0 if action == WAIT else world["turns"] - 1
            if action >= 0:
                state, reward, cut = environment.take(index, world, world["state"], action)
                observe(venue, index, action, state, reward, cut)
        status["next_world"] = (index + 1) % len(venue.worlds)
        status["unserved"] -= 1
    return False
