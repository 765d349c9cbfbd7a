"""Bring arrays of formats 1 to 3 up to date.

They held a user's agent as one array for each of its attributes, and the names of those that were
no arrays. Of a Gymnasium task they held the bounds of each number in an observation, the state of
every observation, and the number of each action.
"""

import numpy as np

from domains.forms import Numbers
from domains.space import MAX_LISTED
from domains.translation import Translation
from economy.agents.checkpointing import to_bytes
from economy.learning.snapshots import Snapshot, nest, unnest
from ehq_market.store.folder import Arrays

VISITS, LOST = "the visits", "the lost"
# A learner with a narrow view kept these for too few contexts. They only steer its exploring.
MISCOUNTED = ("/learner/memory/efforts", "/learner/memory/entrances")


def checkpoint(old: Snapshot) -> Snapshot:
    new = {path: array for path, array in old.items() if not path.endswith(MISCOUNTED)}
    for guest in [path.removesuffix(f"/{LOST}") for path in old if path.endswith(f"/{LOST}")]:
        parts = {name: new.pop(f"{guest}/{name}") for name in unnest(guest, old)}
        own, lost = {"visits": parts.pop(VISITS)}, parts.pop(LOST)
        state = {name: array if array.ndim else array.item() for name, array in parts.items()}
        own["state"] = np.frombuffer(to_bytes(state), np.uint8)
        if len(lost):
            own["unsaved"] = np.array(f"its {lost[0]} was left out of the checkpoint")
        new |= nest(guest, own)
    return new


def translation(old: Arrays) -> Translation:
    """How an observation was nested is lost, but an array's form reads any nesting."""
    lows, sizes, actions = (old[f"gym/{name}"].tolist() for name in ("lows", "sizes", "actions"))
    observations = Numbers(tuple(lows), tuple(sizes), (len(sizes),))
    action_form = Numbers((actions[0],), (len(actions),))
    return Translation(observations, old["gym/state_of"], action_form, old["gym/masked"])


def translation_arrays(new: Translation | None) -> Arrays:
    """As their fingerprints digested it. Nothing for a task that they could not have held."""
    if new is None or new.observations is None or new.observations.count > MAX_LISTED:
        return {}
    values = [part.values for part in new.observations.parts()]
    state_of = np.arange(new.observations.count) if new.state_of is None else new.state_of
    return {
        "gym/lows": np.array([each.start for each in values]),
        "gym/sizes": np.array(list(map(len, values))),
        "gym/state_of": state_of.astype(np.int32),
        "gym/actions": np.array(next(new.actions.parts()).values),
        "gym/masked": new.masked.astype(np.int32),
    }
