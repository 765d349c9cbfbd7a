"""What the model-free learners share besides their updates: exploring, and valuing free steps.

Random choices take exponentially long to find what lies behind a chain of right ones. So each
choice also learns its *distance* from something little tried, as in real-time search (LRTA*):

    distance(s, a) <- min(tries(s, a), 1 + min_a' distance(s', a'))

To follow the least distance is to try every choice within reach about equally often, whatever the
rewards are. Distances never enter a value or a price.
"""

import math

import numpy as np

from domains.arrays import Record, Records, helper, kernel

TRACK = np.dtype(
    [
        ("distance", np.float64),  # infinite where the choice is forbidden
        ("tries", np.int64),
        ("onward", np.int32),  # where it last led
        ("varies", np.bool_),  # whether it has led to two places
    ],
    align=True,
)
# Of one job: its choices that have been tried, and the decisions that it has made to explore.
EFFORT = np.dtype([("known", np.int64), ("spent", np.int64)])
AVERAGING = 0.25  # the step size of a distance that varies

# A step with no reward is *free*. Without a discount it is taken to cost a *charge* of at least
# this many scales, or a loop would tie with the goal.
LEAST_CHARGE = 1e-8


@helper
def tie_break(charge: float, discount: float, ends_episode: bool) -> float:
    """The pseudo-reward, in scales, for a free step that takes a subtask to an exit.

    Under a discount, never finishing would otherwise be as good as finishing. With a charge, the
    nearest way out would be best even if it ends the episode, so that costs more than the charges.
    """
    if discount < 1:
        return 0.0 if ends_episode else charge
    return -math.sqrt(charge) if ends_episode else 0.0


@helper
def may_explore(effort: Record, allowance: int) -> bool:
    """A job that has had its share is greedy again, or those that follow it would be seldom met."""
    return bool(effort.spent < allowance * max(effort.known, 1))


@kernel
def nearest(tracks: Records, first: int, slots: int) -> int:
    """The slot of a line with the least distance, and among equals the least tried."""
    best = first
    for place in range(first + 1, first + slots):
        gain = tracks[best].distance - tracks[place].distance
        if gain > 0 or (gain == 0 and tracks[place].tries < tracks[best].tries):
            best = place
    return best - first


@kernel
def follow(track: Record, onward: int, tracks: Records, first: int, slots: int) -> None:
    """A choice has led to `onward`, and its chooser goes on from the line that starts at `first`.

    After an exit, that line is one where the chooser has lately begun.
    """
    track.varies |= track.tries > 0 and track.onward != onward
    track.onward = onward
    track.tries += 1
    change = 1 + tracks[first + nearest(tracks, first, slots)].distance - track.distance
    track.distance = min(track.tries, track.distance + change * (AVERAGING if track.varies else 1))
